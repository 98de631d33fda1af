"""What the optimisers and the solver environment minimise."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario


class Cost(ABC):
    """A function of the position for each of a batch of episodes. It is never negative."""

    fewest_probes: ClassVar[int]
    """With fewer independent probes than this, the minimum does not fix a position."""
    _piece: int
    """The most positions that `_fill` is given at once."""

    @abstractmethod
    def __init__(self, measurements: Measurements) -> None: ...

    @staticmethod
    @abstractmethod
    def check(scenario: Scenario) -> None:
        """Raise `UnsupportedTask` if the cost means nothing in this scenario."""

    @staticmethod
    @abstractmethod
    def ripple_m(scenario: Scenario) -> float:
        """About how far apart the cost's local minima are. Optimisers scale their moves by it."""

    @classmethod
    def valleys(cls, scenario: Scenario) -> float:
        """About how many places a search must try in order to meet the deepest valley."""
        return scenario.area.size.prod() / cls.ripple_m(scenario) ** 2

    @classmethod
    def prepare(cls, scenario: Scenario) -> None:
        """Load any compiled code, by one evaluation."""
        ris = np.ones((1, 1, scenario.surface_count, scenario.elements))
        bs, pilots = np.ones((1, 1, scenario.antennas)), np.ones((1, 1))
        cls(Measurements(scenario, ris, bs, pilots))(np.arange(1), scenario.area.centre[None, None])

    def __call__(self, episodes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The costs (m, n) of float64 `positions` (m, n, 2) in these `episodes` (m,)."""
        costs = np.empty(positions.shape[:2])
        for episode, points, row in zip(episodes.tolist(), positions, costs, strict=True):
            for start in range(0, len(row), self._piece):
                part = slice(start, start + self._piece)
                self._fill(episode, points[part], row[part])
        return costs

    @abstractmethod
    def _fill(self, episode: int, positions: np.ndarray, out: np.ndarray) -> None:
        """Write the costs (n,) of `positions` (n, 2) in one episode."""
