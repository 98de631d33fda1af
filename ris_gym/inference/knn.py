"""`knn`: weighted nearest neighbours among fingerprints of the training part."""

from functools import lru_cache

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.core.threads import in_threads
from ris_gym.inference import belief
from ris_gym.inference.neighbours import find_neighbours
from ris_gym.inference.point import Estimator
from ris_gym.physics.family import channel_model
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import with_noise
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream

NEIGHBOURS = 64


class Fingerprints:
    """A channel at each surveyed position, from which the pilots of any probes follow.

    Distances between pilots are whitened by the noise plus the differences between neighbouring
    fingerprints, so whatever changes from one spot to the next counts for little. The common
    phase is fitted unless it carries over between neighbours.
    """

    def __init__(self, scenario: Scenario) -> None:
        stream = EpisodeStream(scenario, "train", derive_key("survey"))
        self._scenario, self._positions = scenario, stream.model.survey_positions()
        channels = stream.model.fingerprints(
            stream.draw(0, len(self._positions), self._positions).channel
        )
        self._neighbours = find_neighbours(self._positions, channels)
        self._channels = channels.reshape(len(channels), -1).T

    def match(self, measurements: Measurements) -> np.ndarray:
        """The weighted mean (batch, D) of the positions whose fingerprints match best."""
        each = measurements.pilots.shape[1] * max(self._channels.shape)
        parts = chunks(len(measurements), each, 2**17)
        return np.concatenate(list(in_threads(lambda rows: self._match(measurements[rows]), parts)))

    def _match(self, measurements: Measurements) -> np.ndarray:
        distances = self._squared_distances(measurements)
        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        distances, places = np.take_along_axis(distances, nearest, 1), self._positions[nearest]
        pilots, least = measurements.pilots.shape[1], distances.min(axis=1, keepdims=True)
        # The likelihood of Gaussian differences whose size is unknown.
        exponent = self._scenario.receiver.freedom(pilots)
        weights = ((least + 1) / (distances + 1)) ** exponent
        weights /= weights.sum(axis=1, keepdims=True)
        return np.vecmat(weights, places)

    def _squared_distances(self, measurements: Measurements) -> np.ndarray:
        """(batch, fingerprints)."""
        pairs, heard = self._neighbours, measurements.pilots
        ris = reflection(self._scenario, measurements.ris).reshape(*heard.shape, -1)
        ris = np.concatenate([np.ones((*heard.shape, 1)), ris], axis=-1)
        probes = (measurements.bs[..., None] * ris[..., None, :]).reshape(heard.size, -1)
        expected = (probes @ self._channels).reshape(*heard.shape, -1)
        powers = not self._scenario.receiver.is_complex
        if powers:
            expected, heard = np.abs(expected), np.sqrt(heard.real)
            pairs = pairs._replace(turn=np.ones(1))
        differences = pairs.differences(expected)
        scatter = differences @ differences.conj().mT / differences.shape[-1]
        whiten = np.linalg.inv(np.linalg.cholesky(with_noise(scatter)))
        expected, heard = whiten @ expected, np.matvec(whiten, heard)
        overlap = (heard.conj()[:, None] @ expected)[:, 0]
        overlap = overlap.real if pairs.coherent or powers else np.abs(overlap)
        energies = np.vecdot(heard, heard).real[:, None] + (
            expected.real**2 + expected.imag**2
        ).sum(axis=1)
        return np.maximum(energies - 2 * overlap, 0)


@lru_cache(maxsize=2)
def fingerprints_of(scenario: Scenario) -> Fingerprints:
    """The scenario's fingerprints, made once."""
    return Fingerprints(scenario)


def nearest_neighbours(measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
    """The `"knn"` estimator."""
    return fingerprints_of(measurements.scenario).match(measurements)


def prepare(scenario: Scenario) -> Estimator:
    if not channel_model(scenario).has_linear_fingerprints:
        return belief.prepare(scenario)  # which is then a weighted mean of fingerprints' places
    fingerprints_of(scenario)
    return nearest_neighbours
