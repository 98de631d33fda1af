"""A channel model of your own: a hall whose floor reflects.

ris-gym leaderboard --scenario examples/own_model.py:SITE --episodes 200
"""

import numpy as np

from ris_gym.channels import Family, OwnScenario, RicianModel, register_family


class Hall(OwnScenario):
    family: str = "hall"
    wavelength_m: float = 0.086
    floor_reflection: float = -0.5
    """The floor's amplitude reflection coefficient."""


class HallModel(RicianModel):
    def __init__(self, hall: Hall) -> None:
        super().__init__(hall)
        self.antennas = hall.antenna_places(hall.wavelength_m)  # (M, 3)
        self.elements = hall.element_places(hall.wavelength_m)  # (K·N, 3)
        self.feed = self.link(self.antennas, self.elements)  # (M, K·N)

    def link(self, points: np.ndarray, array: np.ndarray) -> np.ndarray:
        """The gains (..., n) from `points` (..., 3) to an `array` (n, 3), by two rays."""
        hall, total = self.scenario, 0
        for image, strength in ((array, 1), (array * [1, 1, -1], hall.floor_reflection)):
            length = np.linalg.norm(points[..., None, :] - image, axis=-1) / hall.wavelength_m
            total = total + strength * np.exp(-2j * np.pi * length) / (4 * np.pi * length)
        return total

    def line_of_sight(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        users, gain = self.scenario.area.in_space(positions), self.scenario.gain
        cascade = self.feed * self.link(users, self.elements)[..., None, :]
        return gain * self.link(users, self.antennas), gain * cascade


register_family(Family(Hall, HallModel))

SITE = Hall(
    area={"x": (-2, 2), "y": (1, 4), "z": 1},
    bs={"position": (-3, 3, 2.5)},
    surfaces=[{"position": (0, 0, 2), "axis_deg": 180, "columns": 16, "rows": 4}],
    pilots=6,
    power_dbm=5,
    noise_dbm=-100,
    rician_factor=30,
    direct_link=False,
    random_phase=True,
    error_scale_m=0.05,
)
