"""Files of readings, each taken at one position with one configuration of the surface."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.arrays import read_arrays, variable_names
from ris_gym.core.files.names import Quantity, present
from ris_gym.core.files.orientation import Layout
from ris_gym.core.files.table import TABLE_SUFFIXES, Table, column_names
from ris_gym.families.surveys import files

MAX_PAIRS = 2**25
"""Positions × configurations."""
LEVELS_DBM = (-200, 100)
READINGS = (
    Quantity("power_dbm", required=False),
    Quantity("pilot", also=("pilots",), required=False, complex=True),
)
"""A table has one of these."""
_COLUMNS = (*files.POSITION_COLUMNS, Quantity("ris"), *READINGS, files.SPLIT_COLUMN)


@dataclass(frozen=True, eq=False)
class Readings:
    """What n records heard under V configurations. A *pair* of them may have any number."""

    positions: np.ndarray
    """(n, D), in metres."""
    height_m: float
    split: np.ndarray
    """(n,): 0 train, 1 validation, 2 test."""
    labels: tuple[str, ...]
    """Of the configurations, in the order of the actions."""
    is_labelled: bool
    """False for an array, whose configurations are only numbered."""
    counts: np.ndarray
    """How many readings each pair has, (n, V)."""
    values: np.ndarray
    """All the readings, pair after pair: powers in dBm, or complex pilots."""

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each pair's readings begin in `values`, (n, V)."""
        return self.counts.cumsum().reshape(self.counts.shape) - self.counts

    @cached_property
    def digest(self) -> str:
        return files.digest_of((self.positions, self.split, self.counts, self.values))


def read_readings(file: Path, layout: Layout | None) -> Readings:
    """A CSV with a row for each reading, or arrays in an `.npz` or `.mat` file."""
    return _read(file.resolve(), layout, files.version_of(file))


def holds_readings(file: Path) -> bool:
    """Whether a data file is meant as a table of readings, and not as recorded channels."""
    is_text = file.suffix.lower() in TABLE_SUFFIXES
    names = column_names(file, files.POSITION_COLUMNS) if is_text else variable_names(file)
    channels = Quantity("cascade", complex=True, numbered=True)
    signs = (*READINGS, Quantity("ris"), Quantity("power", also=("rssi", "rssi_dbm", "rsrp")))
    return bool(present(signs, names)) and not present([channels], names)


def label_key(label: str) -> str:
    """The same for every way of writing one label, such as `7` and `7.0`, or with any space."""
    words = unicodedata.normalize("NFC", label).replace("\0", "").split()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(words))


@lru_cache(maxsize=2)
def _read(file: Path, layout: Layout | None, version: tuple[int, ...]) -> Readings:
    if file.suffix.lower() in TABLE_SUFFIXES:
        return _from_table(file)
    kinds = ("power_dbm", "pilots")
    arrays = read_arrays(file, ["positions"], [*kinds, "split"], gaps=kinds)
    name = _the_reading([each for each in kinds if each in arrays], "`power_dbm` or `pilots`")
    positions, stored = files.checked_positions(arrays["positions"]), arrays[name]
    table = files.by_position(name, stored, len(positions), layout)
    if table.ndim not in (2, 3) or table.size == 0:
        raise InputError(
            f"Expected `{name}` to be n × V or n × V × readings, for n positions and V "
            f"configurations, got {stored.shape}."
        )
    rows, columns = np.indices(table.shape[:2]).reshape(2, -1).repeat(table[0, 0].size, axis=1)
    labels = list(map(str, range(table.shape[1])))
    values = _checked_values(name, table.ravel())
    return _gathered(positions, arrays.get("split"), labels, False, rows, columns, values)


def _from_table(file: Path) -> Readings:
    table = Table(file, _COLUMNS)
    found = [each.name for each in READINGS if table.has(each.name)]
    name = _the_reading(found, "`power_dbm`, or `pilot`, or `pilot_re` and `pilot_im`")
    values = _checked_values(name, table.complex(name, gaps=True))
    arrays, cells = files.survey_columns(table), table.text("ris")
    keys = {cell: label_key(cell) for cell in set(cells)}
    labels = sorted(set(keys.values()), key=_natural_order)
    numbers = {label: number for number, label in enumerate(labels)}
    columns = np.array([numbers[keys[cell]] for cell in cells])
    rows = np.arange(len(cells))
    return _gathered(arrays["positions"], arrays.get("split"), labels, True, rows, columns, values)


def _the_reading(found: list[str], expected: str) -> str:
    if len(found) != 1:
        but = "both. Keep one" if found else "neither"
        raise InputError(f"Expected the readings as {expected}, but it has {but}.")
    return found[0]


def _checked_values(name: str, values: np.ndarray) -> np.ndarray:
    """Powers in dBm as real numbers, or pilots as complex ones. A gap is NaN."""
    heard = values[~np.isnan(values)]
    if heard.size == 0 or (heard == heard[0]).all():
        raise InputError(f"There is no signal: `{name}` has no two readings that differ.")
    if name != "power_dbm":
        if not heard.imag.any() and (heard.real.min() >= 0 or heard.real.max() <= 0):
            raise InputError(
                f"`{name}` is real and of one sign, as powers are. Give powers as `power_dbm`."
            )
        return np.where(values == 0, np.nan, values).astype(complex)
    levels, (low, high) = heard.real, LEVELS_DBM
    if heard.imag.any():
        raise InputError("Expected `power_dbm` to be real. Give complex readings as pilots.")
    if (outside := levels[(levels < low) | (levels > high)]).size:
        raise InputError(
            f"Expected `power_dbm` from {low} to {high}, got {outside[0]:g}. Where there is no "
            "reading, leave the cell empty or write NaN."
        )
    if levels.min() >= 0 and levels.max() < 1:
        raise InputError("`power_dbm` lies between 0 and 1, as linear powers do. Convert to dBm.")
    if levels.max() == 0 and levels[levels != 0].max() < -20:
        raise InputError(
            "`power_dbm` has zeros, far above its other readings. Where there is no reading, "
            "leave the cell empty or write NaN."
        )
    return values.real.astype(float)


def _gathered(
    positions: np.ndarray,
    split: np.ndarray | None,
    labels: list[str],
    is_labelled: bool,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> Readings:
    """The table whose reading i was taken at `positions[rows[i]]`, under `labels[columns[i]]`.

    Everything is sorted, so the order of a file's rows does not matter.
    """
    positions, height_m = files.with_height(positions + 0.0, may_vary=True)  # −0 becomes 0
    heard = ~np.isnan(values)
    rows, columns, values = rows[heard], columns[heard], values[heard]
    given = np.zeros(len(positions)) if split is None else files.checked_split(split, positions)
    used, rows = np.unique(rows, return_inverse=True)
    records, record_of = _distinct_rows(np.column_stack([positions, given])[used])
    shape = len(records), len(labels)
    if shape[0] < files.FEWEST_POSITIONS or shape[1] < 2 or shape[0] * shape[1] > MAX_PAIRS:
        raise InputError(
            f"Expected at least {files.FEWEST_POSITIONS} positions and 2 configurations, and at "
            f"most {MAX_PAIRS:,} pairs of them, got {shape[0]:,} × {shape[1]:,}."
        )
    pairs = record_of[rows] * len(labels) + columns
    counts = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
    if (counts > 0).sum(axis=1).max() < 2:
        raise InputError(
            "No position has readings of two configurations. The rows of one position must have "
            "exactly the same coordinates: round them."
        )
    places = records[:, :-1].copy()
    own_split = files.checked_split(None if split is None else records[:, -1], places)
    values = values[np.lexsort((values.imag, values.real, pairs))] + 0.0
    return Readings(places, height_m, own_split, tuple(labels), is_labelled, counts, values)


def _distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(table, axis=0, return_inverse=True)`, which takes seconds for a million rows."""
    order = np.lexsort(table.T[::-1])
    is_new = np.append(True, np.diff(table[order], axis=0).any(axis=1))
    inverse = np.empty(len(table), int)
    inverse[order] = is_new.cumsum() - 1
    return table[order[is_new]], inverse


def _natural_order(label: str) -> tuple[float, list[str], str]:
    """Numbers by their value, and then other labels with `beam2` before `beam10`."""
    is_number = re.fullmatch(r"[-+]?\d+([.,]\d+)?", label)
    padded = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label)]
    return float(label.replace(",", ".")) if is_number else np.inf, padded, label
