"""The outcome of one evaluation."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ris_gym.scenarios import Scenario

FORMAT_VERSION = 1
TRACKS = ("fixed schedule", "shared codebook", "own codebook", "codebook-free", "solver", "bound")
"""Agents are ranked within these, because the codebook moves the error more than the policy."""


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """One agent on episodes 0 … n − 1 of one stream."""

    agent: str
    task: str
    task_version: int
    scenario: Scenario
    split: str
    seed: int
    track: str
    estimator: str
    control_bits: int
    """What the BS sends to the surfaces and its own phase shifters in one episode."""
    transferred_from: str | None
    """The scenario that the agent was trained on, if it is not this one."""
    setup_seconds: float
    seconds_per_episode: float
    """Simulation, agent and estimator together, without the one-off set-up."""
    positions: np.ndarray
    """The true (x, y), (n, 2), in metres."""
    estimates: np.ndarray

    @property
    def episodes(self) -> int:
        return len(self.positions)

    @cached_property
    def errors_m(self) -> np.ndarray:
        return np.hypot(*(self.estimates - self.positions).T)

    @property
    def rmse_m(self) -> float:
        return math.sqrt(np.mean(self.errors_m**2))

    @property
    def rmse_standard_error_m(self) -> float:
        """By the delta method. With heavy tails and few episodes it tends to be too small."""
        spread = float(np.std(self.errors_m**2)) / math.sqrt(self.episodes)
        return spread / (2 * self.rmse_m) if spread else 0.0

    @property
    def mean_m(self) -> float:
        return float(np.mean(self.errors_m))

    @property
    def median_m(self) -> float:
        return float(np.median(self.errors_m))

    @property
    def p90_m(self) -> float:
        return float(np.percentile(self.errors_m, 90))

    def to_dict(self) -> dict[str, Any]:
        """Every attribute under its own name, in types that JSON holds."""
        derived = ("episodes", "rmse_m", "rmse_standard_error_m", "mean_m", "median_m", "p90_m")
        record: dict[str, Any] = {"format_version": FORMAT_VERSION}
        for name in (*derived, *self.__dataclass_fields__, "errors_m"):
            value = getattr(self, name)
            record[name] = value.tolist() if isinstance(value, np.ndarray) else value
        return record | {"scenario": self.scenario.model_dump(mode="json")}

    def __repr__(self) -> str:
        return (
            f"Result({self.agent!r} on {self.task!r}, episodes={self.episodes}, "
            f"rmse_m={self.rmse_m:.4g}, median_m={self.median_m:.4g})"
        )
