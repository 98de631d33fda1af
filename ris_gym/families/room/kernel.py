"""The two compiled loops of a search in the room, in float64.

Complex numbers are kept as a row of real parts and a row of imaginary parts, and sines are
polynomials, so that the compiler vectorises the loops.
"""

import math

import numpy as np

from ris_gym.core.compiling import kernel
from ris_gym.core.trigonometry import DOUBLE, VECTORISED, cos_sin, inlined
from ris_gym.families.room.tiles import array_factor, tile_path

_compiled = kernel(**VECTORISED)
_tile_path, _array_factor = inlined(tile_path), inlined(array_factor)


@_compiled
def fill_tile_channels(
    positions: np.ndarray, terms: np.ndarray, columns: tuple[int, ...], out: np.ndarray
) -> None:
    """`RoomModel.tile_gains` of `positions` (n, 2), into `out` (n, 2, tiles)."""
    for row in range(positions.shape[0]):
        x, y = positions[row, 0], positions[row, 1]
        for tile in range(terms.shape[1]):
            amplitude, tilt, turns = _tile_path(x, y, terms, tile)
            amplitude *= _array_factor(cos_sin(tilt, DOUBLE)[0], columns)
            cos, sin = cos_sin(turns, DOUBLE)
            out[row, 0, tile] = amplitude * cos
            out[row, 1, tile] = amplitude * sin


@_compiled
def fill_phase_costs(signals: np.ndarray, pilots: np.ndarray, out: np.ndarray) -> None:
    """Σ_t Im(z_t exp(−jφ))², into `out` (n,), for `signals` (n, 2, T), which it overwrites.

    z_t = y_t conj(s_t) / |s_t|, with y the `pilots` (2, T), and φ = arg(Σ_t z_t²) / 2.
    """
    for row in range(signals.shape[0]):
        sum_real, sum_imag = 0.0, 0.0
        for t in range(pilots.shape[1]):
            s_real, s_imag = signals[row, 0, t] + 1e-100, signals[row, 1, t]  # arg(0) is 0
            scale = 1 / math.sqrt(s_real * s_real + s_imag * s_imag + 1e-300)
            real = (pilots[0, t] * s_real + pilots[1, t] * s_imag) * scale
            imag = (pilots[1, t] * s_real - pilots[0, t] * s_imag) * scale
            signals[row, 0, t], signals[row, 1, t] = real, imag
            sum_real += real * real - imag * imag
            sum_imag += 2 * real * imag
        # exp(jφ), up to a real factor, by the half-angle form that does not cancel
        longer = math.sqrt(sum_real * sum_real + sum_imag * sum_imag) + abs(sum_real) + 1e-100
        cos, sin = (longer, sum_imag) if sum_real >= 0 else (sum_imag, longer)
        cos, sin, cost = cos / longer, sin / longer, 0.0
        for t in range(pilots.shape[1]):
            across = signals[row, 1, t] * cos - signals[row, 0, t] * sin
            cost += across * across
        out[row] = cost / (cos * cos + sin * sin)
