"""The law of pilots on recorded channels, and its belief: the training records as fingerprints.

A user has the channel of the nearest record, plus a random part that is distributed like the
differences between neighbouring records. Whatever changes from one spot to the next then counts
for little.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import gammaln, logsumexp, ndtri, softmax

from ris_gym.core.arrays import Array, chunks, constant, even_points, joined, unit_modulus
from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.recorded.channel import RecordedModel
from ris_gym.inference.belief import Belief
from ris_gym.inference.posterior import Posterior, spread_evenly
from ris_gym.physics.law import GaussianLaw, Likelihood, cascade_weights, coefficients
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, Receiver

TAIL_FREEDOM = 2.0
"""The size of the random part is itself unsure, as if it had been measured on this many pilots."""
KERNEL_GAPS = 0.75
"""A record stands for a Gaussian of positions, whose deviation is this share of the typical gap."""
_SLOPE_NEIGHBOURS = 8
_POINTS = 512


class RecordedLaw(GaussianLaw):
    """The coefficients are the channel's own, and then one for each mode of the differences."""

    is_smooth = False
    misfit_slack = 3.0
    model: RecordedModel

    def __init__(self, model: RecordedModel, receiver: Receiver) -> None:
        pairs, self.places = model.neighbours, model.survey_positions()
        super().__init__(model, receiver if pairs.coherent else receiver.unreferenced())
        scenario, records = self.scenario, model.training_channels
        channels = coefficients(records[..., 0], records[..., 1:])
        working = np.full(channels.shape[1], 1 - scenario.failed_fraction)
        working[: scenario.antennas] = 1
        self._channels = channels * working
        differences = pairs.differences(channels.T) / len(pairs.first) ** 0.5
        modes, strengths, _ = np.linalg.svd(differences, full_matrices=False)
        self._modes = modes * strengths
        self._failures = working * (1 - working) * np.mean(abs(channels) ** 2, axis=0)
        gaps = self.places[pairs.first] - self.places[pairs.second]
        self.gap_m = np.sqrt(np.mean(np.vecdot(gaps, gaps)))
        """The RMS distance from a record to the nearest other one."""

    def weights(self, surfaces: Sequence[Array], bs: Array) -> Array:
        own = cascade_weights(surfaces, bs)
        return joined([own, own @ constant(self._modes, own)])

    def response(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the local slope, so that a planner can tell which way the pilots change."""
        nearest = self.model.nearest_record(positions)
        mean = self._channels[nearest] + np.vecmat(
            positions - self.places[nearest], self._slopes[nearest]
        )
        variance = np.concatenate([self._failures, np.ones(self._modes.shape[1])])
        mean = joined([mean, np.zeros(self._modes.shape[1])])
        return mean, np.broadcast_to(variance, mean.shape)

    def moments(
        self, probes: Sequence[np.ndarray], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        own, modes = np.split(probes[0], [len(self._failures)], axis=-1)
        scatter = modes @ modes.conj().mT + (own * self._failures) @ own.conj().mT
        shared = positions[:1] if positions.strides[0] == 0 else positions  # one lookup for all
        return self._channels[self.model.nearest_record(shared)] @ own.mT, scatter[:, None]

    def likelihood(self, heard: Measurements) -> Likelihood:
        return _HeavyTailed(super().likelihood(heard), self.receiver.freedom(heard.pilots.shape[1]))

    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        raise UnsupportedTask("Recorded channels have no position error bound: they have no slope.")

    @cached_property
    def _slopes(self) -> np.ndarray:
        """(records, D, coefficients), by least squares over the nearest records."""
        near = self.model.nearest_record(self.places, min(1 + _SLOPE_NEIGHBOURS, len(self.places)))
        slopes = np.empty((*self.places.shape, self._channels.shape[1]), complex)
        for rows in chunks(len(near), near.shape[1] * self._channels.shape[1]):
            own, others = self._channels[rows, None], self._channels[near[rows]]
            if not self.model.neighbours.coherent:
                others = others * unit_modulus(np.vecdot(others, own))[..., None]
            offsets = self.places[near[rows]] - self.places[rows, None]
            slopes[rows] = np.linalg.pinv(offsets, rcond=1e-2) @ (others - own)
        return slopes


class _HeavyTailed(Likelihood):
    """Student's density in place of a Gaussian one: real channels have outliers."""

    def __init__(self, gaussian: Likelihood, freedom: float) -> None:
        self._gaussian, self._freedom, self.entries = gaussian, freedom, gaussian.entries

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        log_density, misfit = self._gaussian.fit(positions, episodes)
        total = self._freedom + TAIL_FREEDOM
        scale = gammaln(total) - gammaln(TAIL_FREEDOM) - self._freedom * np.log(TAIL_FREEDOM)
        return Fit(log_density + misfit + scale - total * np.log1p(misfit / TAIL_FREEDOM), misfit)


class RecordedBelief(Belief):
    """Weighs the training records themselves, since the channel is known nowhere else."""

    law: RecordedLaw

    @property
    def best_batch_size(self) -> None:
        return None

    @property
    def work(self) -> float:
        scenario = self.law.scenario
        return 4 * len(self.law.places) * scenario.pilots * scenario.probe_layout.coefficients

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        parts = [self._records(fit, count, shifts[rows]) for rows, fit in self._fits()]
        return self.law.places[np.concatenate(parts)]

    def sample_exactly(self, count: int, shifts: np.ndarray) -> np.ndarray:
        return self.sample(count, shifts)

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        return (self._posterior(fit) for _, fit in self._fits())

    def _fits(self) -> Iterator[tuple[slice, Fit]]:
        places = self.law.places
        for rows in chunks(len(self.heard), max(len(places), _POINTS), 2**16):
            heard = self.heard[rows]
            everywhere = np.broadcast_to(places, (len(heard), *places.shape))
            yield rows, self.law.likelihood(heard)(everywhere)

    def _records(self, fit: Fit, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` records (batch, count) of each episode, in proportion to their probability."""
        totals = softmax(fit.log_density, axis=1).cumsum(axis=1)[:, :-1]
        return np.array(list(map(np.searchsorted, totals, spread_evenly(count, shifts)[0])))

    def _posterior(self, fit: Fit) -> Posterior:
        (count, _), dimensions = fit.misfit.shape, self.law.places.shape[1]
        records = self._records(fit, _POINTS // 2, np.full((count, 1 + dimensions), 0.5))
        centres, width_m = self.law.places[records], KERNEL_GAPS * self.law.gap_m
        offsets = width_m * ndtri(even_points(_POINTS // 2, dimensions))
        volume = np.log(_POINTS // 2 * (2 * np.pi * width_m**2) ** (dimensions / 2))

        def log_density(positions: np.ndarray) -> np.ndarray:
            pairs = zip(positions / width_m, centres / width_m, strict=True)
            squares = (((own[:, None] - others) ** 2).sum(axis=-1) for own, others in pairs)
            return np.array([logsumexp(-each / 2, axis=1) for each in squares]) - volume

        points = np.hstack([centres + offsets, centres - offsets]).reshape(-1, dimensions)
        misfits = np.tile(np.take_along_axis(fit.misfit, records, axis=1), 2).ravel()
        probabilities, counts = np.full(len(points), 1 / _POINTS), np.full(count, _POINTS)
        return Posterior(points, np.zeros_like(points), probabilities, misfits, counts, log_density)
