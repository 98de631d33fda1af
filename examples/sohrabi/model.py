"""The channel of Sohrabi, Jiang, Cui and Yu (arXiv:2112.04075, Fig. 9), as a model of your own.

It only draws channels: its users have no position, and its pilots no law. So it has the rate
objective and the trained agents, and no belief.

ris-gym train lstm --scenario examples/sohrabi/model.py:SITE --out lstm.safetensors
"""

import numpy as np

from ris_gym.channels import (
    ChannelModel,
    EpisodeDraws,
    Episodes,
    Family,
    OwnScenario,
    register_family,
)


class Sohrabi(OwnScenario):
    family: str = "sohrabi"


class SohrabiModel(ChannelModel):
    """The cascade is the product, element by element, of two independent Rician hops."""

    precision = np.complex64

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        cascade = self.scenario.gain * self.hop(draws, "in", 1) * self.hop(draws, "out", -1)
        direct = np.zeros((draws.episodes, 1))
        return Episodes(self.positions(draws), self.impaired(direct, cascade[:, None], draws))

    def hop(self, draws: EpisodeDraws, name: str, side: int) -> np.ndarray:
        """A plane wave of random strength from one `side` of the normal, and scatter: (n, N)."""
        site, (rows, columns) = self.scenario, self.scenario.surface_shape
        first, second = draws.uniform(f"{name} angles", 2).T[..., None]
        elevation, azimuth = np.pi * (first - 0.5), side * np.pi / 2 * second
        along = np.exp(1j * np.pi * np.arange(columns) * np.cos(elevation) * np.sin(azimuth))
        up = np.exp(1j * np.pi * np.arange(rows) * np.sin(elevation))
        wave = (up[:, :, None] * along[:, None]).reshape(draws.episodes, -1)
        wave *= site.line_of_sight_share**0.5 * draws.complex_normal(f"{name} strength", 1)
        return wave + site.scattered_share**0.5 * draws.complex_normal(
            f"{name} scatter", rows * columns
        )


register_family(Family(Sohrabi, SohrabiModel))

SITE = Sohrabi(
    objective="rate",
    surfaces=[{"position": (0, 0, 0), "columns": 8, "rows": 8}],
    pilots=3,
    power_dbm=0,
    noise_dbm=0,
    rician_factor=10,
    direct_link=False,
    random_phase=True,  # the hops' own phases are uniform already; this tells the networks so
)
