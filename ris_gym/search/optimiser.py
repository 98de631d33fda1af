"""What the optimisers share: validated settings, and running as an estimator."""

from abc import abstractmethod
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError

from ris_gym.core.arrays import chunks
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.core.records import Count, Frozen, Number, first_mistake
from ris_gym.core.threads import in_threads
from ris_gym.inference.cost import cost_type
from ris_gym.inference.point import PointEstimator
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.search.protocol import Draws, Search, run

Size = Annotated[Count, Field(le=100_000)]
Share = Annotated[Number, Field(ge=0, le=1)]
Positive = Annotated[Number, Field(gt=0, le=1e7)]

_CHUNK_EPISODES = 32
"""Enough to spread NumPy's overhead, and few enough for the populations to stay in the cache."""


class Optimiser(Frozen, PointEstimator):
    """Minimises the scenario's cost: the paper's in a room, and elsewhere the likelihood's."""

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as failure:
            raise first_mistake(type(self), failure, f"{type(self).__name__} setting") from None

    @abstractmethod
    def search(self, scenario: Scenario, draws: Draws) -> Search:
        """The search, for all the episodes of `draws`."""

    @abstractmethod
    def within(self, steps: int, candidates: int) -> Self:
        """These settings, run for as long as `steps` steps of `candidates` positions allow."""

    def prepare(self, scenario: Scenario) -> None:
        cost_type(scenario).prepare(scenario)

    def fewest_probes(self, scenario: Scenario) -> int:
        return cost_type(scenario).fewest_probes

    def search_episodes(
        self, measurements: Measurements, episodes: np.ndarray, rng: EpisodeRandom
    ) -> np.ndarray:
        scenario, generators = measurements.scenario, rng.generators()

        def found(rows: slice) -> np.ndarray:
            part = episodes[rows]
            search = self.search(scenario, Draws([generators[episode] for episode in part]))
            return run(search, cost_type(scenario)(measurements[part])).positions

        parts = chunks(len(episodes), 1, most=_CHUNK_EPISODES)
        return np.concatenate(list(in_threads(found, parts)))


def rounds_within(steps: int, candidates: int, population: int) -> int:
    """How often a population can be evaluated in `steps` steps; once at least."""
    return max(1, steps // -(-population // candidates))
