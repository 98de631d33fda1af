"""`knn`: weighted nearest neighbours among fingerprints of the training part."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.estimators import Estimator
from ris_gym.families.far_field.moments import RELATIVE_FLOOR
from ris_gym.inference.neighbours import find_neighbours, fingerprints
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream

NEIGHBOURS = 64
_CHUNK_ENTRIES = 2**17


class Match(NamedTuple):
    """For each episode, how its pilots compare with the fingerprints."""

    positions: np.ndarray
    spread_m: np.ndarray
    """The weighted neighbours' RMS distance from their mean, with the survey's spacing added."""
    misfit: np.ndarray
    """The nearest fingerprint's squared distance, over what the survey leads one to expect."""


class Survey:
    """A channel at each surveyed position, from which the pilots of any probes follow.

    Distances between pilots are whitened by the noise plus the differences between neighbouring
    fingerprints, so whatever changes from one spot to the next counts for little. The common
    phase is fitted unless it carries over between neighbours.
    """

    def __init__(self, scenario: Scenario) -> None:
        stream = EpisodeStream(scenario, "train", derive_key("survey"))
        self._scenario, self._positions = scenario, stream.model.survey_positions()
        channel = stream.draw(0, len(self._positions), self._positions).channel
        channels = fingerprints(channel.direct, channel.cascade)
        self._neighbours = pairs = find_neighbours(self._positions, channels)
        self._channels = channels.reshape(len(channels), -1).T
        gaps = self._positions[pairs.first] - self._positions[pairs.second]
        self._gap_squared = np.mean(np.sum(gaps**2, axis=1))

    def match(self, measurements: Measurements) -> Match:
        each = measurements.pilots.shape[1] * max(self._channels.shape)
        chunk = max(1, _CHUNK_ENTRIES // each)
        parts = [
            self._match(measurements[i : i + chunk]) for i in range(0, len(measurements), chunk)
        ]
        return Match(*map(np.concatenate, zip(*parts, strict=True)))

    def _match(self, measurements: Measurements) -> Match:
        distances = self._squared_distances(measurements)
        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        distances, places = np.take_along_axis(distances, nearest, 1), self._positions[nearest]
        pilots, least = measurements.pilots.shape[1], distances.min(axis=1, keepdims=True)
        # The likelihood of Gaussian differences whose size is unknown.
        exponent = pilots / 2 if self._scenario.measurement == "power" else pilots
        weights = ((least + 1) / (distances + 1)) ** exponent
        weights /= weights.sum(axis=1, keepdims=True)
        mean = np.vecmat(weights, places)
        variance = np.vecdot(weights, np.sum((places - mean[:, None]) ** 2, axis=-1))
        return Match(mean, np.sqrt(variance + self._gap_squared), least[:, 0] / pilots)

    def _squared_distances(self, measurements: Measurements) -> np.ndarray:
        """(batch, fingerprints)."""
        pairs, heard = self._neighbours, measurements.pilots
        ris = reflection(self._scenario, measurements.ris).reshape(*heard.shape, -1)
        ris = np.concatenate([np.ones((*heard.shape, 1)), ris], axis=-1)
        probes = (measurements.bs[..., None] * ris[..., None, :]).reshape(heard.size, -1)
        expected = (probes @ self._channels).reshape(*heard.shape, -1)
        powers = self._scenario.measurement == "power"
        if powers:
            expected, heard = np.abs(expected), np.sqrt(heard.real)
            pairs = pairs._replace(turn=np.ones(1))
        differences = pairs.differences(expected)
        identity = np.eye(heard.shape[1])
        covariance = identity + differences @ differences.conj().mT / differences.shape[-1]
        whiten = np.linalg.inv(np.linalg.cholesky(covariance * (1 + RELATIVE_FLOOR * identity)))
        expected, heard = whiten @ expected, np.matvec(whiten, heard)
        overlap = (heard.conj()[:, None] @ expected)[:, 0]
        overlap = overlap.real if pairs.coherent or powers else np.abs(overlap)
        energies = np.vecdot(heard, heard).real[:, None] + (
            expected.real**2 + expected.imag**2
        ).sum(axis=1)
        return np.maximum(energies - 2 * overlap, 0)


@lru_cache(maxsize=2)
def survey_of(scenario: Scenario) -> Survey:
    """The scenario's survey, made once."""
    return Survey(scenario)


def nearest_neighbours(measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
    """The `"knn"` estimator."""
    return survey_of(measurements.scenario).match(measurements).positions


def prepare(scenario: Scenario) -> Estimator:
    survey_of(scenario)
    return nearest_neighbours
