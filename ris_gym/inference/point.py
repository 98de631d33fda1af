"""Estimators that answer with the best point of a search, and the episodes that have none."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.physics.measurements import MODULUS_TOLERANCE, Measurements
from ris_gym.physics.scenario import Scenario

Estimator = Callable[[Measurements, EpisodeRandom], np.ndarray]
"""From the measurements of a batch, and random numbers of its own, to positions (batch, D)."""


class PointEstimator(ABC):
    """Searches the episodes whose pilots can fix a position, and gives the rest the centre."""

    @abstractmethod
    def prepare(self, scenario: Scenario) -> None:
        """Do the one-off set-up, or raise `UnsupportedTask`."""

    @abstractmethod
    def fewest_probes(self, scenario: Scenario) -> int:
        """How many independent probes fix a position."""

    @abstractmethod
    def search_episodes(
        self, measurements: Measurements, episodes: np.ndarray, rng: EpisodeRandom
    ) -> np.ndarray:
        """The positions (m, D) in these `episodes` (m,) of the batch."""

    def __call__(self, measurements: Measurements, rng: EpisodeRandom) -> np.ndarray:
        scenario, pilots = measurements.scenario, measurements.pilots
        needed = self.fewest_probes(scenario)
        finite = np.isfinite(pilots).reshape(len(pilots), -1).all(axis=1)
        usable = finite & (count_probes(measurements, needed) >= needed)
        positions = np.tile(scenario.area.moments()[0], (len(pilots), 1))
        if usable.any():
            positions[usable] = self.search_episodes(measurements, np.flatnonzero(usable), rng)
        return positions


def fewest_probes(estimator: object, scenario: Scenario) -> int:
    """An estimator that averages over positions needs only one."""
    return estimator.fewest_probes(scenario) if isinstance(estimator, PointEstimator) else 1


def count_probes(measurements: Measurements, enough: int) -> np.ndarray:
    """How many linearly independent probes each episode has, (batch,), counted up to `enough`.

    A repeated or negated codeword says nothing new of the position, and a zero pilot has no phase.
    """
    counts = _rank(measurements, slice(None), slice(enough))
    if measurements.pilots.shape[1] > enough:
        for episode in np.flatnonzero(counts < enough):
            counts[episode] = _rank(measurements, slice(episode, episode + 1), slice(None))[0]
    return np.minimum(counts, enough)


def check_locatable(measurements: Measurements, fewest_probes: int) -> None:
    """Refuse the first episode whose pilots cannot fix a position, and say why."""
    pilots = measurements.pilots
    if pilots.size == 0:
        raise InputError(f"Expected at least one episode and one pilot, got shape {pilots.shape}.")
    for episode in np.flatnonzero(~pilots.reshape(len(pilots), -1).any(axis=1)):
        raise InputError(f"The pilots of episode {episode} are all zero, which fixes no position.")
    counts = count_probes(measurements, fewest_probes)
    for episode in np.flatnonzero(counts < fewest_probes):
        raise InputError(
            f"Too few pilots to fix a position: this estimator needs {fewest_probes} that are not "
            f"zero and have distinct (linearly independent) probes, and episode {episode} has "
            f"{counts[episode]}."
        )


def _rank(measurements: Measurements, episodes: slice, steps: slice) -> np.ndarray:
    """The rank of the probes w ⊗ θ, beside w itself if there is a direct link."""
    ris, bs = measurements.ris[episodes, steps], measurements.bs[episodes, steps]
    scenario, heard = measurements.scenario, measurements.pilots[episodes, steps] != 0
    heard = heard.any(axis=2) if scenario.pilot_shape else heard
    size = scenario.surface_count * scenario.elements
    ris, bs = ris.reshape(*heard.shape, size).astype(complex), bs * heard[..., None]
    gram = (ris @ ris.conj().mT + scenario.direct_link) * (bs @ bs.conj().mT)
    floor = MODULUS_TOLERANCE**2 * size * scenario.antennas * heard.shape[1]
    return (np.linalg.eigvalsh(gram) > floor).sum(axis=1)
