"""The conditional Bayesian Cramér–Rao bound after one more pilot, on NumPy or torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, power_of
from ris_gym.physics.law import PilotLaw
from ris_gym.physics.measurements import Measurements


class Information(NamedTuple):
    """What the next pilot would tell of the position, at S samples of each posterior.

    Positions are in units of the posterior's own spread, where the prior information is 1. That
    keeps single precision enough for a belief that is metres long and millimetres wide.
    """

    forecast: Any
    """The law's forecast, with slopes."""
    spread: Array
    """A square root R of the posterior's covariance R Rᵀ, (batch, D, D)."""
    uses_phase: bool

    @classmethod
    def at(cls, law: PilotLaw, heard: Measurements, positions: np.ndarray) -> "Information":
        offsets = positions - positions.mean(axis=1, keepdims=True)
        covariance = offsets.mT @ offsets / positions.shape[1]
        spread = np.linalg.cholesky(covariance + 1e-12 * np.eye(positions.shape[-1]))
        real = np.finfo(law.model.precision).dtype
        uses_phase = law.receiver.uses_phase(heard.pilots.shape[1])
        return cls(law.forecast(heard, positions, slopes=True), spread.astype(real), uses_phase)

    def slopes(self, slots: Sequence[Array]) -> Array:
        """Rows (batch, C, D, n, S) whose Gram matrix is the next pilot's Fisher matrix.

        For a pilot of mean m and variance v, J_ij = 2 Re(∂_i mᴴ ∂_j m) / v + ∂_i v ∂_j v / v².
        Where the pilot's phase means nothing, only the part of ∂m along m counts.
        """
        mean, scatter = self.forecast(slots)
        xp, (value, slopes) = array_namespace(mean), self._apart(mean)
        bends = []
        if scatter.shape[-1] > 1:
            scatter, of_scatter = self._apart(scatter[:, :, None])
            bends = [of_scatter / (1 + scatter.clip(0))]
        else:
            scatter = scatter[:, :, None, None]
        variance = 1 + scatter.clip(0)
        parts = [slopes.real, slopes.imag]
        if not self.uses_phase:
            parts = [(slopes * (value.conj() * (power_of(value) + variance) ** -0.5)).real]
        return xp.concat([part * (2 / variance) ** 0.5 for part in parts] + bends, axis=3)

    def bound(self, slots: Sequence[Array]) -> Array:
        """tr (prior + the mean of the Fisher matrices)⁻¹, (batch, C), in square metres."""
        rows, spread = self.slopes(slots), self.spread[:, None]
        xp, samples = array_namespace(rows), rows.shape[-1]
        rows = spread.mT @ rows.reshape(*rows.shape[:3], -1)
        identity = xp.eye(rows.shape[2], dtype=rows.dtype)
        fisher = identity + rows @ rows.mT * (1 + 1e-6 * identity) / samples
        return (xp.linalg.inv(fisher) * (spread.mT @ spread)).sum((-1, -2))

    def pattern(self, slots: Sequence[Array]) -> Array:
        """How the next pilot's mean varies over the samples, (batch, C, R · S)."""
        mean = self._apart(self.forecast(slots)[0])[0]
        return (mean - mean.mean(-1)[..., None]).reshape(*mean.shape[:2], -1)

    def _apart(self, values: Array) -> tuple[Array, Array]:
        """A forecast's values (batch, C, 1, R, S), and its slopes (batch, C, D, R, S)."""
        parts = values.reshape(*values.shape[:3], 1 + self.spread.shape[-1], -1).swapaxes(2, 3)
        return parts[:, :, :1], parts[:, :, 1:]
