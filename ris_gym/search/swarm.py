"""Particle swarm optimisation."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from ris_gym.core.records import Number
from ris_gym.physics.scenario import Scenario
from ris_gym.search.optimiser import Optimiser, Share, Size, rounds_within
from ris_gym.search.protocol import Ask, Best, Draws, Search

Pull = Annotated[Number, Field(ge=0, le=4)]


class Pso(Optimiser):
    """A plain global-best swarm, started at rest and uniform over the area."""

    particles: Size = 400
    iterations: Size = 60
    """The most times that the swarm is evaluated."""
    inertia: Share = 0.5
    own_pull: Pull = 1.5
    """Towards the particle's own best point."""
    swarm_pull: Pull = 1.5
    """Towards the swarm's best point."""
    tolerance: Annotated[Number, Field(ge=0)] = 0.01
    """A smaller fall in the best cost is no progress. The noise moves the cost by about 1."""
    patience: Size = 15
    """The swarm stops after this many iterations in a row without progress."""

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        area, episodes = scenario.area, draws.episodes
        start = area.at(draws.uniform(episodes, self.particles, area.dimensions))
        return self.fly(Ask(episodes, start), area.low, area.high, draws)

    def within(self, steps: int, candidates: int) -> Self:
        iterations = rounds_within(steps, candidates, self.particles)
        return self.model_copy(update={"iterations": iterations})

    def fly(self, start: Ask, low: np.ndarray, high: np.ndarray, draws: Draws) -> Search:
        """Run swarms from `start`, each inside its box. `low` and `high` are (D,) or (m, D)."""
        episodes, rows = start.episodes, np.arange(len(start.episodes))
        own_costs = (yield start).copy()
        best, stalled = Best.of(start.positions, own_costs), np.zeros(len(rows), int)
        places = start.positions.mT.copy()  # (m, D, n), because NumPy is slow on a short last axis
        own, velocity = places.copy(), np.zeros_like(places)
        box = np.stack(np.broadcast_arrays(low, high, best.positions)[:2], axis=1)[..., None]
        for _ in range(self.iterations - 1):
            luck = draws.uniform(episodes[rows], 2, *places.shape[1:])
            velocity *= self.inertia
            velocity += self.own_pull * luck[:, 0] * (own - places)
            velocity += self.swarm_pull * luck[:, 1] * (best.positions[rows, :, None] - places)
            aims = places + velocity
            places = np.minimum(np.maximum(aims, box[:, 0]), box[:, 1])
            velocity[places != aims] *= -1  # or the swarm would stick to an edge near its best
            costs = yield Ask(episodes[rows], places.mT)
            own = np.where((costs < own_costs)[:, None], places, own)
            own_costs = np.minimum(costs, own_costs)
            leader = Best.of(places.mT, costs)
            stalled = np.where(leader.costs < best.costs[rows] - self.tolerance, 0, stalled + 1)
            best.improve(rows, leader)
            going = stalled < self.patience
            if not going.any():
                break
            if not going.all():
                state = (rows, stalled, places, velocity, own, own_costs, box)
                rows, stalled, places, velocity, own, own_costs, box = (x[going] for x in state)
        return best
