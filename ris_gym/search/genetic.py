"""A discrete genetic algorithm."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.inference.cost import cost_type
from ris_gym.physics.scenario import Scenario
from ris_gym.search.optimiser import Optimiser, Positive, Share, Size, rounds_within
from ris_gym.search.protocol import Ask, Best, Draws, Search

POPULATION = 400
_VALLEYS_EACH = 10


class Ga(Optimiser):
    """A chromosome has a gene for each coordinate: the whole number of steps along that axis.

    The fittest survive, random pairs of them breed, and every child mutates. Lengths in *ripples*
    follow the scenario: a ripple is about the distance between the cost's local minima.
    """

    step_m: Annotated[Positive, Field(ge=1e-9)] = 0.001
    population: Size | None = None
    """None is 400, or up to 6,400 where the cost has more valleys than in the paper's room."""
    generations: Size = 60
    survivors: Share = 0.15
    """How many individuals pass to the next generation, as a share of the population."""
    niche_ripples: Annotated[Positive, Field(ge=1e-3)] = 1.2
    """Only the fittest in each square of this side survives, so that no one valley takes over."""
    crossover: Share = 0.3
    """The share of children that take all but x from their second parent."""
    reset: Share = 0.6
    """The share of children whose mutation draws every gene anew."""
    creep_ripples: tuple[Positive, Positive] = (0.1, 1.5)
    """The others move by up to a distance that is log-uniform between these."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.creep_ripples[0] > self.creep_ripples[1]:
            raise ValueError("creep_ripples must be (low, high)")
        return self

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        area, episodes, cost = scenario.area, draws.episodes, cost_type(scenario)
        wanted = round(cost.valleys(scenario) / _VALLEYS_EACH)
        size = self.population or min(max(POPULATION, wanted), 16 * POPULATION)
        last = np.floor(area.size / self.step_m + 1e-9)[:, None]
        ripple = cost.ripple_m(scenario) / self.step_m
        shortest, longest = np.log(np.maximum(ripple * np.array(self.creep_ripples), 1))
        fresh, survivors = round(self.reset * size), max(1, round(self.survivors * size))

        def decoded(genes: np.ndarray) -> np.ndarray:
            return np.minimum(area.low[:, None] + genes * self.step_m, area.high[:, None]).mT

        def drawn(count: int) -> np.ndarray:
            return np.floor(draws.uniform(episodes, area.dimensions, count) * (last + 1))

        genes = drawn(size)  # (m, D, n)
        costs = yield Ask(episodes, decoded(genes))
        for _ in range(self.generations - 1):
            genes, costs = _select(genes, costs, survivors, ripple * self.niche_ripples)
            luck = draws.uniform(episodes, 4 + area.dimensions, size - fresh)
            parents = (luck[:, :2] * genes.shape[-1]).astype(np.intp)
            parents[:, 1] = np.where(luck[:, 2] < self.crossover, parents[:, 1], parents[:, 0])
            parents = parents[:, [0, 1, 1][: area.dimensions]]
            reach = np.exp(shortest + (longest - shortest) * luck[:, 3:4])
            children = _pick(genes, parents) + np.rint(reach * (2 * luck[:, 4:] - 1))
            children = np.concatenate([children.clip(0, last), drawn(fresh)], axis=-1)
            costs = np.concatenate([costs, (yield Ask(episodes, decoded(children)))], axis=-1)
            genes = np.concatenate([genes, children], axis=-1)
        return Best.of(decoded(genes), costs)

    def within(self, steps: int, candidates: int) -> Self:
        size = self.population or POPULATION
        generations = rounds_within(steps, candidates, size)
        return self.model_copy(update={"population": size, "generations": generations})


def _select(
    genes: np.ndarray, costs: np.ndarray, survivors: int, niche: float
) -> tuple[np.ndarray, np.ndarray]:
    """The survivors: the fittest of each niche by fitness, then the others if too few."""
    order, count = costs.argsort(axis=-1), costs.shape[-1]
    column, row = (genes[:, :2] * (1 / niche)).astype(np.int64).swapaxes(0, 1)
    # Sorting whole numbers that pack (niche, rank) is much faster than a stable argsort.
    bits, ranks = count.bit_length(), np.arange(count)
    packed = np.sort(_pick((column << 22) + row, order) << bits | ranks)
    niches, ranks = packed >> bits, packed & (1 << bits) - 1
    ranks[:, 1:] |= (niches[:, 1:] == niches[:, :-1]).astype(np.int64) << bits
    chosen = _pick(order, np.sort(ranks)[:, :survivors] & (1 << bits) - 1)
    return _pick(genes, chosen[:, None]), _pick(costs, chosen)


def _pick(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`np.take_along_axis` on the last axis, several times faster."""
    starts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.take(indices + starts)
