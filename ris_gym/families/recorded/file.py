"""Files of recorded or ray-traced channels."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.arrays import read_arrays
from ris_gym.core.files.names import Quantity
from ris_gym.core.files.orientation import Layout, fitted, settle, turns
from ris_gym.core.files.table import TABLE_SUFFIXES, Table
from ris_gym.core.randomness import Tape, derive_key

FEWEST_POSITIONS = 5
_HELD_OUT_SHARE = 0.15
"""Of the positions, for each of the validation and test splits."""
_SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "validation": 1, "test": 2}
_COLUMNS = (
    Quantity("x", also=("x_m",)),
    Quantity("y", also=("y_m",)),
    Quantity("z", also=("z_m",), required=False),
    Quantity("cascade", complex=True, numbered=True),
    Quantity("direct", required=False, complex=True, numbered=True),
    Quantity("split", required=False),
)


@dataclass(frozen=True, eq=False)
class Recording:
    """Amplitude gains at n places, as in eq. 4 of the model and before any transmit power."""

    positions: np.ndarray
    """(n, 2), in metres."""
    height_m: float
    direct: np.ndarray
    """(n, M)."""
    cascade: np.ndarray
    """(n, M, K, N)."""
    split: np.ndarray
    """(n,): 0 train, 1 validation, 2 test."""

    @cached_property
    def digest(self) -> str:
        """Identifies the content, whichever file holds it."""
        digest = hashlib.sha256()
        for part in (self.positions, self.direct, self.cascade, self.split):
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()


def read_recording(file: Path, layout: Layout | None) -> Recording:
    """A `.npz`, `.mat` or CSV file with `positions`, `cascade`, and maybe `direct` and `split`."""
    status = file.stat()
    return _read(file.resolve(), layout, (status.st_mtime_ns, status.st_size, status.st_ino))


@lru_cache(maxsize=2)
def _read(file: Path, layout: Layout | None, version: tuple[int, ...]) -> Recording:
    if file.suffix.lower() in TABLE_SUFFIXES:
        arrays, layout = _from_table(file), "rows"
    else:
        arrays = read_arrays(file, ("positions", "cascade"), ("direct", "split"))
    positions = _positions(arrays["positions"])
    count = len(positions)
    cascade = _cascade(arrays["cascade"], count, layout)
    antennas = cascade.shape[1]
    direct = np.zeros((count, antennas))
    if "direct" in arrays:
        by_position = _by_position("direct", arrays["direct"].squeeze(), count, layout)
        given = fitted(by_position, direct.shape)
        if given is None:
            raise InputError(
                f"Expected `direct` of shape {direct.shape} to match `cascade`, "
                f"got {arrays['direct'].shape}."
            )
        direct = given
    for name, gains in (("cascade", cascade), ("direct", direct)):
        if np.abs(gains).max() > 1:
            raise InputError(
                f"Expected `{name}` to hold amplitude gains, which are at most 1, but it reaches "
                f"{np.abs(gains).max():.3g}. Convert decibels, and leave the transmit power out."
            )
    split = _split(arrays.get("split"), positions[:, :2])
    if not any(cascade[row].any() or direct[row].any() for row in np.flatnonzero(split == 0)):
        raise InputError("There is no signal: every gain at the training positions is zero.")
    return Recording(
        positions[:, :2].copy(),
        float(positions[:, 2:].mean()) if positions.shape[1] == 3 else 0.0,
        direct.astype(complex),
        cascade.astype(complex, order="C"),
        split,
    )


def _positions(stored: np.ndarray) -> np.ndarray:
    matrix = stored.squeeze()
    for array in turns(matrix) if matrix.ndim == 2 and matrix.dtype.kind != "c" else ():
        if array.shape[1] in (2, 3) and len(array) >= FEWEST_POSITIONS:
            return array.astype(float)
    raise InputError(
        f"Expected `positions` to be real and n × 2 or n × 3, with n at least {FEWEST_POSITIONS}, "
        f"got {stored.dtype} {stored.shape}."
    )


def _cascade(stored: np.ndarray, count: int, layout: Layout | None) -> np.ndarray:
    """The gains as (n, M, K, N).

    A documented shape is taken as it stands. Any other, such as a ray tracer's seven axes, is
    taken without its axes of length 1, unless the antennas could then be surfaces.
    """
    as_stated = 0 < stored.ndim <= 4 and count in (stored.shape[0], stored.shape[-1])
    cascade = _by_position("cascade", stored if as_stated else stored.squeeze(), count, layout)
    if cascade.ndim > 4 or cascade.size == 0 or (cascade.ndim == 3 and not as_stated):
        raise InputError(
            "Expected `cascade` to be n × N, n × M × N or n × M × K × N, for M antennas and K "
            f"surfaces of N elements, got {stored.shape}. Reshape it to one of these."
        )
    *middle, elements = cascade.shape[1:] or (1,)
    antennas, surfaces = (*middle, 1, 1)[:2]
    return cascade.reshape(count, antennas, surfaces, elements)


def _by_position(name: str, stored: np.ndarray, count: int, layout: Layout | None) -> np.ndarray:
    """The array with one row for each position."""
    stored = stored.ravel() if stored.squeeze().ndim < 2 else stored
    readings = [array for array in turns(stored) if len(array) == count]
    if not readings:
        raise InputError(
            f"Expected `{name}` to have a row for each of {count} positions: {stored.shape}."
        )
    return settle(name, stored.shape, readings, layout)


def _split(stored: np.ndarray | None, positions: np.ndarray) -> np.ndarray:
    """The file's own split, or one from a fixed seed that keeps each place's records together."""
    if stored is None:
        places, place_of = np.unique(positions, axis=0, return_inverse=True)
        ranks = Tape(derive_key("split")).uniform(0, len(places), 1)[:, 0].argsort().argsort()
        held_out = max(1, round(_HELD_OUT_SHARE * len(places)))
        split = np.maximum(0, 2 - ranks // held_out)[place_of.ravel()]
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


def _from_table(file: Path) -> dict[str, np.ndarray]:
    table = Table(file, _COLUMNS)
    arrays = {"positions": np.column_stack([table.real(axis) for axis in filter(table.has, "xyz")])}
    arrays |= {name: table.complex(name) for name in filter(table.has, ("cascade", "direct"))}
    if table.has("split"):
        codes = np.array([_SPLIT_WORDS.get(cell.lower(), -1) for cell in table.text("split")])
        if (codes >= 0).any():
            table.require("split", codes >= 0, "train, validation or test")
        arrays["split"] = codes if codes[0] >= 0 else table.real("split")
    return arrays
