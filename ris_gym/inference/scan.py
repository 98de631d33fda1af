"""Scans: a quick, rough score for every cell of the area, kept up to date pilot by pilot."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from ris_gym.core.arrays import chunks, power_of
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.cells import Cells
from ris_gym.physics.law import GaussianLaw, PilotLaw
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import with_noise

MAX_TABLE_ENTRIES = 2**27
"""Cells × channel coefficients, which is one gigabyte."""
_RIVALS, _RIVALS_WITHIN = 48, 8.0
"""Scores are scaled down until this many cells are within this much of the best."""


class Scan(ABC):
    """Scores the cells for a few episodes. A score is about a log-likelihood, up to a constant."""

    def __init__(self, law: PilotLaw, cells: Cells) -> None:
        self.law, self.cells = law, cells

    @abstractmethod
    def scores(self, heard: Measurements) -> np.ndarray:
        """Float32 (batch, cells). Each call brings the pilots of the last one, and maybe more."""

    def log_weights(self, heard: Measurements) -> np.ndarray:
        """The scores as a rough posterior over the cells, whose largest entry is about 0.

        A user is never at a cell's very centre, and at high power that small offset costs more
        than all the noise. So scores that would leave only a few cells alive are scaled down.
        """
        scores = self.scores(heard) + self.cells.log_prior
        scores -= scores.max(axis=1, keepdims=True)
        rank = min(_RIVALS, len(self.cells) // 4)
        gap = -np.partition(scores, -rank, axis=1)[:, -rank, None]
        scores *= _RIVALS_WITHIN / np.maximum(gap, _RIVALS_WITHIN)
        return scores


class PlainScan(Scan):
    """The law's own likelihood at every centre. It serves any law, and is slow."""

    def scores(self, heard: Measurements) -> np.ndarray:
        centres = np.broadcast_to(self.cells.centres, (len(heard), *self.cells.centres.shape))
        exact = self.law.likelihood(heard)(centres).log_density
        return (exact - exact.max(axis=1, keepdims=True)).astype(np.float32)


class GaussianScan(Scan):
    """For a `GaussianLaw`: two running sums a cell, so that a pilot costs one matrix product.

    The fading is whitened as for a typical position. Whitening a pilot takes only the pilots
    before it, so the sums never have to be made again.
    """

    law: GaussianLaw

    def __init__(self, law: GaussianLaw, cells: Cells) -> None:
        super().__init__(law, cells)
        self._table, self._seen = _response_table(law, cells), 0

    def scores(self, heard: Measurements) -> np.ndarray:
        receiver, (count, pilots) = self.law.receiver, heard.pilots.shape
        if self._seen == 0:
            self._overlap = np.zeros((count, len(self.cells)), np.complex64)
            self._energy = np.zeros((count, len(self.cells)), np.float32)
        whiten, weights = self._whitener(heard), self.law.probe_weights(heard.ris, heard.bs)
        white = np.matvec(whiten, receiver.amplitudes(heard.pilots)).astype(np.complex64)
        if receiver.is_complex:
            weights = whiten @ weights
        for t in range(self._seen, pilots):
            signal = receiver.comparable(weights[:, t].astype(np.complex64) @ self._table)
            if not receiver.is_complex:
                signal *= whiten[:, t, t, None].astype(np.float32)
            self._energy += power_of(signal)
            self._overlap += signal * white[:, t, None].conj()
        self._seen = pilots
        return receiver.score(self._overlap, self._energy)

    def _whitener(self, heard: Measurements) -> np.ndarray:
        """Lower triangular (batch, t, t). For powers it is diagonal: moduli cannot be mixed."""
        law, (count, pilots) = self.law, heard.pilots.shape
        typical = np.broadcast_to(
            law.scenario.area.spread(8), (count, 8, len(law.scenario.area.low))
        )
        scatter = law.moments(law.prepare(heard.ris, heard.bs), typical)[1] if pilots else None
        if scatter is None:
            return np.broadcast_to(np.eye(pilots), (count, pilots, pilots))
        covariance = with_noise(scatter.mean(axis=1))
        if not law.receiver.is_complex:
            covariance = covariance.real * np.eye(pilots)
        return np.linalg.inv(np.linalg.cholesky(covariance))


@lru_cache(maxsize=2)
def _response_table(law: GaussianLaw, cells: Cells) -> np.ndarray:
    """The mean channel coefficients at every centre, complex64 (X, cells)."""
    size = law.response(cells.centres[:1])[0].shape[-1]
    if size * len(cells) > MAX_TABLE_ENTRIES:
        raise UnsupportedTask(
            f"The site {law.scenario.name!r} is too large to search: it needs {len(cells):,} cells "
            f"of {size:,} coefficients, and the limit on their product is {MAX_TABLE_ENTRIES:,}. "
            "Use a smaller area or smaller surfaces."
        )
    table = np.empty((size, len(cells)), np.complex64)
    for part in chunks(len(cells), size):
        table[:, part] = law.response(cells.centres[part])[0].T
    return table
