"""Users' arrays, and the few operations that NumPy and torch cannot share at full speed."""

from typing import Any

import numpy as np

from ris_gym.core.errors import InputError

Array = Any
"""A NumPy array or a torch tensor."""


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
    if not isinstance(phase, np.ndarray):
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
    if isinstance(like, np.ndarray):
        return values.astype(like.dtype, copy=False)
    return like.new_tensor(values)


def detached(values: Array) -> Array:
    """The same values, with no gradient."""
    return values if isinstance(values, np.ndarray) else values.detach()
