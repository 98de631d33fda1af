"""The `bayes` agent."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ris_agents.planners.base import Planner, focusing, stakes
from ris_gym.agent import Problem
from ris_gym.core.arrays import chunks, even_points, phasor, power_of
from ris_gym.core.compiling import kernel
from ris_gym.core.errors import whole_number
from ris_gym.physics.family import pilot_law
from ris_gym.physics.measurements import Measurements

_CANDIDATES_AT_ONCE = 512
"""Each such block of a codebook has its own shortlist."""
_WIDE_SHORTLIST, _ERROR_FLOOR, _ENTROPY_WEIGHT = 128, 0.1, 0.5

Cost = Callable[[list[np.ndarray]], np.ndarray]
"""From the coefficients of every slot to the cost (batch, C) of each candidate probe."""


class Bayes(Planner):
    """Plays the codewords whose pilot is expected to remove the most posterior variance.

    Every codeword is judged by the best linear update of the position on its pilot. The `shortlist`
    best are then judged by Bayes' rule on the samples, which also sees what separates two modes.
    Where a linear update says little, as on a measured table, `_spread_left` judges them instead.
    """

    def __init__(self, samples: int = 64, shortlist: int = 10) -> None:
        super().__init__(samples)
        self._shortlist = whole_number("shortlist", shortlist, 1)

    def prepare(self, problem: Problem) -> None:
        self._tables = slot_tables(problem)

    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        cost = expected_errors(measurements, positions, self._shortlist)
        start = np.zeros((len(positions), len(self._tables)), int)
        if len(self._tables) > 1:
            pairs = zip(focusing(self, positions.mean(axis=1)), self._tables, strict=True)
            gains = (abs(aimed.conj() @ table[0].T) for aimed, table in pairs)
            start = np.column_stack([gain.argmax(axis=1) for gain in gains])
        return best_combination(cost, self._tables, start)


def slot_tables(problem: Problem) -> list[np.ndarray]:
    """Each slot's codewords (1, C, size), as `best_combination` takes its options."""
    codebook, scenario = problem.codebook, problem.scenario
    slots = scenario.probe_layout.slots([codebook.ris] * scenario.surface_count, codebook.bs)
    return [np.asarray(table)[None] for table in slots]


class _NextPilot:
    """What the next pilot would be at each of the belief's samples `positions` (batch, S, D)."""

    def __init__(self, heard: Measurements, positions: np.ndarray) -> None:
        self.law = law = pilot_law(heard.scenario)
        self._forecast = law.forecast(heard, positions, slopes=False)
        self._uses_phase = law.receiver.uses_phase(heard.pilots.shape[1])
        places, real = stakes(heard.scenario, positions), np.finfo(law.model.precision).dtype
        self.offsets = (places - places.mean(1, keepdims=True)).astype(real)

    def __call__(self, slots: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean (batch, C, R, S) and the variance (batch, C, R or 1, 1), for C probes."""
        mean, scatter = self._forecast([each.astype(self.law.model.precision) for each in slots])
        noise = 1 + scatter.clip(0)[..., None]
        if not self._uses_phase:
            mean = np.sqrt(power_of(mean) + noise / 2).astype(mean.dtype)
        return mean, noise


def expected_errors(heard: Measurements, positions: np.ndarray, shortlist: int) -> Cost:
    """The cost by which `Bayes` ranks probes, given samples `positions` (batch, S, D)."""
    next_pilot = _NextPilot(heard, positions)
    offsets = next_pilot.offsets

    def cost(slots: list[np.ndarray]) -> np.ndarray:
        mean, noise = next_pilot(slots)
        if not next_pilot.law.has_trend:
            return _spread_left((mean / noise**0.5)[:, :, 0].real, offsets)
        linear = -_removed_variance(mean, noise[..., 0], offsets).sum(axis=-1)
        best = np.arange(len(mean))[:, None], np.argsort(linear, axis=1)[:, :shortlist]
        costs = np.full(linear.shape, np.inf)
        costs[best] = linear[best] + _variance_left(mean[best] / noise[best] ** 0.5, offsets)
        return costs

    return cost


def expected_mix_ups(heard: Measurements, positions: np.ndarray) -> Cost:
    """A dearer cost, which ranks probes better when the belief has peaks far apart.

    With each sample in turn as the truth, it is the mean squared distance to the samples that
    would give a similar pilot. Two pilots that are d apart in unit noise count by exp(−d² / 2).
    """
    next_pilot = _NextPilot(heard, positions)
    offsets = next_pilot.offsets
    squares = np.square(offsets[:, :, None] - offsets[:, None]).sum(axis=-1)

    def cost(slots: list[np.ndarray]) -> np.ndarray:
        mean, noise = next_pilot(slots)
        mean = (mean - mean.mean(axis=-1, keepdims=True)) / (2 * noise) ** 0.5
        parts, costs = np.concatenate([mean.real, mean.imag], axis=2), np.empty(mean.shape[:2])
        for episode, own in enumerate(parts):
            for some in chunks(len(own), squares[0].size, 2**17):
                alike = np.exp(_log_likelihoods(own[None, some], own[None, some])[0])
                left = np.vecdot(alike, squares[episode]) / alike.sum(axis=-1)
                costs[episode, some] = left.mean(axis=-1)
        return costs

    return cost


def best_combination(cost: Cost, options: Sequence[np.ndarray], start: np.ndarray) -> np.ndarray:
    """Indices (batch, slots) into each slot's `options` (batch or 1, C, size), of a low `cost`.

    From `start`, each slot in turn takes its best option while the others stay.
    """
    chosen, turns = start.copy(), len(options)
    for turn in range(2 * turns - 1):
        slot = (turns - 1 - turn) % turns
        slots = [
            np.take_along_axis(table, chosen[:, index, None, None], axis=1)
            for index, table in enumerate(options)
        ]
        step = _CANDIDATES_AT_ONCE
        costs = [
            cost([*slots[:slot], options[slot][:, first : first + step], *slots[slot + 1 :]])
            for first in range(0, options[slot].shape[1], step)
        ]
        chosen[:, slot] = np.concatenate(costs, axis=1).argmin(axis=1)
    return chosen


def _removed_variance(mean: np.ndarray, noise: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """tr Cov(p, y) Cov(y)⁻¹ Cov(y, p), (batch, C, R), with each y as a pair of real numbers.

    Over the samples, `mean` is (batch, C, R, S) and the centred positions are (batch, S, D).
    """
    count = mean.shape[-1]
    mean = mean - mean.mean(axis=-1, keepdims=True)
    cross = mean.reshape(len(mean), -1, count) @ offsets.astype(mean.dtype)
    cross = cross.reshape(*mean.shape[:-1], -1).astype(complex) / count
    variance = np.vecdot(mean, mean).real.astype(float) / count * (1 + 1e-5) + noise
    pseudo = np.vecdot(mean.conj(), mean).astype(complex) / count
    size, shape = np.vecdot(cross, cross).real, np.vecdot(cross.conj(), cross)
    return 2 * (variance * size - (pseudo.conj() * shape).real) / (variance**2 - abs(pseudo) ** 2)


def _variance_left(mean: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The squared error (batch, C) of the updated mean, with some samples in turn as the truth.

    `mean` is (batch, C, R, S), over the deviation of the noise.
    """
    truths = slice(0, None, max(3, mean.shape[-1] // 64))
    mean = mean - mean.mean(axis=-1, keepdims=True)
    noise = _even_noise(mean.shape[2], len(offsets[0, truths]))
    pilots = mean[..., truths] + noise.astype(mean.dtype)
    pilots, mean = (np.concatenate([each.real, each.imag], axis=2) for each in (pilots, mean))
    ones = np.ones(offsets.shape[:2], offsets.dtype)
    weighted, left = np.dstack([offsets, ones]), np.empty(mean.shape[:2])
    for rows in chunks(len(mean), pilots[0, :, 0].size * mean.shape[-1], 2**17):
        fits = _log_likelihoods(pilots[rows], mean[rows])
        sums = np.exp(fits, out=fits) @ weighted[rows, None]
        errors = sums[..., :-1] / sums[..., -1:] - offsets[rows, None, truths]
        left[rows] = np.einsum("bcsx,bcsx->bc", errors, errors)
    return left / noise.shape[1]


@kernel()
def _log_likelihoods(heard: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """−‖y − m‖², and at least −60, (batch, C, n, S).

    `heard` (batch, C, parts, n) has the pilots y, and `expected` (batch, C, parts, S) the means m.
    """
    count, candidates, parts, truths = heard.shape
    values = np.zeros((count, candidates, truths, expected.shape[-1]), heard.dtype)
    for episode, candidate, truth in np.ndindex(count, candidates, truths):
        row = values[episode, candidate, truth]
        for part in range(parts):
            pilot, means = (
                heard[episode, candidate, part, truth],
                expected[episode, candidate, part],
            )
            for sample in range(len(row)):
                row[sample] -= (pilot - means[sample]) ** 2
        for sample in range(len(row)):
            row[sample] = max(row[sample], np.float32(-60))
    return values


@cache
def _even_noise(components: int, count: int) -> np.ndarray:
    """Evenly spread draws (components, count) of CN(0, 1)."""
    size, turn = np.split(even_points(count, 2 * components).T, 2)
    return np.sqrt(-np.log(size)) * phasor(2 * np.pi * (turn - 0.5))


def _spread_left(levels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How far apart the samples are that a pilot would not tell apart, (batch, C).

    `levels` (batch, C, S) is the real pilot at each sample, over the deviation of the noise. With
    some samples in turn as the truth, the cost is the mean logarithm of the squared distance to
    those that are left, and of their number. Only the pilots that vary most are judged.
    """
    costs, truths = np.full(levels.shape[:2], np.inf), slice(0, None, max(2, len(offsets[0]) // 64))
    for own, level, places in zip(costs, levels.astype(np.float32), offsets, strict=True):
        best = np.argsort(-level.var(axis=1))[:_WIDE_SHORTLIST]
        alike = np.exp(-(np.square(level[best, truths, None] - level[best, None]) / 2).clip(max=60))
        squares = np.square(places[truths, None] - places).sum(axis=-1, dtype=np.float32)
        counts = alike.sum(axis=-1)
        left = np.vecdot(alike, squares) / counts + _ERROR_FLOOR * squares.mean() + 1e-12
        own[best] = (np.log(left) + _ENTROPY_WEIGHT * np.log(counts)).mean(axis=1)
    return costs
