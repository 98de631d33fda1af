"""Rival peaks of a local likelihood, which is accurate only near one position.

Over many powers, both the scan and such a likelihood can pass over the user's true peak. The exact
posterior of a few of the pilots does not, so it tells where else to look.
"""

import numpy as np
import scipy

from ris_gym.inference.cells import Cells
from ris_gym.inference.peaks import find_peaks
from ris_gym.physics.area import Area
from ris_gym.physics.law import Likelihood
from ris_gym.physics.receiver import Fit

FEW_PILOTS, SAMPLES = 12, 32
"""So few pilots that no law's likelihood is local, and how many samples their posterior gives."""
_RIVALS, _STARTS = 2, 4
_REACH = 0.2
"""How far a local likelihood holds, as a share of a blind guess's error."""


def with_rivals(
    likelihood: Likelihood, best: np.ndarray, samples: np.ndarray, cells: Cells, area: Area
) -> np.ndarray:
    """`best` (batch, D) and a few more peaks, (batch, n, D).

    Each is climbed to from those of `samples` (batch, S, D) that are far from the peaks so far.
    """
    episodes, found = np.arange(len(best)), [best]
    apart = np.linalg.norm(samples - best[:, None], axis=-1)
    for _ in range(_RIVALS):
        seed = samples[episodes, apart.argmax(axis=1)]
        from_seed = np.linalg.norm(samples - seed[:, None], axis=-1)
        starts = samples[episodes[:, None], from_seed.argsort(axis=1)[:, :_STARTS]]
        peaks = find_peaks(likelihood.roughly_near(seed), episodes, starts, cells, area)
        found.append(area.nearest(peaks.positions[episodes, peaks.log_densities.argmax(axis=1)]))
        from_peak = np.linalg.norm(samples - found[-1][:, None], axis=-1)
        apart = np.minimum.reduce([apart, from_seed, from_peak])
    return np.stack(found, axis=1)


class Blend(Likelihood):
    """A mixture of the likelihoods near several `centres` (batch, n, D). Near ones count most."""

    def __init__(self, likelihood: Likelihood, centres: np.ndarray, area: Area) -> None:
        self._parts = [likelihood.near(x) for x in centres.swapaxes(0, 1)]
        self._centres, self._reach_m = centres, _REACH * area.guess_rmse_m
        self.entries = likelihood.entries

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        log_densities, misfits = np.stack([x.fit(positions, episodes) for x in self._parts], -1)
        offsets = (positions[:, :, None] - self._centres[episodes, None]) / self._reach_m
        terms = log_densities + scipy.special.log_softmax(-np.vecdot(offsets, offsets) / 2, axis=-1)
        total = scipy.special.logsumexp(terms, axis=-1)
        return Fit(total, np.vecdot(np.exp(terms - total[..., None]), misfits))
