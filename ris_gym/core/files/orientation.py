"""Telling which way round a stored array is, where its shape settles that."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np

from ris_gym.core.errors import InputError

Layout = Literal["rows", "columns"]
"""For arrays that fit either way: `rows` takes them as documented, and `columns` transposed."""
Reading = TypeVar("Reading")


def fitted(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """`array` in `shape`, if they differ only by axes of length 1, which MATLAB adds and drops."""
    same = [size for size in array.shape if size != 1] == [size for size in shape if size != 1]
    return array.reshape(shape) if same else None


def turns(array: np.ndarray) -> list[np.ndarray]:
    """The array as it is and, unless it is a vector, with its axes reversed."""
    return [array] if array.squeeze().ndim < 2 else [array, array.T]


def settle(
    name: str, shape: tuple[int, ...], readings: Sequence[Reading], layout: Layout | None
) -> Reading:
    """The one reading that fits; of several, the first for `rows` and the last for `columns`."""
    if len(readings) > 1 and layout is None:
        raise InputError(
            f"`{name}` has shape {shape}, which fits both as documented and transposed. Say which "
            "with the option layout: rows if as documented, or columns if transposed "
            '(layout="rows"; --layout rows for locate; --set layout=rows for a scenario).'
        )
    return readings[-1 if layout == "columns" else 0]
