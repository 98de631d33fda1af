"""Working on many cells at once, in loops that the compiler turns into vector instructions.

Each cell has a *lane*. A real quantity is an array of `LANES` numbers. A complex one has twice as
many, the real parts and then the imaginary parts, and is reached through `get` and `put`.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

QUADS = 16
LANES = 4 * QUADS
"""The four children of `QUADS` parents. Lane `child * QUADS + quad` has one child of one parent."""
REAL, COMPLEX = (LANES,), (2 * LANES,)
"""The shapes of the two kinds of quantity."""
_CACHE_LINE = 64

OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}
compiled: Any = register_jitable(_nrt=False, **OPTIONS)
"""For functions that allocate nothing, and so can skip counting references to their arrays."""
allocating: Any = register_jitable(**OPTIONS)


@allocating
def aligned_bytes(size: int) -> np.ndarray:
    """Memory that starts on a cache line. A vector that lies across two is twice as slow."""
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    start = -np.int64(raw.ctypes.data) % _CACHE_LINE
    return raw[start : start + size]


@allocating
def lane_rows(rows: int, width: int) -> np.ndarray:
    """An empty float64 array (rows, width · LANES)."""
    return aligned_bytes(rows * width * LANES * 8).view(np.float64).reshape(rows, width * LANES)


@compiled
def get(lanes: np.ndarray, lane: int) -> complex:
    return complex(lanes[lane], lanes[lane + LANES])


@compiled
def put(lanes: np.ndarray, lane: int, value: complex) -> None:
    lanes[lane], lanes[lane + LANES] = value.real, value.imag


@compiled
def times(value: complex, factor: float) -> complex:
    """Numba's own product would first make `factor` complex, and do twice the work."""
    return complex(value.real * factor, value.imag * factor)


@compiled
def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag
