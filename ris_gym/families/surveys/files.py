"""The parts that every survey's file has: positions, arrays with a row for each, and a split."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.names import Quantity
from ris_gym.core.files.orientation import Layout, fitted, settle, turns
from ris_gym.core.files.table import Table
from ris_gym.families.surveys.splits import default_split

FEWEST_POSITIONS = 5
POSITION_COLUMNS = (
    Quantity("x", also=("x_m",)),
    Quantity("y", also=("y_m",)),
    Quantity("z", also=("z_m",), required=False),
)
SPLIT_COLUMN = Quantity("split", required=False)
_SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "validation": 1, "test": 2}
_SAME_HEIGHT_M = 1e-3


def version_of(file: Path) -> tuple[int, ...]:
    """Changes whenever the file does, so that it can be part of a cache's key."""
    status = file.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino


def digest_of(parts: Iterable[np.ndarray]) -> str:
    """Identifies a survey's content, whichever file holds it."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def survey_columns(table: Table) -> dict[str, np.ndarray]:
    """A CSV's `positions`, and its `split` if it has one."""
    arrays = {"positions": np.column_stack([table.real(axis) for axis in filter(table.has, "xyz")])}
    if table.has("split"):
        codes = np.array([_SPLIT_WORDS.get(cell.lower(), -1) for cell in table.text("split")])
        if (codes >= 0).any():
            table.require("split", codes >= 0, "train, validation or test")
        arrays["split"] = codes if codes[0] >= 0 else table.real("split")
    return arrays


def checked_positions(stored: np.ndarray) -> np.ndarray:
    """The variable `positions` as (n, 2) or (n, 3)."""
    matrix = stored.squeeze()
    for array in turns(matrix) if matrix.ndim == 2 and matrix.dtype.kind != "c" else ():
        if array.shape[1] in (2, 3) and len(array) >= FEWEST_POSITIONS:
            return array.astype(float)
    raise InputError(
        f"Expected `positions` to be real and n × 2 or n × 3, with n at least {FEWEST_POSITIONS}, "
        f"got {stored.dtype} {stored.shape}."
    )


def with_height(positions: np.ndarray, may_vary: bool) -> tuple[np.ndarray, float]:
    """The coordinates that are unknown, (n, D), and the mean height."""
    heights = positions[:, 2] if positions.shape[1] == 3 else np.zeros(1)
    varies = may_vary and np.ptp(heights) > _SAME_HEIGHT_M
    return positions[:, : 2 + varies].copy(), float(heights.mean())


def by_position(name: str, stored: np.ndarray, count: int, layout: Layout | None) -> np.ndarray:
    """The array with one row for each position."""
    stored = stored.ravel() if stored.squeeze().ndim < 2 else stored
    readings = [array for array in turns(stored) if len(array) == count]
    if not readings:
        raise InputError(
            f"Expected `{name}` to have a row for each of {count} positions: {stored.shape}."
        )
    return settle(name, stored.shape, readings, layout)


def checked_split(stored: np.ndarray | None, positions: np.ndarray) -> np.ndarray:
    """The file's own split (n,), or else the default one."""
    if stored is None:
        split = default_split(positions)
    elif fitted(stored, (len(positions),)) is None or not np.isin(stored, (0, 1, 2)).all():
        raise InputError(
            f"Expected `split` to hold 0 (train), 1 (validation) or 2 (test) for each of "
            f"{len(positions)} positions, got shape {stored.shape} with {np.unique(stored)[:5]}."
        )
    else:
        split = stored.real.ravel()
    if len(np.unique(positions[split == 0], axis=0)) < 2:
        raise InputError(
            "Expected at least two distinct positions in the train `split`, which is 0."
        )
    return split.astype(np.int64)
