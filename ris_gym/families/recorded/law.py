"""The law of pilots on recorded channels with one tone.

A user has the channel that the nearest training records predict, plus a random part that is
distributed like the errors of such predictions nearby. Whatever changes from one spot to the next
then counts for little.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import gammaln, ndtri, softmax

from ris_gym.core.arrays import Array, constant, even_points, joined, power_of
from ris_gym.families.recorded.channel import RecordedModel
from ris_gym.families.recorded.smoothing import smooth
from ris_gym.families.recorded.wideband import WidebandLaw
from ris_gym.families.surveys.belief import SurveyLaw
from ris_gym.physics.gaussian_law import (
    MOST_EXACT_PILOTS,
    GaussianLaw,
    cascade_weights,
    coefficients,
)
from ris_gym.physics.law import Likelihood
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, Receiver
from ris_gym.physics.rounding import rounding_noise

TAIL_FREEDOM = 4.0
"""The size of the random part is itself unsure, as if it had been measured on this many pilots."""
NEARBY_ERRORS, FAR_SHARE = 8, 0.15
"""A region's random part follows about this many of the nearest errors, and for this share all."""
INDEPENDENT_SHARE = 0.1
"""A few hundred errors miss some directions, so each coefficient also errs by itself."""
CANDIDATE_GAPS = 0.75
"""Users are expected around the records, with a deviation of this share of the typical gap."""
KERNEL_GAPS = 0.5
"""In the same units, how far the posterior spreads around each candidate."""
_REGIONS, _CANDIDATES = 64, 1024


class RecordedLaw(GaussianLaw, SurveyLaw):
    """The coefficients are the channel's own, and then one for each error of prediction."""

    misfit_slack = 3.0
    model: RecordedModel

    def __init__(self, model: RecordedModel, receiver: Receiver) -> None:
        pairs, self.places = model.neighbours, model.survey_positions()
        super().__init__(model, receiver if pairs.coherent else receiver.unreferenced())
        scenario, records = self.scenario, model.training_channels
        channels = coefficients(records[..., 0], records[..., 1:])
        working = np.full(channels.shape[1], 1 - scenario.failed_fraction)
        working[: scenario.antennas] = 1
        self._smoothed = smooth(self.places, channels * working, pairs.coherent)
        self._regions = KDTree(scenario.area.spread(_REGIONS))
        self._shares = _error_shares(self._regions.data, self._smoothed.error_places)
        self._independent = working * (1 - working) * power_of(channels).mean(axis=0)
        self._independent += INDEPENDENT_SHARE * power_of(self._smoothed.errors).mean(axis=0)
        gaps = self.places[pairs.first] - self.places[pairs.second]
        self.gap_m = np.sqrt(np.mean(np.vecdot(gaps, gaps)))
        """The RMS distance from a record to the nearest other one."""
        candidates = np.repeat(self.places, max(1, _CANDIDATES // len(self.places)), axis=0)
        if len(candidates) > len(self.places):
            shifts = ndtri(even_points(*candidates.shape).clip(0.01, 0.99))
            candidates = scenario.area.nearest(candidates + CANDIDATE_GAPS * self.gap_m * shifts)
        self.candidates = candidates[self._region_of(candidates).argsort(kind="stable")]
        """The positions that the belief weighs, region by region."""
        self.kernel_m = KERNEL_GAPS * self.gap_m
        self.work = 4 * len(candidates) * scenario.pilots * scenario.probe_layout.coefficients
        self._used, firsts = np.unique(self._region_of(self.candidates), return_index=True)
        self._of_candidates = np.split(self._predicted(self.candidates), firsts[1:])

    def weights(self, surfaces: Sequence[Array], bs: Array) -> Array:
        own = cascade_weights(surfaces, bs)
        return joined([own, own @ constant(self._smoothed.errors.T, own)])

    def response(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = joined([self._predicted(positions), np.zeros(self._shares.shape[1])])
        return mean, joined([self._independent, self._shares[self._region_of(positions)]])

    def prepare(self, ris: np.ndarray, bs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The channel's own weights (batch, T, X), and each region's scatter (batch, G, T, T)."""
        own, errors = np.split(self.probe_weights(ris, bs), [len(self._independent)], axis=-1)
        everywhere = (own * self._independent) @ own.conj().mT
        local = [(errors * shares) @ errors.conj().mT for shares in self._shares]
        return own, everywhere[:, None] + np.stack(local, axis=1)

    def moments(
        self, probes: Sequence[np.ndarray], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        (own, scatter), episodes = probes, np.arange(len(positions))[:, None]
        return self._predicted(positions) @ own.mT, scatter[episodes, self._region_of(positions)]

    def likelihood(self, heard: Measurements) -> Likelihood:
        return _HeavyTailed(super().likelihood(heard), self.receiver.freedom(heard.pilots.shape[1]))

    def fit_candidates(self, heard: Measurements) -> Fit:
        """The likelihood at the `candidates`. It is quick, since a region shares its scatter."""
        if heard.pilots.shape[1] > MOST_EXACT_PILOTS or rounding_noise(heard).any():
            return self._fit_generally(heard)
        own, scatter = self.prepare(heard.ris, heard.bs)
        fits = [
            self.receiver.fit(heard.pilots, channels @ own.mT, scatter[:, region, None])
            for region, channels in zip(self._used, self._of_candidates, strict=True)
        ]
        gaussian = Fit(*np.concatenate(fits, axis=-1))
        return _heavy_tailed(gaussian, self.receiver.freedom(heard.pilots.shape[1]))

    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return SurveyLaw.information(self, ris, bs, positions)

    def moments_at(
        self, heard: Measurements, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Without the scatter of every region, which `prepare` would work out."""
        return GaussianLaw.moments(self, [self.probe_weights(heard.ris, heard.bs)], positions)

    def _fit_generally(self, heard: Measurements) -> Fit:
        """By the general likelihood. Over many pilots it has one scatter for all the candidates:
        first the centre's, and then the best candidate's.
        """
        everywhere = np.broadcast_to(self.candidates, (len(heard), *self.candidates.shape))
        gaussian = GaussianLaw.likelihood(self, heard)
        best = self.candidates[gaussian(everywhere).log_density.argmax(axis=1)]
        fit = gaussian.near(best)(everywhere)
        return _heavy_tailed(fit, self.receiver.freedom(heard.pilots.shape[1]))

    def _predicted(self, positions: np.ndarray) -> np.ndarray:
        """The mean channel (..., X) at `positions` (..., D)."""
        nearest = self.model.nearest_record(positions)
        change = np.vecmat(positions - self.places[nearest], self._smoothed.slopes[nearest])
        return self._smoothed.values[nearest] + change

    def _region_of(self, positions: np.ndarray) -> np.ndarray:
        return self._regions.query(positions)[1]


def _error_shares(centres: np.ndarray, error_places: np.ndarray) -> np.ndarray:
    """How much each error counts in the region around each centre, (regions, errors)."""
    squares = cdist(centres, error_places, "sqeuclidean")
    reach = np.sort(squares, axis=1)[:, :NEARBY_ERRORS][:, -1:]
    return (1 - FAR_SHARE) * softmax(-squares / reach, axis=1) + FAR_SHARE / len(error_places)


def _heavy_tailed(gaussian: Fit, freedom: float) -> Fit:
    """Student's density in place of a Gaussian one: real channels have outliers."""
    (log_density, misfit), total = gaussian, freedom + TAIL_FREEDOM
    scale = gammaln(total) - gammaln(TAIL_FREEDOM) - freedom * np.log(TAIL_FREEDOM)
    return Fit(log_density + misfit + scale - total * np.log1p(misfit / TAIL_FREEDOM), misfit)


class _HeavyTailed(Likelihood):
    def __init__(self, gaussian: Likelihood, freedom: float) -> None:
        self._gaussian, self._freedom, self.entries = gaussian, freedom, gaussian.entries

    def near(self, positions: np.ndarray) -> Likelihood:
        return _HeavyTailed(self._gaussian.near(positions), self._freedom)

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        return _heavy_tailed(self._gaussian.fit(positions, episodes), self._freedom)


def recorded_law(model: RecordedModel, receiver: Receiver) -> SurveyLaw:
    """The law for a recording with one tone, or for one with several."""
    return (RecordedLaw if model.scenario.tones == 1 else WidebandLaw)(model, receiver)
