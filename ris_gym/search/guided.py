"""The a priori guided swarm: Algorithm 1 of arXiv:2405.01928."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from ris_gym.core.records import Number
from ris_gym.physics.scenario import Scenario
from ris_gym.search.optimiser import Optimiser, Size
from ris_gym.search.protocol import Ask, Draws, Search
from ris_gym.search.survey import CELLS, survey
from ris_gym.search.swarm import Pso


class GuidedPso(Optimiser):
    """A swarm, and if its cost stays high a doubled one, half of it in the problem regions.

    The estimate is the better of the two runs.
    """

    pso: Pso = Pso()
    threshold: Annotated[Number, Field(ge=0)] | None = None
    """The cost l from which the second run is made. None takes it from the survey."""
    survey_episodes: Size = 96

    def prepare(self, scenario: Scenario) -> None:
        survey(scenario, self.pso, self.survey_episodes)

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        area, size = scenario.area, self.pso.particles
        threshold, regions = survey(scenario, self.pso, self.survey_episodes)
        best = yield from self.pso.search(scenario, draws)
        lost = np.flatnonzero(
            best.costs >= (threshold if self.threshold is None else self.threshold)
        )
        if len(lost):
            anywhere = area.at(draws.uniform(lost, size, area.dimensions))
            cells = regions[(draws.uniform(lost, size) * len(regions)).astype(np.intp)]
            sides_m = area.size / [CELLS, CELLS, 1][: area.dimensions]
            guided = cells + (draws.uniform(lost, size, area.dimensions) - 0.5) * sides_m
            start = Ask(lost, np.concatenate([anywhere, guided], axis=1))
            best.improve(lost, (yield from self.pso.fly(start, area.low, area.high, draws)))
        return best

    def within(self, steps: int, candidates: int) -> Self:
        """The first run has a third of the steps, because the second needs twice as many."""
        return self.model_copy(update={"pso": self.pso.within(steps // 3, candidates)})
