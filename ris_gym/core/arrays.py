"""Users' arrays, and the few operations that NumPy and torch cannot share at full speed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.errors import InputError

Array = Any
"""A NumPy array or a torch tensor."""
_NUMPY = (np.ndarray, np.generic)
"""A lone episode's numbers are scalars."""


def numeric(name: str, values: Any) -> np.ndarray:
    """`values` as an array of real or complex numbers."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"Expected {name} to be an array, but its rows differ in size.") from None
    if array.dtype.kind not in "iufc":
        raise InputError(f"Expected {name} to hold numbers, got {array.dtype}.")
    return array


def phasor(phase: Array) -> Array:
    """exp(j · phase), by real trigonometry, which is many times faster than the complex one."""
    if not isinstance(phase, _NUMPY):
        import torch

        return torch.complex(phase.cos(), phase.sin())
    result = np.empty(phase.shape, np.result_type(phase.dtype, np.complex64))
    result.real = np.cos(phase)
    result.imag = np.sin(phase)
    return result


def matvec(matrix: Array, vector: Array) -> Array:
    """(..., M, N) times (..., N), with nothing conjugated."""
    if isinstance(matrix, np.ndarray):
        return np.matvec(matrix, vector)
    from ris_gym.core import torch_matvec

    return torch_matvec.matvec(matrix, vector)


def constant(values: np.ndarray, like: Array) -> Array:
    """A NumPy constant in the library, type and device of `like`."""
    if isinstance(like, _NUMPY):
        return values.astype(like.dtype, copy=False)
    return like.new_tensor(values)


def detached(values: Array) -> Array:
    """The same values, with no gradient."""
    return values if isinstance(values, _NUMPY) else values.detach()


def power_of(values: Array) -> Array:
    """|values|², without the square root that `abs` would take."""
    return values.real * values.real + values.imag * values.imag


def inverse_root(covariance: np.ndarray) -> np.ndarray:
    """The lower triangular W (..., T, T) that whitens: W `covariance` Wᴴ is the identity."""
    return _inverse_lower(np.linalg.cholesky(covariance))


def _inverse_lower(lower: np.ndarray) -> np.ndarray:
    """By halves, because NumPy's inverse does not know of the zeros and takes far longer."""
    half = lower.shape[-1] // 2
    if half < 12:
        return np.linalg.inv(lower)
    inverse, top, bottom = np.zeros_like(lower), slice(half), slice(half, None)
    inverse[..., top, top] = first = _inverse_lower(lower[..., top, top])
    inverse[..., bottom, bottom] = second = _inverse_lower(lower[..., bottom, bottom])
    inverse[..., bottom, top] = -second @ (lower[..., bottom, top] @ first)
    return inverse


def distinct_rows(values: np.ndarray) -> np.ndarray:
    """`values`, or its first row alone (1, …) if all the rows are the same."""
    same = np.array_equal(values[0], values[-1]) and (values == values[0]).all()
    return values[:1] if same else values


def map_arrays(function: Callable[[np.ndarray], Any], parts: Any) -> Any:
    """`parts` with `function` applied to each array in it, through lists and named tuples."""
    if isinstance(parts, np.ndarray):
        return function(parts)
    if isinstance(parts, list):
        return [map_arrays(function, part) for part in parts]
    if hasattr(parts, "_fields"):
        return parts._make(map_arrays(function, part) for part in parts)
    return parts


def chunks(count: int, each: int, entries: int = 2**19, most: int | None = None) -> list[slice]:
    """Slices of `count` items, with `each` entries an item and about `entries` a slice.

    Working slice by slice bounds the memory, and keeps the arrays in the processor's cache.
    """
    size = max(1, min(entries // max(1, each), most or count))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_steps(dimensions: int) -> np.ndarray:
    """A step (dimensions,) whose multiples, modulo 1, fill the unit cube evenly.

    Its entries are inverse powers of the root of x^(dimensions + 1) = x + 1, which is to more
    dimensions what the golden ratio is to one.
    """
    root = 2.0
    for _ in range(64):
        root = (1 + root) ** (1 / (dimensions + 1))
    return root ** -np.arange(1.0, dimensions + 1)


def even_points(count: int, dimensions: int) -> np.ndarray:
    """`count` points (count, dimensions) that fill the unit cube evenly, always the same ones."""
    return (0.5 + np.arange(count)[:, None] * even_steps(dimensions)) % 1


def unit_modulus(values: np.ndarray) -> np.ndarray:
    """Each complex entry over its own modulus, and 1 in place of 0."""
    modulus = np.abs(values)
    return np.where(modulus > 0, values * (1 / np.where(modulus > 0, modulus, 1)), 1)


def joined(parts: list[Array]) -> Array:
    """The arrays side by side along their last axis, with the other axes broadcast."""
    if len(parts) == 1:
        return parts[0]
    is_numpy = isinstance(parts[0], np.ndarray)
    if is_numpy and len({part.shape[:-1] for part in parts}) == 1:
        return np.concatenate(parts, axis=-1)
    xp = np if is_numpy else array_namespace(*parts)  # whose wrapper of NumPy is slow to import
    leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return xp.concat([xp.broadcast_to(part, (*leading, part.shape[-1])) for part in parts], axis=-1)


def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The distances (...) between positions (..., D)."""
    offsets = first - second
    return np.sqrt(np.vecdot(offsets, offsets))
