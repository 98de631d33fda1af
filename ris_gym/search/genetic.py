"""A discrete genetic algorithm."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.costs import cost_type
from ris_gym.scenarios import Scenario
from ris_gym.search.optimiser import Optimiser, Positive, Share, Size, rounds_within
from ris_gym.search.protocol import Ask, Best, Draws, Search


class Ga(Optimiser):
    """A chromosome is two genes: the whole numbers of steps along x and along y.

    The fittest survive, random pairs of them breed, and every child mutates. Lengths in *ripples*
    follow the scenario: a ripple is a wavelength in a room, and 1/32 of the far field's diagonal.
    """

    step_m: Annotated[Positive, Field(ge=1e-9)] = 0.001
    population: Size = 400
    generations: Size = 60
    survivors: Size = 100
    niche_ripples: Annotated[Positive, Field(ge=1e-3)] = 1.2
    """Only the fittest in each square of this side survives, so that no one valley takes over."""
    crossover: Share = 0.3
    """The share of children that take y from their second parent."""
    reset: Share = 0.4
    """The share of children whose mutation draws both genes anew."""
    creep_ripples: tuple[Positive, Positive] = (0.1, 2.0)
    """The others move by up to a distance that is log-uniform between these."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.creep_ripples[0] > self.creep_ripples[1]:
            raise ValueError("creep_ripples must be (low, high)")
        return self

    def search(self, scenario: Scenario, draws: Draws) -> Search:
        area, episodes, size = scenario.area, draws.episodes, self.population
        last = np.floor(area.size / self.step_m + 1e-9)[:, None]
        ripple = cost_type(scenario).ripple_m(scenario) / self.step_m
        shortest, longest = np.log(np.maximum(ripple * np.array(self.creep_ripples), 1))
        fresh = round(self.reset * size)

        def decoded(genes: np.ndarray) -> np.ndarray:
            return np.minimum(area.low[:, None] + genes * self.step_m, area.high[:, None]).mT

        def drawn(count: int) -> np.ndarray:
            return np.floor(draws.uniform(episodes, 2, count) * (last + 1))

        genes = drawn(size)  # (m, 2, n)
        costs = yield Ask(episodes, decoded(genes))
        for _ in range(self.generations - 1):
            genes, costs = self._select(genes, costs, ripple * self.niche_ripples)
            luck = draws.uniform(episodes, 6, size - fresh)
            parents = (luck[:, :2] * genes.shape[-1]).astype(np.intp)
            parents[:, 1] = np.where(luck[:, 2] < self.crossover, parents[:, 1], parents[:, 0])
            reach = np.exp(shortest + (longest - shortest) * luck[:, 3:4])
            children = _pick(genes, parents) + np.rint(reach * (2 * luck[:, 4:] - 1))
            children = np.concatenate([children.clip(0, last), drawn(fresh)], axis=-1)
            costs = np.concatenate([costs, (yield Ask(episodes, decoded(children)))], axis=-1)
            genes = np.concatenate([genes, children], axis=-1)
        return Best.of(decoded(genes), costs)

    def within(self, steps: int, candidates: int) -> Self:
        generations = rounds_within(steps, candidates, self.population)
        return self.model_copy(update={"generations": generations})

    def _select(
        self, genes: np.ndarray, costs: np.ndarray, niche: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The survivors: the fittest of each niche by fitness, then the others if too few."""
        order, count = costs.argsort(axis=-1), costs.shape[-1]
        column, row = (genes * (1 / niche)).astype(np.int64).swapaxes(0, 1)
        # Sorting whole numbers that pack (niche, rank) is much faster than a stable argsort.
        bits, ranks = count.bit_length(), np.arange(count)
        packed = np.sort(_pick((column << 22) + row, order) << bits | ranks)
        niches, ranks = packed >> bits, packed & (1 << bits) - 1
        ranks[:, 1:] |= (niches[:, 1:] == niches[:, :-1]).astype(np.int64) << bits
        chosen = _pick(order, np.sort(ranks)[:, : self.survivors] & (1 << bits) - 1)
        return _pick(genes, chosen[:, None]), _pick(costs, chosen)


def _pick(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`np.take_along_axis` on the last axis, several times faster."""
    starts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.take(indices + starts)
