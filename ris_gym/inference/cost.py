"""What the optimisers and the solver environment minimise."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.family import family_of, pilot_law
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_OUTSIDE_COST = 1e9
"""The optimisers search the bounding box, so what lies beyond a polygon has to cost more."""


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
        return scenario.area.size[:2].prod() / cls.ripple_m(scenario) ** 2

    @classmethod
    def prepare(cls, scenario: Scenario) -> None:
        """Load any compiled code, by one evaluation."""
        ris = np.ones((1, 1, scenario.surface_count, scenario.elements))
        bs, pilots = np.ones((1, 1, scenario.antennas)), np.ones((1, 1, *scenario.pilot_shape))
        cls(Measurements(scenario, ris, bs, pilots))(np.arange(1), scenario.area.centre[None, None])

    def __call__(self, episodes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The costs (m, n) of float64 `positions` (m, n, D) in these `episodes` (m,)."""
        costs = np.empty(positions.shape[:2])
        for episode, points, row in zip(episodes.tolist(), positions, costs, strict=True):
            for start in range(0, len(row), self._piece):
                part = slice(start, start + self._piece)
                self._fill(episode, points[part], row[part])
        return costs

    @abstractmethod
    def _fill(self, episode: int, positions: np.ndarray, out: np.ndarray) -> None:
        """Write the costs (n,) of `positions` (n, D) in one episode."""


class LikelihoodCost(Cost):
    """The negative log-likelihood of the pilots, under the scenario's law."""

    fewest_probes = 2
    _piece = 2**16

    def __init__(self, measurements: Measurements) -> None:
        self._likelihood = pilot_law(measurements.scenario).likelihood(measurements)
        self._area = measurements.scenario.area
        self._constant = measurements.pilots[0].size * math.log(math.pi)

    @staticmethod
    def check(scenario: Scenario) -> None:
        if not pilot_law(scenario).is_smooth:
            raise UnsupportedTask('The optimisers need a channel model. On a recording, use "knn".')

    @staticmethod
    def ripple_m(scenario: Scenario) -> float:
        return math.hypot(*scenario.area.size) / 32

    def _fill(self, episode: int, positions: np.ndarray, out: np.ndarray) -> None:
        fit = self._likelihood(positions[None], np.array([episode]))
        out[:] = self._constant - fit.log_density[0]
        if self._area.polygon is not None:
            out[~self._area.contains(positions)] += _OUTSIDE_COST


def cost_type(scenario: Scenario) -> type[Cost]:
    """The cost to build from the scenario's measurements. It may raise `UnsupportedTask`."""
    kind = family_of(scenario).part("cost") or LikelihoodCost
    kind.check(scenario)
    return kind
