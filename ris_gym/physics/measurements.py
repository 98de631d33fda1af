"""What the BS knows after some pilots: the probes that it played and what it heard."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError
from ris_gym.physics.scenario import Scenario

MODULUS_TOLERANCE = 1e-3
"""Wide enough for coefficients that were saved with three decimals."""


def check_unit_modulus(name: str, values: np.ndarray) -> None:
    """Refuse any coefficient off the unit circle, and say which."""
    wrong = ~(np.abs(np.abs(values) - 1) <= MODULUS_TOLERANCE)
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        raise InputError(
            f"Expected every entry of {name} to have modulus 1, as exp(1j * phase) has, but "
            f"{name}{list(map(int, index))} has modulus {abs(values[index]):.6g}."
        )


def bs_or_ones(scenario: Scenario, bs: Any, leading: tuple[int, ...]) -> np.ndarray:
    """The BS coefficients (*leading, M), which may be left out with one antenna."""
    shape = (*leading, scenario.antennas)
    if bs is None and not scenario.probe_layout.bs_size:
        return np.ones(shape, complex)
    if bs is None or (bs := numeric("bs", bs)).shape != shape:
        raise InputError(f"Expected bs of shape {shape}, got {None if bs is None else bs.shape}.")
    return bs


@dataclass(frozen=True, eq=False)
class Measurements:
    """A batch of episodes after t pilots. For a user who moves, these are one frame's pilots."""

    scenario: Scenario
    ris: np.ndarray
    """The coefficients that the surfaces set, complex (batch, t, K, N)."""
    bs: np.ndarray
    """The BS weights, complex (batch, t, M). With one antenna, None stands for ones."""
    pilots: np.ndarray
    """The pilots over σ, (batch, t), or (batch, t, F) with several tones.

    They are complex, or squared moduli if only power is measured."""
    frame: int = 0
    """Which frame of the episodes this is. Frame 0 starts new episodes."""

    def __post_init__(self) -> None:
        if not isinstance(self.scenario, Scenario):
            raise InputError(f"Expected a scenario from load_scenario, got {self.scenario!r}.")
        pilots, ris = numeric("pilots", self.pilots), numeric("ris", self.ris)
        tones = self.scenario.pilot_shape
        if pilots.ndim < 2 or pilots.shape[2:] != tones:
            expected = ", ".join(["batch", "t", *map(str, tones)])
            raise InputError(f"Expected pilots of shape ({expected}), got {pilots.shape}.")
        shape = (*pilots.shape[:2], self.scenario.surface_count, self.scenario.elements)
        if ris.shape != shape:
            raise InputError(f"Expected ris of shape (batch, t, K, N) = {shape}, got {ris.shape}.")
        bs = bs_or_ones(self.scenario, self.bs, pilots.shape[:2])
        vars(self).update(ris=ris, bs=bs, pilots=pilots)

    @classmethod
    def before_any_pilot(cls, scenario: Scenario, count: int, frame: int = 0) -> "Measurements":
        """`count` episodes in which `frame` has only just begun."""
        ris = np.empty((count, 0, scenario.surface_count, scenario.elements), complex)
        bs = np.empty((count, 0, scenario.antennas), complex)
        return cls(scenario, ris, bs, np.empty((count, 0, *scenario.pilot_shape)), frame)

    def __len__(self) -> int:
        return len(self.pilots)

    def __getitem__(self, episodes: slice | np.ndarray) -> "Measurements":
        """Some of the episodes, by a slice, indices or a mask."""
        parts = (self.ris[episodes], self.bs[episodes], self.pilots[episodes])
        return Measurements(self.scenario, *parts, self.frame)

    def latest(self, count: int) -> "Measurements":
        """The last `count` pilots of each episode, or all if there are no more."""
        if self.pilots.shape[1] <= count:
            return self
        return self.of_pilots(slice(-count, None))

    def of_pilots(self, steps: slice | np.ndarray) -> "Measurements":
        """Some of each episode's pilots, by a slice or indices."""
        ris, bs, pilots = (each[:, steps] for each in (self.ris, self.bs, self.pilots))
        return Measurements(self.scenario, ris, bs, pilots, self.frame)

    def check_values(self) -> None:
        """Refuse values that no receiver or surface of this scenario could have produced."""
        self.scenario.receiver.check(self.pilots)
        check_unit_modulus("ris", self.ris)
        check_unit_modulus("bs", self.bs)
