"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from ris_eval.statistics import Interval, paired_difference, summarise
from ris_gym.core.errors import InputError
from ris_gym.core.records import Frozen, Number
from ris_gym.physics.scenario import Scenario

Track = Literal[
    "fixed schedule", "shared codebook", "own codebook", "codebook-free", "solver", "bound"
]
TRACKS = get_args(Track)
"""Agents are ranked within these, because the codebook moves the error more than the policy."""


class Origin(Frozen):
    """What an agent says of its own training."""

    transferred_from: str | None = None
    """The scenario that the agent was trained on, if it is not this one."""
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
    positions: tuple[tuple[float, float], ...] | None = None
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
    """With `references=True`: the genie's RMSE, or in a room the RMS position error bound."""
    errors_m: np.ndarray
    positions: np.ndarray
    """The true (x, y), (n, 2), in metres. Empty in a result that a leaderboard saved."""
    estimates: np.ndarray

    @property
    def episodes(self) -> int:
        return len(self.errors_m)

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """`rmse_m`, `mean_m`, `median_m`, `p90_m` and `p99_m`, each with its 95% interval."""
        return summarise(self.errors_m)

    @property
    def rmse_m(self) -> float:
        return math.sqrt(np.mean(self.errors_m**2))

    @property
    def mean_m(self) -> float:
        return float(np.mean(self.errors_m))

    @property
    def median_m(self) -> float:
        return float(np.median(self.errors_m))

    @property
    def p90_m(self) -> float:
        return self.intervals["p90_m"].value

    @property
    def p99_m(self) -> float:
        return self.intervals["p99_m"].value

    @property
    def stream(self) -> tuple[object, ...]:
        """Equal for results that met the same episodes."""
        physics = self.scenario.model_dump_json(exclude=self.scenario.labels)
        return physics, self.split, self.seed, self.request.positions

    def compare(self, other: "Result") -> Interval:
        """This mean squared error less the other's, in m², paired on the common episodes.

        An interval that holds 0 is a tie.
        """
        if self.stream != other.stream:
            raise InputError("Expected two results with the same scenario, split, seed and users.")
        return paired_difference(self.errors_m, other.errors_m)

    def __repr__(self) -> str:
        return (
            f"Result({self.agent!r} on {self.task!r}, episodes={self.episodes}, "
            f"rmse_m={self.rmse_m:.4g}, median_m={self.median_m:.4g})"
        )


class Failure(Frozen):
    """Why an agent that was asked for has no result."""

    agent: str
    task: str
    failure: str
