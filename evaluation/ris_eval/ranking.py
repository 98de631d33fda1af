"""Ranks from paired comparisons: agents are set against each other episode by episode."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ris_eval.result import Failure, Result
from ris_eval.statistics import Interval, by_episode, mean_interval
from ris_eval.tasks import TASKS, Task, own_task
from ris_gym.envs.rewards import score

BOUND = "bound"
"""The track of results that are references, not competitors."""


def rewards(result: Result) -> np.ndarray:
    """Each episode's reward, (episodes,)."""
    return by_episode(score(result.scenario, result.errors_m))


class Criterion(NamedTuple):
    """A figure that a task can be ranked by."""

    name: str
    merits: Callable[[Result], np.ndarray]
    """How well each episode went, (episodes,). More is better."""
    per_merit: Callable[[Result, Result], float] = lambda first, second: 1.0
    """Turns the difference of two agents' mean merits into the difference of their figures."""
    direction: str = "higher"
    """Which way the figure is better."""
    outcomes: Callable[[Result], Any] = lambda result: result.errors_m
    """The values whose distribution is plotted, and their name and unit."""
    outcome: tuple[str, str] = ("error", "m")
    plotted: str = "mean_m"
    """The quantity that is plotted against the costs."""


CRITERIA = {
    "rmse_m": Criterion(
        "RMSE",
        merits=lambda result: -by_episode(result.errors_m**2),
        per_merit=lambda first, second: 1 / (first.rmse_m + second.rmse_m or 1),  # a² − b² to a − b
        direction="lower",
        plotted="rmse_m",
    ),
    "reward": Criterion("mean reward", merits=rewards),
    "rate": Criterion(
        "mean rate",
        merits=lambda result: result.outcomes,
        outcomes=lambda result: result.rates,
        outcome=("rate", "bit/s/Hz"),
        plotted="rate",
    ),
}
"""By the name of the figure in `Task.ranked_by` and in `columns.QUANTITIES`."""


def task_of(result: Result) -> Task:
    """The built-in task that a result is a run or a variant of, or else its scenario's own."""
    task = TASKS.get(result.task.partition(" (")[0])
    if task is not None and type(task.scenario) is type(result.scenario):
        return task
    return own_task(result.scenario)


def ranking_figure(result: Result) -> str:
    """The key in `CRITERIA` that ranks this result. A variant may have changed the objective."""
    if result.rates is not None:
        return "rate"
    named = task_of(result).ranked_by
    return "reward" if named == "rate" else named


def label(result: Result) -> str:
    """The agent's name, and what was unusual in how it was run."""
    marks = {"from": result.transferred_from, "with": result.request.estimator}
    name = result.agent + " (flexible)" * result.flexible_network
    return name + "".join(f" ({word} {mark})" for word, mark in marks.items() if mark)


class Comparison(NamedTuple):
    """One agent against another, on the episodes that both played."""

    lead: Interval
    """By how much the first is better, in the unit of the ranking figure."""
    wins: float
    """The share of episodes in which the first did better."""
    losses: float
    episodes: int

    @property
    def is_tie(self) -> bool:
        return self.lead.low <= 0 <= self.lead.high


def compare(first: Result, second: Result) -> Comparison:
    """Set two results of one board against each other, by their task's ranking figure."""
    episodes = min(first.episodes, second.episodes)
    first, second = _first_episodes(first, episodes), _first_episodes(second, episodes)
    criterion = CRITERIA[ranking_figure(first)]
    gaps = criterion.merits(first) - criterion.merits(second)
    scale = criterion.per_merit(first, second)
    lead = Interval(*(scale * each for each in mean_interval(gaps, first.groups)))
    return Comparison(lead, float(np.mean(gaps > 0)), float(np.mean(gaps < 0)), episodes)


def _first_episodes(result: Result, episodes: int) -> Result:
    """The result of a shorter run. Its references are dropped, since they cover every episode."""
    if result.episodes <= episodes:
        return result
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    cut: Any = {name: x[:episodes] for name, x in values.items() if isinstance(x, np.ndarray)}
    return replace(result, **cut, rescored_rmse_m=None, bound_rmse_m=None)


class Place(NamedTuple):
    """A rank, which tied agents share: 1, 2=, 2=, 4."""

    rank: int
    tied_with: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.rank}{'=' * bool(self.tied_with)}"


class Standing(NamedTuple):
    """A result's places in its track and over all tracks. Bounds and short runs have none."""

    result: Result
    place: Place | None
    overall: Place | None
    note: str
    """Its ties in words, or why it is not ranked."""


@dataclass(frozen=True)
class Board:
    """The results of one task on one stream of episodes, and the agents that gave none."""

    task: str
    results: Sequence[Result] = ()
    failures: Sequence[Failure] = ()

    @property
    def title(self) -> str:
        if not self.results:
            return self.task
        return f"{self.task}: {self.results[0].split} split, seed {self.results[0].seed}"

    @property
    def ranked_by(self) -> str:
        return ranking_figure(self.results[0]) if self.results else "rmse_m"

    @property
    def saturated(self) -> bool:
        """Only a standard task is known to be; a variant of it may well be harder."""
        return self.task in TASKS and TASKS[self.task].saturated

    @cached_property
    def episodes(self) -> int:
        """How many episodes every ranked agent is judged on.

        A run is long enough if it is the longest, or has the task's usual number. So a short run
        cannot tie its way up the board, and a very long one cannot push the others off it.
        """
        rivals = [each for each in self.results if each.track != BOUND] or self.results
        if not rivals:
            return 0
        enough = min(task_of(rivals[0]).episodes, max(each.episodes for each in rivals))
        return min(each.episodes for each in rivals if each.episodes >= enough)

    def standings(self) -> list[Standing]:
        """Track by track, from the best agent's, and with the bounds last."""
        return list(self._standings)

    def best(self) -> list[Standing]:
        """The best agent of all tracks, and any that tie with it."""
        first = [each for each in self._standings if each.overall and each.overall.rank == 1]
        return sorted(first, key=lambda each: -self._merit(each.result))

    def _merit(self, result: Result) -> float:
        return float(CRITERIA[self.ranked_by].merits(result).mean())

    @cached_property
    def _standings(self) -> list[Standing]:
        played = {_first_episodes(each, self.episodes): each.episodes for each in self.results}
        ordered = sorted(
            played,
            key=lambda x: (x.track == BOUND, x.episodes < self.episodes, -self._merit(x), x.agent),
        )
        ranked = [x for x in ordered if x.track != BOUND and x.episodes == self.episodes]
        ties = {frozenset(pair) for pair in combinations(ranked, 2) if compare(*pair).is_tie}
        overall, standings = _places(ranked, ties), []
        for track in dict.fromkeys(each.track for each in ordered):
            places = _places([each for each in ranked if each.track == track], ties)
            for result in (each for each in ordered if each.track == track):
                note = _ties_in_words(result, places, ties) + self._length_in_words(played[result])
                standings.append(
                    Standing(result, places.get(result), overall.get(result), " ".join(note))
                )
        return standings

    def _length_in_words(self, played: int) -> list[str]:
        if played < self.episodes:
            return [f"Not ranked: it played {played:,} of the {self.episodes:,} episodes."]
        if played > self.episodes:
            return [f"These are the first {self.episodes:,} of its {played:,} episodes."]
        return []


def _places(ordered: Sequence[Result], ties: set[frozenset[Result]]) -> dict[Result, Place]:
    """Going down from the best, an agent shares the rank above if it ties with all who hold it."""
    groups: list[list[Result]] = []
    for result in ordered:
        if groups and all({result, other} in ties for other in groups[-1]):
            groups[-1].append(result)
        else:
            groups.append([result])
    places: dict[Result, Place] = {}
    for group in groups:
        rank = len(places) + 1
        for result in group:
            places[result] = Place(rank, tuple(label(x) for x in group if x is not result))
    return places


def _ties_in_words(
    result: Result, places: dict[Result, Place], ties: set[frozenset[Result]]
) -> list[str]:
    """Ties are not transitive, so an agent may also tie with one that has another rank."""
    if result not in places:
        return []
    own = places[result]
    near = [
        label(x) for x, place in places.items() if place.rank != own.rank and {result, x} in ties
    ]
    phrases = {"Tied with": own.tied_with, "Not clearly apart from": near}
    return [f"{phrase} {', '.join(names)}." for phrase, names in phrases.items() if names]


def boards_of(outcomes: Iterable[Result | Failure]) -> list[Board]:
    """One board for each task and stream. The tasks that still separate agents come first."""
    results: dict[tuple[Any, ...], list[Result]] = defaultdict(list)
    failures: dict[tuple[Any, ...], list[Failure]] = defaultdict(list)
    for each in sorted(outcomes, key=lambda outcome: isinstance(outcome, Failure)):
        if isinstance(each, Result):
            key = (each.task, each.task_version, each.scenario.error_scale_m, *each.stream)
            results[key].append(each)
        else:
            failures[next((k for k in results if k[0] == each.task), (each.task,))].append(each)
    boards = [Board(k[0], results.get(k, ()), failures.get(k, ())) for k in [*results | failures]]
    order = {name: place for place, name in enumerate(TASKS)}
    return sorted(boards, key=lambda x: (x.saturated, order.get(x.task, len(order)), x.title))
