"""The codebook type."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ris_gym.codebooks.csv_files import write_csv
from ris_gym.core.arrays import chunks, numeric, phasor
from ris_gym.core.errors import InputError, whole_number
from ris_gym.core.storage import writing_atomically
from ris_gym.physics.hardware import phase_levels
from ris_gym.physics.measurements import check_unit_modulus
from ris_gym.physics.scenario import MAX_PHASE_BITS, Scenario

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
    phase_bits: int | None = None
    """If given, the phases of `ris` are rounded to so many bits, as a surface rounds them."""
    unrounded: "Codebook | None" = field(default=None, init=False)
    """The codebook that `fitted_to` rounded to this one."""

    def __post_init__(self) -> None:
        bs = None if self.bs is None else _table("bs", self.bs)
        ris = _table("ris", self.ris)
        if self.phase_bits is not None:
            bits = whole_number("phase_bits", self.phase_bits, 1, MAX_PHASE_BITS)
            ris = frozen(
                phasor(np.arange(2**bits) * (2 * np.pi / 2**bits))[phase_levels(ris, bits)]
            )
        vars(self).update(ris=ris, bs=bs)

    @property
    def levels(self) -> np.ndarray | None:
        """The integers (V, N) whose phases, 2π · level / 2^`phase_bits`, are those of `ris`."""
        return None if self.phase_bits is None else phase_levels(self.ris, self.phase_bits)

    def __repr__(self) -> str:
        bs = None if self.bs is None else self.bs.shape
        bits = f", phase_bits={self.phase_bits}" if self.phase_bits else ""
        return f"Codebook(ris={self.ris.shape}, bs={bs}{bits})"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Codebook":
        return self

    def fitted_to(self, scenario: Scenario) -> "Codebook":
        """This codebook as the scenario's hardware sets it, if its codewords fit the arrays."""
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
        bs, bits = scenario.probe_layout.steered(self.bs), scenario.phase_bits or self.phase_bits
        if bs is self.bs and bits == self.phase_bits:
            return self
        key = id(self), bs is None, bits  # the result keeps `self`, and so its id, alive
        if (fitted := _fitted.get(key)) is None:
            fitted = _fitted[key] = Codebook(self.ris, bs, bits)
            vars(fitted).update(unrounded=self)
        return fitted

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an `.npz`, `.mat` or `.csv` file, which `codebook=path` reads.

        With `phase_bits`, it holds the `levels` too.
        """
        arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "ris": self.ris}
        if self.bs is not None:
            arrays["bs"] = self.bs
        if self.phase_bits is not None:
            arrays |= {"phase_bits": self.phase_bits, "levels": self.levels}
        suffix = Path(path).suffix.lower()
        if suffix not in (".npz", ".mat", ".csv"):
            raise InputError(f"Expected a path that ends in .npz, .mat or .csv, got {path}.")
        with writing_atomically(path, overwrite) as file:
            if suffix == ".npz":
                np.savez(file, **arrays)
            elif suffix == ".csv":
                write_csv(file, arrays)
            else:
                from scipy.io import savemat

                savemat(file, arrays)


_fitted: WeakValueDictionary[tuple[int, bool, int | None], Codebook] = WeakValueDictionary()
"""What `fitted_to` has made and is still in use, so that it is rounded only once."""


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
