"""The random numbers of a run of episodes, by name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ris_gym.core.randomness import Tape


class EpisodeDraws(NamedTuple):
    """Episodes `first` to `first + count` of one stream.

    Each named quantity has its own tape. So an episode keeps its position when the scenario's
    surfaces change, and its fading when the power or the number of pilots does.
    """

    tape: Callable[[str], Tape]
    split: str
    first: int
    episodes: int

    def uniform(self, quantity: str, width: int) -> np.ndarray:
        """Uniform in [0, 1), (episodes, width)."""
        return self.tape(quantity).uniform(self.first, self.episodes, width)

    def complex_normal(self, quantity: str, width: int) -> np.ndarray:
        """CN(0, 1) as complex64, (episodes, width)."""
        return self.tape(quantity).complex_normal(self.first, self.episodes, width)
