"""Gradient descent from random starts."""

from typing import Self

import numpy as np

from ris_gym.inference.cost import cost_type
from ris_gym.physics.scenario import Scenario
from ris_gym.search.optimiser import Optimiser, Positive, Size, rounds_within
from ris_gym.search.protocol import Ask, Best, Draws, Search

_DIFFERENCE_RIPPLES = 1e-6


class Gradient(Optimiser):
    """Steepest descent, on forward differences: 1 + D evaluations a start and iteration.

    A step that lowers the cost is kept and the next is half as long again. Any other is halved.
    The defaults spend the swarm's budget, as in the paper.
    """

    starts: Size = 133
    iterations: Size = 60
    first_step_ripples: Positive = 0.25
    """In the ripples of `Ga`."""

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        area, episodes = scenario.area, draws.episodes
        ripple_m, shape = cost_type(scenario).ripple_m(scenario), (len(episodes), self.starts)
        nudge_m = min(_DIFFERENCE_RIPPLES * ripple_m, area.size.min())
        places = trials = area.at(draws.uniform(episodes, self.starts, area.dimensions))
        costs, downhill = np.full(shape, np.inf), np.zeros_like(places)
        step_m = np.full((*shape, 1), self.first_step_ripples * ripple_m / 1.5)
        for _ in range(self.iterations):
            trials = trials.clip(area.low, area.high - nudge_m)
            stencils = trials[:, :, None] + nudge_m * np.eye(
                1 + area.dimensions, area.dimensions, -1
            )
            tried = yield Ask(episodes, stencils.reshape(len(episodes), -1, area.dimensions))
            tried = tried.reshape(*shape, -1)
            fall, better = tried[..., :1] - tried[..., 1:], tried[..., :1] < costs[..., None]
            fall /= np.hypot.reduce(fall, axis=-1, keepdims=True) + 1e-300
            places, downhill = np.where(better, trials, places), np.where(better, fall, downhill)
            costs = np.minimum(costs, tried[..., 0])
            step_m *= np.where(better, 1.5, 0.5)
            trials = places + step_m * downhill
        return Best.of(places, costs)

    def within(self, steps: int, candidates: int) -> Self:
        iterations = rounds_within(steps, candidates, 3 * self.starts)
        return self.model_copy(update={"iterations": iterations})
