"""The GA–PSO hybrid: Algorithm 2 of arXiv:2405.01928."""

from typing import Self

import numpy as np

from ris_gym.inference.cost import cost_type
from ris_gym.physics.scenario import Scenario
from ris_gym.search.genetic import Ga
from ris_gym.search.optimiser import Optimiser, Positive
from ris_gym.search.protocol import Ask, Draws, Search
from ris_gym.search.swarm import Pso


class GaPso(Optimiser):
    """The GA finds the region, and a smaller swarm finds the best point in it.

    One particle starts on the GA's estimate, so that the swarm cannot end up worse.
    """

    ga: Ga = Ga(generations=50)
    pso: Pso = Pso(particles=100, inertia=0.3, patience=8)
    region_ripples: Positive = 4.0
    """The side of the square around the GA's estimate, in the ripples of `Ga`."""

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        rough = (yield from self.ga.search(scenario, draws)).positions
        reach_m = self.region_ripples * cost_type(scenario).ripple_m(scenario) / 2
        low = np.maximum(rough - reach_m, scenario.area.low)
        high = np.minimum(rough + reach_m, scenario.area.high)
        fractions = draws.uniform(draws.episodes, self.pso.particles, len(rough[0]))
        start = low[:, None] + fractions * (high - low)[:, None]
        start[:, 0] = rough
        return (yield from self.pso.fly(Ask(draws.episodes, start), low, high, draws))

    def within(self, steps: int, candidates: int) -> Self:
        """A third of the steps go to the swarm, which grows to fill a step."""
        swarm = self.pso.model_copy(update={"particles": max(self.pso.particles, candidates)})
        ga = self.ga.within(steps - steps // 3, candidates)
        return self.model_copy(update={"ga": ga, "pso": swarm.within(steps // 3, candidates)})
