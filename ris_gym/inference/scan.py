"""Scans: a quick, rough score for every cell of the area, kept up to date pilot by pilot."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from ris_gym.core.arrays import chunks, distinct_rows, inverse_root
from ris_gym.core.compiling import kernel
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.cells import Cells
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.law import PilotLaw
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import with_noise

MAX_TABLE_ENTRIES = 2**27
"""Cells × channel coefficients, which is one gigabyte."""
_CELLS_AT_ONCE = 1024
"""So few that their pilots stay in the processor's cache."""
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
        scores = self.scores(heard)
        scores += self.cells.log_prior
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
            self._sums = np.zeros((count, 3, len(self.cells)), np.float32)
        whiten, weights = self._whitener(heard), self.law.probe_weights(heard.ris, heard.bs)
        rows = whiten[:, self._seen :]  # those of the new pilots
        white = np.matvec(rows, receiver.amplitudes(heard.pilots)).astype(np.complex64)
        scales = np.linalg.diagonal(whiten).real.astype(np.float32)
        weights = rows @ weights if receiver.is_complex else weights[:, self._seen :]
        weights = distinct_rows(weights.astype(np.complex64))  # one schedule needs one product
        fresh = weights.reshape(-1, weights.shape[-1])
        scores = np.empty((count, len(self.cells)), np.float32)
        for part, table in self._table:
            signal = receiver.comparable(fresh @ table).reshape(len(weights), -1, table.shape[1])
            if not receiver.is_complex:
                signal = (signal * scales[:, self._seen :, None]).astype(np.complex64)
            _add_pilots(signal.view(np.float32), white, self._sums, part.start)
            scores[:, part] = receiver.score(*self._sums[:, :, part].swapaxes(0, 1))
        self._seen = pilots
        return scores

    def _whitener(self, heard: Measurements) -> np.ndarray:
        """Lower triangular (batch, t, t). For powers it is diagonal: moduli cannot be mixed."""
        law, (count, pilots) = self.law, heard.pilots.shape
        typical = np.broadcast_to(
            law.scenario.area.spread(8), (count, 8, len(law.scenario.area.low))
        )
        scatter = law.moments_at(heard, typical)[1] if pilots else None
        if scatter is None:
            return np.broadcast_to(np.eye(pilots), (count, pilots, pilots))
        covariance = with_noise(scatter.mean(axis=1))
        if not law.receiver.is_complex:
            covariance = covariance.real * np.eye(pilots)
        return inverse_root(covariance)


@kernel(fastmath=True)
def _add_pilots(signal: np.ndarray, heard: np.ndarray, sums: np.ndarray, first: int) -> None:
    """Add conj(s) y, in its two parts, and |s|² to `sums` (batch, 3, cells), from cell `first` on.

    `signal` (batch or 1, t, 2 n) has each s as a real and an imaginary part, and `heard` is y.
    """
    for episode in range(len(sums)):
        own = sums[episode]
        along, across, energy = own[0, first:], own[1, first:], own[2, first:]
        for t in range(signal.shape[1]):
            pilot, parts = heard[episode, t], signal[episode % len(signal), t]
            for cell in range(len(parts) // 2):
                real, imag = parts[2 * cell], parts[2 * cell + 1]
                along[cell] += real * pilot.real + imag * pilot.imag
                across[cell] += real * pilot.imag - imag * pilot.real
                energy[cell] += real * real + imag * imag


@lru_cache(maxsize=2)
def _response_table(law: GaussianLaw, cells: Cells) -> list[tuple[slice, np.ndarray]]:
    """Runs of cells, each with the mean channel coefficients at its centres, complex64 (X, n)."""
    size = law.response(cells.centres[:1])[0].shape[-1]
    if size * len(cells) > MAX_TABLE_ENTRIES:
        raise UnsupportedTask(
            f"The site {law.scenario.name!r} is too large to search: it needs {len(cells):,} cells "
            f"of {size:,} coefficients, and the limit on their product is {MAX_TABLE_ENTRIES:,}. "
            "Use a smaller area or smaller surfaces."
        )
    return [
        (part, np.ascontiguousarray(law.response(cells.centres[part])[0].T, np.complex64))
        for part in chunks(len(cells), size, most=_CELLS_AT_ONCE)
    ]
