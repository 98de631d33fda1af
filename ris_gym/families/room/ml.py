"""`ml`: the room's maximum-likelihood position, by a search of the whole area."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ris_gym.core.randomness import EpisodeRandom
from ris_gym.core.threads import in_threads
from ris_gym.families.room.ml_refine import refine
from ris_gym.families.room.ml_scan import Scanner
from ris_gym.families.room.signals import probes_of, searchable_model
from ris_gym.inference.point import PointEstimator
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

QUICK_CELLS, USUAL_CELLS, THOROUGH_CELLS, MOST_CELLS = 8, 48, 512, 16_384
"""How many cells each round refines."""
CLEAN_SNR = 1e3
"""Above this power per pilot, hardly any wrong position fits as well as the noise allows."""
_CHUNK_EPISODES, _CHUNK_STARTS = 256, 2**17


class MaximumLikelihood(PointEstimator):
    """Maximises |Σ_t conj(s_t(p)) y_t|² / Σ_t |s_t(p)|², the likelihood with an unknown gain.

    A round scans the area and refines the best cells. Where the pilots are clean, a misfit as small
    as the noise shows that the search is over: so a quick round is tried first, and thorough ones
    last. All other episodes get the usual round alone. Measured powers are fitted as moduli.
    """

    def prepare(self, scenario: Scenario) -> None:
        _scanner(scenario)

    def fewest_probes(self, scenario: Scenario) -> int:
        # Two complex pilots, or four powers, are met exactly by many positions and gains.
        return 3 if scenario.receiver.is_complex else 5

    def search_episodes(
        self, measurements: Measurements, episodes: np.ndarray, rng: EpisodeRandom
    ) -> np.ndarray:
        parts = np.array_split(episodes, -(-len(episodes) // _CHUNK_EPISODES))
        found = in_threads(lambda part: best_positions(measurements[part]), parts)
        return np.concatenate(list(found))


@lru_cache(maxsize=2)
def _scanner(scenario: Scenario) -> Scanner:
    return Scanner(searchable_model(scenario, "ml"))


def best_positions(measurements: Measurements) -> np.ndarray:
    """The search itself, (batch, 2)."""
    model = searchable_model(measurements.scenario, "ml")
    scenario, scanner = model.scenario, _scanner(model.scenario)
    probes, pilots = probes_of(model, measurements), measurements.pilots.astype(complex)
    if powers := not scenario.receiver.is_complex:
        pilots = np.sqrt(pilots)
    positions, misfits = np.zeros((len(pilots), 2)), np.full(len(pilots), np.inf)
    noise_misfit = 2 * pilots.shape[1] + 20

    def search(chosen: np.ndarray, scan: Callable[..., np.ndarray], cells: int) -> None:
        waiting = np.flatnonzero(chosen & ~(clean & (misfits < noise_misfit)))
        chunk = max(1, _CHUNK_STARTS // cells)
        for start in range(0, len(waiting), chunk):
            rows = waiting[start : start + chunk]
            played = [probes[row] for row in rows]
            found, misfit = refine(
                scenario, played, pilots[rows], scan(played, pilots[rows], cells)
            )
            better = misfit < misfits[rows]
            positions[rows[better]], misfits[rows[better]] = found[better], misfit[better]

    ideal = scenario.scattered_share == scenario.failed_fraction == 0
    clean = ideal & (np.mean(np.abs(pilots) ** 2, axis=1) > CLEAN_SNR)
    scheduled = np.array([scanner.is_scheduled(each) for each in probes])
    search(clean & scheduled, scanner.exact, QUICK_CELLS)
    search(clean & ~scheduled & (not powers), scanner.rough, QUICK_CELLS)
    search(np.ones_like(clean), scanner.exact, USUAL_CELLS)
    search(clean, scanner.exact, THOROUGH_CELLS)
    # The fewer the pilots, the more wrong cells outscore the right one.
    cells = min(MOST_CELLS, 12 * len(scanner.cells) // pilots.shape[1] ** 2)
    if cells > THOROUGH_CELLS:
        search(clean, scanner.exact, cells)
    return positions
