"""What an agent's error is set against: the task's own estimator, and the bound."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ris_eval.genie import Genie
from ris_gym.core.arrays import distance
from ris_gym.core.errors import UnsupportedTask
from ris_gym.estimators import load_estimator, locate
from ris_gym.inference.bound import error_bound_m
from ris_gym.inference.point import Estimator
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


@dataclass
class _Batch:
    """What has been gathered of one batch. Several threads may each be adding to their own."""

    rescored: list[np.ndarray] = field(default_factory=list)
    bounds: list[np.ndarray] = field(default_factory=list)
    estimator: Estimator | None = None
    """For a user who moves, it remembers the earlier frames."""
    seconds: float = 0.0


class References:
    """Gathers both over the batches of one evaluation. Either is None where there is none.

    If `is_rescored`, the agent's estimates are those of the task's estimator already. A user who
    moves has no bound: that of one frame's pilots does not hold for a filter.
    """

    def __init__(self, truth: Scenario, split: str, seed: int, is_rescored: bool) -> None:
        self._truth, self._stream = truth, EpisodeStream(truth, split, seed)
        self._is_rescored, self._batches = is_rescored, dict[int, _Batch]()
        self._genie = None
        with suppress(UnsupportedTask):
            self._genie = Genie(truth, split, seed)

    def add(self, first: int, info: Mapping[str, Any], heard: Measurements) -> None:
        """Take in one frame of the episodes from `first` on, in which the agent heard `heard`."""
        started, positions = time.perf_counter(), info["position"]
        batch = self._batches.setdefault(first, _Batch())
        with suppress(UnsupportedTask):
            estimates = info["estimate"] if self._is_rescored else self._locate(first, heard)
            if heard.frame in self._truth.scored_frames:
                batch.rescored.append(distance(estimates, positions))
        if self._genie is not None:
            batch.bounds.append(self._genie.play(first, len(positions), positions).errors_m)
        elif self._truth.frames == 1:
            with suppress(UnsupportedTask):
                batch.bounds.append(error_bound_m(self._truth, heard.ris, positions, heard.bs))
        if heard.frame == self._truth.frames - 1:
            batch.estimator = None
        batch.seconds += time.perf_counter() - started

    def _locate(self, first: int, heard: Measurements) -> np.ndarray:
        batch = self._batches[first]
        batch.estimator = batch.estimator or load_estimator("default", heard.scenario)
        rng = self._stream.randomness("estimator", first, len(heard), heard.frame)
        return locate(batch.estimator, heard, rng)

    @property
    def seconds(self) -> float:
        """The time that this has taken, summed over the batches."""
        return sum(batch.seconds for batch in self._batches.values())

    @property
    def rescored_rmse_m(self) -> float | None:
        return _rms([x for first in sorted(self._batches) for x in self._batches[first].rescored])

    @property
    def bound_rmse_m(self) -> float | None:
        return _rms([x for first in sorted(self._batches) for x in self._batches[first].bounds])


def _rms(parts: list[np.ndarray]) -> float | None:
    value = math.sqrt(np.mean(np.concatenate(parts) ** 2)) if parts else math.inf
    return value if math.isfinite(value) else None
