"""Named arrays from `.npz` and `.mat` files, read without ever running their content."""

import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import check_bytes

ARRAY_SUFFIXES = (".npz", ".mat")
MAX_BYTES = 1_200_000_000
"""Of the file, and of what it unpacks to."""
PARTS = (("re", "im"), ("real", "imag"))
"""The endings under which a complex quantity may be stored as two real ones."""


def read_arrays(
    file: Path, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """The finite, numeric variables of these names, in any letter case, whole or in `PARTS`."""
    if file.suffix.lower() not in ARRAY_SUFFIXES:
        raise InputError("Expected a file that ends in .npz or .mat.")
    check_bytes(file.stat().st_size, MAX_BYTES)
    names = [*required, *optional]
    wanted = {*names, *(f"{name}_{end}" for name in names for ends in PARTS for end in ends)}
    try:
        stored = (_read_npz if file.suffix.lower() == ".npz" else _read_mat)(file, wanted)
    except InputError:
        raise
    except Exception as error:  # damaged files surface as almost any type of exception
        raise InputError(f"It cannot be read as {file.suffix}: {error}") from error
    variables: dict[str, np.ndarray] = {}
    for name, value in stored.items():
        if name.lower() in variables:
            raise InputError(f"It has several variables called {name.lower()!r}, apart from case.")
        if name.lower() in wanted:
            variables[name.lower()] = _finite(name, value)
    arrays = {name: value for name in names if (value := _joined(name, variables)) is not None}
    for name in required:
        if name not in arrays:
            raise InputError(f"Expected a variable `{name}`, found: {', '.join(stored) or 'none'}.")
    return arrays


def _finite(name: str, value: Any) -> np.ndarray:
    array = numeric(f"`{name}`", value)
    if not (finite := np.isfinite(array)).all():
        index = [int(each) for each in np.unravel_index(finite.argmin(), finite.shape)]
        raise InputError(f"Expected finite numbers, but {name}{index} is {array[*index]}.")
    return array


def _joined(name: str, variables: dict[str, np.ndarray]) -> np.ndarray | None:
    if name in variables:
        return variables[name]
    for ends in PARTS:
        real, imaginary = (variables.get(f"{name}_{end}") for end in ends)
        if real is not None and imaginary is not None and real.shape == imaginary.shape:
            return real + 1j * imaginary
        if real is not None or imaginary is not None:
            raise InputError(f"Expected both {name}_{ends[0]} and {name}_{ends[1]}, of one shape.")
    return None


def _read_npz(file: Path, wanted: Collection[str]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), MAX_BYTES)
    with np.load(file, allow_pickle=False) as arrays:
        return {name: arrays[name] if name.lower() in wanted else None for name in arrays}


def _read_mat(file: Path, wanted: Collection[str]) -> dict[str, Any]:
    from pymatreader import read_mat

    entries = _mat_entries(file)
    names = [name for name in entries if name.lower() in wanted]
    check_bytes(16 * sum(entries[name] for name in names), MAX_BYTES)
    with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which are refused later
        variables = read_mat(file, variable_names=names) if names else {}
    return {name: variables[name] if name in names else None for name in entries}


def _mat_entries(file: Path) -> dict[str, int]:
    """How many entries each variable has, from the headers alone."""
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(file):
        return {name: int(np.prod(shape, dtype=float)) for name, shape, _ in whosmat(file)}
    with h5py.File(file) as content:
        return {name: getattr(content[name], "size", 0) for name in content if name[0] != "#"}
