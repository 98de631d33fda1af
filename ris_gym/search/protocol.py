"""How a search talks to whoever holds the cost.

A search is a generator over a batch of episodes. It yields the positions that it wants tried, is
sent their costs, and returns its best points. So one search serves as an estimator and as a player
of the solver environment, and one search can run another with `yield from`.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np

from ris_gym.inference.cost import Cost


class Ask(NamedTuple):
    """Positions to try. The answer is their costs, (m, n)."""

    episodes: np.ndarray
    """(m,), the places in the batch of the episodes that are still searching."""
    positions: np.ndarray
    """(m, n, D), in metres."""


class Best(NamedTuple):
    """The best point of each of m episodes."""

    positions: np.ndarray
    """(m, D)."""
    costs: np.ndarray
    """(m,)."""

    @classmethod
    def of(cls, positions: np.ndarray, costs: np.ndarray) -> "Best":
        """The best of `positions` (m, n, D) with `costs` (m, n)."""
        place = np.arange(len(costs)), costs.argmin(axis=1)
        return cls(positions[place], costs[place])

    def improve(self, rows: np.ndarray, rival: "Best") -> None:
        """In these `rows`, take the rival's points where they cost less."""
        better = rival.costs < self.costs[rows]
        self.positions[rows[better]] = rival.positions[better]
        self.costs[rows[better]] = rival.costs[better]


Search = Generator[Ask, np.ndarray, Best]


class Draws:
    """A generator for each episode, so that none notices when another stops searching."""

    def __init__(self, generators: Sequence[np.random.Generator]) -> None:
        self._generators = generators
        self.episodes = np.arange(len(generators))

    def uniform(self, episodes: np.ndarray, *shape: int) -> np.ndarray:
        """Uniform in [0, 1), (m, *shape)."""
        values = np.empty((len(episodes), *shape))
        for episode, row in zip(episodes.tolist(), values, strict=True):
            self._generators[episode].random(out=row)
        return values


def run(search: Search, cost: Cost) -> Best:
    """Answer a search until it ends."""
    try:
        ask = next(search)
        while True:
            ask = search.send(cost(*ask))
    except StopIteration as end:
        return end.value
