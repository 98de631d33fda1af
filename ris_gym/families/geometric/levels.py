"""What the paths' levels tell of the position.

The likelihood gives each gain g a CN(0, 1) prior, which can be averaged over exactly. But that lets
a path fade away, whereas a scenario's stay within a few dB. So a user could hide in a beam that
heard nothing, and regions would be too large. This corrects the likelihood to a prior in which the
phase is uniform, and |g|² has a gamma distribution of mean 1 and whole shape m.

If the Gaussian prior leaves g with the mean ĝ and the variance v, and d = 1 + (m − 1) v, the ratio
of the two likelihoods is

    (m v / d)^m / v · exp(−(m − 1) |ĝ|² / d) · L_{m−1}(−|ĝ|² / (v d)),

where L is a Laguerre polynomial. The paths' ratios are multiplied, as if they were independent.
"""

import cmath
import math

import numpy as np

from ris_gym.core.compiling import kernel
from ris_gym.families.geometric.scenario import GeometricScenario

_LARGEST_SHAPE = 6
"""Levels are never trusted to less than about 2 dB."""
_STRAY_SHARE = 0.02
"""So much of the prior stays Gaussian, which limits the harm of a path at an unexpected level."""


def level_shape(scenario: GeometricScenario) -> int:
    """The m at which |g|² has the variance that `gain_spread_db` gives it. 1 is the Gaussian."""
    variance = math.expm1((scenario.gain_spread_db * math.log(10) / 10) ** 2)
    return max(1, round(1 / max(variance, 1 / _LARGEST_SHAPE)))


@kernel(error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"})
def level_evidence(
    overlaps: np.ndarray, clocks: np.ndarray, factors: np.ndarray, paths: int, m: int
) -> np.ndarray:
    """The logarithm (n,) of that ratio, over the first `paths` of the J gains.

    With the names of `kernel.py`, `overlaps` (n, J, F) is U, and `factors` (n, J, J) is L.
    The ratio is taken at the best clock biases, `clocks` (n,).
    """
    count, gains, tones = overlaps.shape
    out, (column, white) = np.empty(count), np.empty((2, gains), np.complex128)
    for row in range(count):
        white[:], step = 0, cmath.exp(2j * math.pi * clocks[row])
        for i in range(tones - 1, -1, -1):  # L⁻¹ z but for a common phase, by Horner's rule
            for j in range(gains):
                white[j] = white[j] * step + overlaps[row, j, i]
        product = 1.0
        for path in range(paths):
            mean, variance = 0j, 0.0
            for j in range(path, gains):  # one column of L⁻¹, by forward substitution
                entry = 1 + 0j if j == path else 0j
                for k in range(path, j):
                    entry -= factors[row, j, k] * column[k]
                column[j] = entry * (1 / factors[row, j, j].real)
                mean += column[j].conjugate() * white[j]
                variance += column[j].real ** 2 + column[j].imag ** 2
            d = 1 + (m - 1) * variance
            size = min((mean.real**2 + mean.imag**2) / d, 1e3)
            term = total = variance ** (m - 1)  # v^(m − 1) L, term by term
            for k in range(1, m):
                term *= size / variance * (m - k) / k**2
                total += term
            ratio = (m / d) ** m * math.exp(-(m - 1) * size) * total
            product *= _STRAY_SHARE + (1 - _STRAY_SHARE) * ratio
        out[row] = math.log(product)
    return out
