"""Listeners: what an observation or a network is shown of the pilots."""

from typing import Any

import numpy as np

from ris_gym.core.arrays import Array


class Listener:
    """Follows the pilots of some episodes, and turns each into one complex number.

    That is all there is to a narrowband pilot. A family whose pilots are harder to read may also
    give *clues*, which sum up all the pilots so far. Every clue lies in [−1, 1].
    """

    clue_count = 0
    bearing_count = 0
    is_relative = False
    """Whether the numbers are already free of any unknown common phase."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._pilots: list[Array] = []

    def hear(self, pilot: Array) -> Array:
        """The number (...) for the next pilot, on NumPy or torch."""
        self._pilots.append(pilot)
        return self.model.condensed(pilot, self._pilots[0])

    def coherent(self, most: int) -> list[Array]:
        """The numbers of the `most` latest pilots, with the phases that they had to each other."""
        return [self.model.condensed(each, self._pilots[0]) for each in self._pilots[-most:]]

    def clues(self) -> np.ndarray:
        """What the pilots so far say, (..., clue_count)."""
        raise NotImplementedError

    def bearings(self, ris: np.ndarray, bs: np.ndarray | None) -> np.ndarray:
        """Clues (..., bearing_count) that need the probes too. Give each one after its pilot."""
        raise NotImplementedError
