"""The episode logic of the solver environment, for one episode or a batch in lockstep."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.codebooks.schedule import FixedSchedule
from ris_gym.core.arrays import distance, numeric, power_of
from ris_gym.core.errors import InputError, UnsupportedTask, whole_number
from ris_gym.envs.cursor import Cursor
from ris_gym.families.loading import ScenarioLike, scenario_with
from ris_gym.inference.cost import cost_type
from ris_gym.inference.point import count_probes
from ris_gym.physics.area import Area
from ris_gym.physics.family import channel_model
from ris_gym.physics.measurements import Measurements
from ris_gym.rendering.scene import Scene
from ris_gym.search.protocol import Best

CANDIDATES = 400
EVALUATIONS = 24_000
MAX_CANDIDATES = 100_000
_LEAST_COST = 1e-12
"""Keeps the logarithm of an exact fit finite."""


class SolverCore:
    """Takes the fixed schedule's pilots at reset, then tells the cost of proposed positions.

    `batch` is () or (n,), and leads the shape of every action and result. The options are
    described in `docs/solver.md`; any further keyword is a scenario field.
    """

    def __init__(
        self,
        batch: tuple[int, ...],
        /,
        scenario: ScenarioLike = "room",
        codebook: CodebookLike | None = None,
        codebook_size: int | None = None,
        candidates: int = CANDIDATES,
        evaluations: int = EVALUATIONS,
        split: str = "train",
        **fields: Any,
    ) -> None:
        self.scenario = self.assumed_scenario = site = scenario_with(scenario, fields, _OPTIONS)
        if site.frames > 1 or site.has_data_step:
            raise UnsupportedTask(
                "The solver searches one frame for a position: it needs frames=1 and objective="
                '"position".'
            )
        self.candidates = whole_number("candidates", candidates, 1, MAX_CANDIDATES)
        self._width = self.candidates * site.area.dimensions
        self.steps = whole_number("evaluations", evaluations, self.candidates) // self.candidates
        self.cursor, self._batch = Cursor(site, split, batch), batch
        self.codebook: Codebook | None = load_codebook(codebook, site, codebook_size)
        self._schedule, self._cost_type = FixedSchedule(site, self.codebook), cost_type(site)
        self._cost_type.prepare(site)
        self.action_space = spaces.Box(-1, 1, (self._width,), np.float32)
        self.observation_space = spaces.Box(
            -1, 1, (self.candidates + site.area.dimensions + 2,), np.float32
        )
        self._log_scale = math.log(
            1 + site.pilots * site.tones * channel_model(site).pilot_scale ** 2
        )
        self._episodes, self._t = np.arange(self.cursor.count), self.steps
        self._measurements: Measurements | None = None
        needed, sample = self._cost_type.fewest_probes, Cursor(site, "train", ()).advance(0, None)
        if count_probes(self._schedule.play(sample.channel), needed)[0] < needed:
            raise UnsupportedTask(
                f"Too few pilots to fix a position: the cost needs {needed} distinct codewords "
                f"among the first pilots={site.pilots}."
            )

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> np.ndarray:
        """Start the next episodes, and return the first observation."""
        self._positions, channel = self.cursor.advance(seed, options)
        self._measurements = measurements = self._schedule.play(channel)
        self._cost, count = self._cost_type(measurements), self.cursor.count
        self._best = Best(np.tile(self.scenario.area.centre, (count, 1)), np.full(count, np.inf))
        self._level = _log(power_of(measurements.pilots).reshape(count, -1).sum(axis=1))
        self._t, self._points = 0, np.empty((count, 0, self.scenario.area.dimensions))
        return self._observe(np.broadcast_to(self._level[:, None], (count, self.candidates)))

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]:
        """Cost the candidates: the observation, the reward, whether that was all, and the info."""
        if self._t == self.steps:
            when = "has not started" if self._measurements is None else "has spent its evaluations"
            raise ResetNeeded(f"Expected reset() before step(): the episode {when}.")
        points = self._points = self._decode(action)
        costs = self._cost(self._episodes, points)
        self._best.improve(self._episodes, Best.of(points, costs))
        previous, self._level = self._level, _log(self._best.costs)
        self._t += 1
        done, info = self._t == self.steps, {"costs": costs.reshape(*self._batch, -1)}
        if done:
            estimate = self._best.positions.reshape(self._positions.shape).copy()
            error_m = distance(estimate, self._positions)
            info.update(position=self._positions.copy(), estimate=estimate, error_m=error_m)
        return self._observe(_log(costs)), (previous - self._level).reshape(self._batch), done, info

    def measurements(self) -> Measurements:
        """The probes and pilots behind the cost, always with a batch axis."""
        if self._measurements is None:
            raise ResetNeeded("Expected reset() before the measurements are read.")
        return self._measurements

    def scene(self, slot: int) -> Scene:
        """One of the current episodes, for drawing."""
        heard, position = self.measurements()[slot : slot + 1], np.atleast_2d(self._positions)[slot]
        best = self._best.positions[slot] if self._t else None
        return Scene(self.scenario, heard, self._t, self.steps, position, best, self._points[slot])

    def _decode(self, action: Any) -> np.ndarray:
        values, shape = numeric("the action", action), (*self._batch, self._width)
        if values.shape != shape or values.dtype.kind == "c":
            raise InputError(
                f"Expected an action of shape {shape}: the coordinates, scaled to [-1, 1], of "
                f"{self.candidates} candidates. Got {values.dtype} of shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise InputError("Expected an action of finite positions, got NaN or infinity.")
        area, scaled = (
            self.scenario.area,
            values.astype(float).reshape(self.cursor.count, self.candidates, -1),
        )
        return area.at((scaled.clip(-1, 1) + 1) / 2).clip(area.low, area.high)

    def _observe(self, log_costs: np.ndarray) -> np.ndarray:
        area, values = (
            self.scenario.area,
            np.empty((self.cursor.count, *self.observation_space.shape)),
        )
        values[:, : self.candidates] = log_costs / self._log_scale - 1
        values[:, self.candidates : -2] = to_action(area, self._best.positions[:, None])
        values[:, -2] = self._level / self._log_scale - 1
        values[:, -1] = self._t / self.steps
        return values.clip(-1, 1).astype(np.float32).reshape(*self._batch, -1)


def to_action(area: Area, positions: np.ndarray) -> np.ndarray:
    """The action (..., n·D) that proposes `positions` (..., n, D), in metres."""
    return (2 * (positions - area.centre) / area.size).reshape(*positions.shape[:-2], -1)


def _log(costs: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(costs, _LEAST_COST))


_OPTIONS = list(inspect.signature(SolverCore).parameters)[1:-1]
