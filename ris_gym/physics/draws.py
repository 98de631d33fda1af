"""The random numbers of a run of episodes, by name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ris_gym.core.randomness import Tape

_FRAME_ROWS = 0x9E3779B97F4A7C15F39CC0605CEDC835
"""How far apart an episode's frames lie on a tape: the jump that NumPy gives a PCG64 generator."""


class EpisodeDraws(NamedTuple):
    """Episodes `first` to `first + count` of one stream, in one frame.

    Each named quantity has its own tape. So an episode keeps its position when the scenario's
    surfaces change, and its fading when the power or the number of pilots does.
    """

    tape: Callable[[str], Tape]
    split: str
    first: int
    episodes: int
    frame: int = 0

    @property
    def lasting(self) -> "EpisodeDraws":
        """For what stays the same while a user walks. All else is drawn anew in each frame."""
        return self._replace(frame=0)

    def uniform(self, quantity: str, width: int) -> np.ndarray:
        """Uniform in [0, 1), (episodes, width)."""
        return self.tape(quantity).uniform(self._row, self.episodes, width)

    def complex_normal(self, quantity: str, width: int) -> np.ndarray:
        """CN(0, 1) as complex64, (episodes, width)."""
        return self.tape(quantity).complex_normal(self._row, self.episodes, width)

    @property
    def _row(self) -> int:
        return int(self.first) + self.frame * _FRAME_ROWS
