"""What an agent's error is set against: the task's own estimator, and the bound."""

import math
import time
from contextlib import suppress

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


class References:
    """Gathers both over the batches of one evaluation. Either is None where there is none.

    A user who moves has no bound: that of one frame's pilots does not hold for a filter.
    """

    def __init__(self, truth: Scenario, split: str, seed: int) -> None:
        self._truth, self._stream = truth, EpisodeStream(truth, split, seed)
        self._rescored: list[np.ndarray] = []
        self._bounds: list[np.ndarray] = []
        self._estimator: Estimator | None = None
        self.seconds = 0.0
        """The time that this has taken."""
        self._genie = None
        with suppress(UnsupportedTask):
            self._genie = Genie(truth, split, seed)

    def add(self, first: int, positions: np.ndarray, heard: Measurements) -> None:
        """Take in one frame of the episodes from `first` on, in which the agent heard `heard`."""
        started = time.perf_counter()
        with suppress(UnsupportedTask):
            rng = self._stream.randomness("estimator", first, len(positions), heard.frame)
            self._estimator = self._estimator or load_estimator("default", heard.scenario)
            estimates = locate(self._estimator, heard, rng)
            if heard.frame in self._truth.scored_frames:
                self._rescored.append(distance(estimates, positions))
        if self._genie is not None:
            self._bounds.append(self._genie.play(first, len(positions), positions).errors_m)
        elif self._truth.frames == 1:
            with suppress(UnsupportedTask):
                self._bounds.append(error_bound_m(self._truth, heard.ris, positions, heard.bs))
        self.seconds += time.perf_counter() - started

    @property
    def rescored_rmse_m(self) -> float | None:
        return _rms(self._rescored)

    @property
    def bound_rmse_m(self) -> float | None:
        return _rms(self._bounds)


def _rms(parts: list[np.ndarray]) -> float | None:
    value = math.sqrt(np.mean(np.concatenate(parts) ** 2)) if parts else math.inf
    return value if math.isfinite(value) else None
