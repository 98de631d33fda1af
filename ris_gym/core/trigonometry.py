"""Sines for compiled loops. They are polynomials, which the compiler can vectorise."""

import math
from typing import Any

import numba
import numpy as np

VECTORISED: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "ninf"},
}
"""Numba's options for a loop that is to use the processor's vector units."""
inlined: Any = numba.njit(forceinline=True, no_cpython_wrapper=True, **VECTORISED)

DOUBLE = tuple((-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in range(20))
"""Taylor's coefficients of cos(πr) and sin(πr), interleaved. The error is 4e-15 at |r| = 1/2."""
SINGLE = tuple(np.array(DOUBLE[:12], np.float32))
"""As many of them as float32 can use."""


@inlined
def cos_sin(turns: float, series: tuple[Any, ...]) -> tuple[float, float]:
    """cos and sin of 2π · turns, from those of half the angle."""
    rest = turns - np.rint(turns)
    square, cos, sin = rest * rest, series[-2], series[-1]
    for n in range(len(series) - 4, -1, -2):
        cos = cos * square + series[n]
        sin = sin * square + series[n + 1]
    sin *= rest
    return series[0] - (sin + sin) * sin, (sin + sin) * cos
