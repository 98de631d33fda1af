"""Ranks within tracks, from paired comparisons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ris_eval.result import TRACKS, Failure, Result
from ris_eval.tasks import TASKS


class Standing(NamedTuple):
    """A result's place among the others of its track."""

    result: Result
    rank: int
    """One more than the number of agents that are better beyond the 95% interval.

    Few episodes make many ties, so nobody ranks above a tied agent that played more of them.
    """
    tied_with: list[str]


@dataclass
class Board:
    """The results of one task on one stream of episodes, and the agents that gave none."""

    task: str
    results: list[Result] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def title(self) -> str:
        if not self.results:
            return self.task
        return f"{self.task}: {self.results[0].split} split, seed {self.results[0].seed}"

    def standings(self) -> list[Standing]:
        """By track, then by rank, then by RMSE."""
        tracks = ([each for each in self.results if each.track == track] for track in TRACKS)
        return [standing for results in tracks for standing in _standings(results)]


def _standings(results: Sequence[Result]) -> list[Standing]:
    gaps = [[result.compare(rival) for rival in results] for result in results]
    ranks = [1 + sum(gap.low > 0 for gap in row) for row in gaps]
    standings = []
    for own, (result, row) in enumerate(zip(results, gaps, strict=True)):
        tied = [i for i, gap in enumerate(row) if i != own and gap.low <= 0 <= gap.high]
        longer = [i for i in tied if results[i].episodes > result.episodes]
        rank = max(ranks[i] for i in (own, *longer))
        standings.append(Standing(result, rank, sorted(results[i].agent for i in tied)))
    return sorted(standings, key=lambda each: (each.rank, each.result.rmse_m))


def boards_of(outcomes: Iterable[Result | Failure]) -> list[Board]:
    """Results that met different episodes never share a board."""
    boards: dict[tuple[object, ...], Board] = {}
    for outcome in sorted(outcomes, key=lambda each: isinstance(each, Failure)):
        if isinstance(outcome, Result):
            key = (outcome.task, outcome.task_version, *outcome.stream)
            boards.setdefault(key, Board(outcome.task)).results.append(outcome)
        else:
            key = next((key for key in boards if key[0] == outcome.task), (outcome.task,))
            boards.setdefault(key, Board(outcome.task)).failures.append(outcome)
    order = {name: place for place, name in enumerate(TASKS)}
    return sorted(boards.values(), key=lambda each: (order.get(each.task, len(order)), each.title))
