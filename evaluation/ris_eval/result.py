"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from ris_eval.fingerprints import Fingerprint
from ris_eval.statistics import (
    Interval,
    by_episode,
    mean_interval,
    paired_difference,
    summarise,
    summarise_link,
)
from ris_gym.core.errors import InputError
from ris_gym.core.records import Frozen, Number
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream

Track = Literal[
    "fixed schedule", "shared codebook", "own codebook", "codebook-free", "solver", "bound"
]
TRACKS = get_args(Track)
"""Agents are ranked within these, because the codebook moves the error more than the policy."""


class Origin(Frozen):
    """What an agent says of its own training."""

    transferred_from: str | None = None
    """The scenario that the agent was trained on, if it is not this one."""
    flexible_network: bool = False
    """Whether it played a network for a range of pilots and powers, not one for this setting."""
    training_episodes: Annotated[int, Field(ge=0)] | None = None
    training_seconds: Annotated[Number, Field(ge=0, le=1e12)] | None = None


class Request(Frozen):
    """What `evaluate` was asked, beyond the result's own agent, scenario, split and seed."""

    max_codewords: int | None = None
    max_bs_codewords: int | None = None
    evaluations: int | None = None
    assumed_scenario: dict[str, Any] | None = None
    codebook: str | None = None
    codebook_size: int | None = None
    estimator: str | None = None
    transfer: bool = False
    positions: tuple[tuple[float, ...], ...] | None = None
    objects: tuple[str, ...] = ()
    """The arguments that were Python objects, which a file cannot hold."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """One agent on episodes 0 … n − 1 of one stream."""

    agent: str
    task: str
    task_version: int
    scenario: Scenario
    split: str
    seed: int
    request: Request
    versions: dict[str, str]
    """Of ris-gym and the libraries that decide its numbers."""
    fingerprint: Fingerprint | None
    """Of the user's own files. None for a result that was saved in format version 1."""
    track: Track
    estimator: str
    control_bits: int
    """What the BS sends to the surfaces and its own phase shifters in one episode."""
    transferred_from: str | None
    training_episodes: int | None
    training_seconds: float | None
    setup_seconds: float
    seconds_per_episode: float
    """Simulation, agent and estimator together, without the one-off set-up."""
    rescored_rmse_m: float | None
    """With `references=True`: the task's own estimator on the agent's pilots."""
    bound_rmse_m: float | None
    """With `references=True`: the genie's RMSE, or else the RMS position error bound."""
    errors_m: np.ndarray
    """(episodes,), or (episodes, scored frames) for a user who moves.

    The rate objective has no estimates: this is then (episodes, 0), and its figures are NaN."""
    known_positions: np.ndarray | None
    """`positions`, unless a file left them out because the stream gives them again."""
    offsets_m: np.ndarray | None
    """Each estimate less its position. Format version 1 did not save these."""
    flexible_network: bool = False
    rates: np.ndarray | None = None
    """With the rate objective, in bit/s/Hz: each episode's mean over its scored frames."""
    gains: np.ndarray | None = None
    """Likewise, the power over the noise's that the data beam brings, on an average tone."""
    genie_rates: np.ndarray | None = None

    @property
    def episodes(self) -> int:
        """How many episodes were played."""
        return len(self.errors_m)

    @property
    def outcomes(self) -> np.ndarray:
        """One number for each episode: its rate, or else its RMS error over the scored frames."""
        return episode_outcomes(self.errors_m, self.rates)

    @cached_property
    def positions(self) -> np.ndarray:
        """The true positions in metres: (episodes, D), or (episodes, scored frames, D)."""
        if self.known_positions is not None:
            return self.known_positions
        if self.scenario.frames == 1:
            return self.starts
        paths = EpisodeStream(self.scenario, self.split, self.seed).paths(0, self.starts)
        return np.stack([*islice(paths, self.scenario.scored_frames.start, None)], axis=1)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where the users are in the first frame, (episodes, D)."""
        if not self.scenario.has_position:
            raise InputError(f"The users of {self.task!r} have no position.")
        if self.known_positions is not None and self.scenario.frames == 1:
            return self.known_positions
        if pinned := self.request.positions:
            return np.array(pinned)[np.arange(self.episodes) % len(pinned)]
        return EpisodeStream(self.scenario, self.split, self.seed).positions(0, self.episodes)

    @cached_property
    def estimates(self) -> np.ndarray:
        """The estimated positions, in the same shape.

        For a file that lacks them, a built-in agent plays the episodes again. An episode that does
        not then give its saved error gets NaN.
        """
        if self.rates is not None:
            raise InputError("The rate objective has no estimates of the position.")
        if self.offsets_m is not None:
            return self.positions + self.offsets_m
        from ris_eval.verification import replayed_estimates

        return replayed_estimates(self)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """A number for each episode's position, (episodes,), or None if episodes are independent.

        With one pinned user, the figures are about that position, so its episodes count.
        """
        pinned = set(self.request.positions or ())
        if len(pinned) == 1 or not (pinned or self.scenario.is_recorded):
            return None
        try:
            positions = self.starts[: self.episodes]
        except InputError:  # An old result whose channels are gone supports no interval.
            return np.zeros(self.episodes, int)
        return np.unique(positions, axis=0, return_inverse=True)[1]

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """`rmse_m`, `mean_m`, `median_m`, `p90_m` and `p99_m`, each with its 95% interval.

        With the rate objective, they are `rate`, `rate_share` and `gain_db`.
        """
        if self.rates is not None and self.gains is not None and self.genie_rates is not None:
            return summarise_link(self.rates, self.gains, self.genie_rates, self.groups)
        return summarise(self.errors_m, self.groups)

    @property
    def rmse_m(self) -> float:
        """The root mean square of `errors_m`."""
        return math.sqrt(np.mean(self.errors_m**2)) if self.errors_m.size else math.nan

    @property
    def mean_m(self) -> float:
        """The mean of `errors_m`."""
        return float(np.mean(self.errors_m)) if self.errors_m.size else math.nan

    @property
    def median_m(self) -> float:
        """The median of `errors_m`."""
        return float(np.median(self.errors_m)) if self.errors_m.size else math.nan

    @property
    def p90_m(self) -> float:
        """The 90th percentile of `errors_m`."""
        return self._figure("p90_m")

    @property
    def p99_m(self) -> float:
        """The 99th percentile of `errors_m`."""
        return self._figure("p99_m")

    @property
    def rate(self) -> float:
        """The mean of `rates`. Like the next two, it is NaN unless the objective is the rate."""
        return self._figure("rate")

    @property
    def rate_share(self) -> float:
        """`rate` over the genie's, on the same episodes."""
        return self._figure("rate_share")

    @property
    def gain_db(self) -> float:
        """10 log10 of the mean of `gains`."""
        return self._figure("gain_db")

    def _figure(self, name: str) -> float:
        return self.intervals[name].value if name in self.intervals else math.nan

    @property
    def stream(self) -> tuple[object, ...]:
        """Equal for results that met the same episodes."""
        physics = self.scenario.model_dump_json(exclude=self.scenario.labels)
        return physics, self.split, self.seed, self.request.positions

    def compare(self, other: "Result") -> Interval:
        """This mean squared error less the other's, in m², paired on the common episodes.

        With the rate objective, it is the difference in rate. An interval that holds 0 is a tie.
        """
        if self.stream != other.stream:
            raise InputError("Expected two results with the same scenario, split, seed and users.")
        if self.rates is not None and other.rates is not None:
            common = slice(min(self.episodes, other.episodes))
            groups = None if self.groups is None else self.groups[common]
            return mean_interval(self.rates[common] - other.rates[common], groups)
        return paired_difference(self.errors_m, other.errors_m, self.groups)

    def __repr__(self) -> str:
        names = ("rmse_m", "median_m") if self.rates is None else ("rate", "gain_db")
        figures = ", ".join(f"{name}={getattr(self, name):.4g}" for name in names)
        return f"Result({self.agent!r} on {self.task!r}, episodes={self.episodes}, {figures})"


def episode_outcomes(errors_m: np.ndarray, rates: np.ndarray | None) -> np.ndarray:
    """See `Result.outcomes`."""
    if rates is not None:
        return rates
    return errors_m if errors_m.ndim == 1 else np.sqrt(by_episode(errors_m**2))


class Failure(Frozen):
    """Why an agent that was asked for has no result."""

    agent: str
    task: str
    failure: str
