"""Path loss and steering vectors of the far-field arrays."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ris_gym.core.arrays import Array, constant, phasor
from ris_gym.families.antenna_arrays import BaseStation, Surface
from ris_gym.families.far_field.scenario import PathLoss


def ray(dx: Any, dy: Any, dz: Any, terms: Any) -> tuple[Any, Any, Any]:
    """The amplitude, and the phase steps between columns and between rows, of one ray.

    (dx, dy, dz) leads from the array to the far end, and `terms` is `PlanarArray.terms`. Plain
    arithmetic only, so that floats, NumPy, torch and Numba all run it.
    """
    across_x, across_y, up_x, up_y, up_z, amplitude_at_1m, exponent = terms[3:10]
    distance = (dx * dx + dy * dy + dz * dz) ** 0.5
    return (
        amplitude_at_1m * distance**exponent,
        (across_x * dx + across_y * dy) / distance,
        (up_x * dx + up_y * dy + up_z * dz) / distance,
    )


@dataclass(frozen=True)
class PlanarArray:
    """A surface or the BS line, with the path-loss law of the links that leave it."""

    terms: tuple[float, ...]
    """x, y, z; 2π/λ times the steps between columns (x, y) and rows (x, y, z); the loss law."""
    rows: int
    columns: int

    @classmethod
    def of(cls, array: BaseStation | Surface, shape: tuple[int, int], loss: PathLoss) -> Self:
        step, axis = 2 * math.pi * array.spacing_wavelengths, math.radians(array.axis_deg)
        x, y = step * math.cos(axis), step * math.sin(axis)
        tilt = math.radians(getattr(array, "tilt_deg", 0))
        steps = (x, y, y * math.sin(tilt), -x * math.sin(tilt), step * math.cos(tilt))
        law = (10 ** (-loss.at_1m_db / 20), -loss.per_decade_db / 20)
        return cls((*array.position, *steps, *law), *shape)

    def rays(self, positions: Array, height: float) -> tuple[Array, Array, Array]:
        """`ray` towards `positions` (..., 2), each result being (..., 1)."""
        x, y, z = self.terms[:3]
        return ray(positions[..., :1] - x, positions[..., 1:2] - y, height - z, self.terms)

    def steering(self, column_step: Array, row_step: Array) -> Array:
        """a(u)_n = exp(j (column(n) · column_step + row(n) · row_step)), (..., size)."""
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        phase = column_step * constant(column, column_step)
        if self.rows > 1:
            phase = phase + row_step * constant(row, row_step)
        return phasor(phase)

    def towards(
        self, positions: np.ndarray, height: float, scaled: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The amplitude (..., 1) and steering vector (..., size) towards `positions` (..., 2).

        If `scaled`, the vector is multiplied by the amplitude.
        """
        amplitude, column_step, row_step = self.rays(positions, height)
        # Float64 sines are slow, and the vector is the product of a row's and a column's.
        across = replace(self, rows=1).steering(column_step, row_step)
        up = replace(self, rows=1, columns=self.rows).steering(row_step, column_step)
        product = (up * amplitude if scaled else up)[..., :, None] * across[..., None, :]
        return amplitude, product.reshape(*across.shape[:-1], self.rows * self.columns)
