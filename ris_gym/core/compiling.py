"""Compiling a kernel with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Any], Any]:
    """`numba.njit`, cached beside the source or else in the user's cache folder.

    Where neither can be written, as in some containers, each process compiles anew.
    """

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            return numba.njit(nogil=True, **options)(function)

    return decorate
