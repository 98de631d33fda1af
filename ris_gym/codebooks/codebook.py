"""The codebook type."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ris_gym.core.arrays import chunks, numeric
from ris_gym.core.errors import InputError
from ris_gym.core.storage import writing_atomically
from ris_gym.physics.measurements import check_unit_modulus
from ris_gym.physics.scenario import Scenario

FORMAT_VERSION = 1
MAX_CODEWORDS = 2**20
MAX_ENTRIES = 2**26
"""Codewords × elements: one gigabyte of complex numbers."""


def check_size(codewords: int, elements: int) -> None:
    """Refuse a codebook past the limits."""
    if codewords > MAX_CODEWORDS or codewords * elements > MAX_ENTRIES:
        raise InputError(
            f"A codebook has at most {MAX_CODEWORDS:,} codewords and {MAX_ENTRIES:,} entries, "
            f"but this one would be {codewords:,} × {elements:,}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Read-only tables of unit-modulus coefficients, with one codeword in each row.

    A table is copied, unless it is a read-only complex array that no other array can change.
    """

    ris: np.ndarray
    """(V, N), shared by all the surfaces."""
    bs: np.ndarray | None = None
    """(B, M), or None with one antenna."""

    def __post_init__(self) -> None:
        bs = None if self.bs is None else _table("bs", self.bs)
        vars(self).update(ris=_table("ris", self.ris), bs=bs)

    def __repr__(self) -> str:
        return f"Codebook(ris={self.ris.shape}, bs={None if self.bs is None else self.bs.shape})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Codebook":
        return self

    def fitted_to(self, scenario: Scenario) -> "Codebook":
        """This codebook, if its codewords fit the scenario's arrays."""
        needs = {"ris": (self.ris, scenario.elements), "bs": (self.bs, scenario.antennas)}
        for name, (table, size) in needs.items():
            if table is None and size > 1:
                raise InputError(
                    f"Expected the codebook to have `bs` of shape (codewords, {size}), "
                    f"because {scenario.name!r} has {size} antennas."
                )
            if table is not None and table.shape[1] != size:
                hint = " If its columns are the codewords, transpose it." * (len(table) == size)
                raise InputError(
                    f"Expected the codebook's `{name}` to have shape (codewords, {size}) for "
                    f"{scenario.name!r}, got {table.shape}.{hint}"
                )
        return (
            Codebook(self.ris)
            if self.bs is not None and not scenario.probe_layout.bs_size
            else self
        )

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an `.npz` or `.mat` file, which `codebook=path` reads."""
        arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "ris": self.ris}
        if self.bs is not None:
            arrays["bs"] = self.bs
        suffix = Path(path).suffix.lower()
        if suffix not in (".npz", ".mat"):
            raise InputError(f"Expected a path that ends in .npz or .mat, got {path}.")
        with writing_atomically(path, overwrite) as file:
            if suffix == ".npz":
                np.savez(file, **arrays)
            else:
                from scipy.io import savemat

                savemat(file, arrays)


def _table(name: str, values: Any) -> np.ndarray:
    given = numeric(name, values)
    if given.ndim != 2 or given.size == 0:
        raise InputError(f"Expected `{name}` to have one codeword a row, got shape {given.shape}.")
    check_size(*given.shape)
    blocks = chunks(*given.shape)
    exact = all(np.abs(np.abs(given[rows].astype(complex)) - 1).max() < 1e-14 for rows in blocks)
    if not exact:
        check_unit_modulus(name, given)
    shareable = exact and _is_frozen(given)
    table = np.array(given, dtype=complex, order="C", copy=None if shareable else True)
    for rows in () if exact else blocks:
        table[rows] /= np.abs(table[rows])
    table.flags.writeable = False
    return table


def frozen(array: np.ndarray) -> np.ndarray:
    """Make an array of our own read-only, so that a `Codebook` takes it without a copy."""
    for each in (array, array.base):
        if isinstance(each, np.ndarray):
            each.flags.writeable = False
    return array


def _is_frozen(array: np.ndarray) -> bool:
    owner = array if array.base is None else array.base
    return isinstance(owner, np.ndarray) and owner.flags.owndata and not owner.flags.writeable
