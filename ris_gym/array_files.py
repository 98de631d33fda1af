"""Reading named arrays from `.npz` and `.mat` files, without ever running their content."""

import os
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ris_gym.errors import InputError

MAX_FILE_BYTES = 1_200_000_000


def read_arrays(path: str | os.PathLike[str], wanted: Collection[str]) -> dict[str, Any]:
    """The variables of a file, under lower-case names. Those not `wanted` may be left as None."""
    file = Path(path)
    reader = {".npz": _read_npz, ".mat": _read_mat}.get(file.suffix.lower())
    if reader is None:
        raise InputError(f"{file}: expected a file that ends in .npz or .mat.")
    if not file.is_file():
        raise InputError(f"{file}: no such file.")
    try:
        _check_bytes(file.stat().st_size)
        variables = reader(file, wanted)
    except Exception as error:  # damaged files surface as almost any type of exception
        raise InputError(f"{file}: cannot be read as {file.suffix}: {error}") from error
    names = [name.lower() for name in variables]
    for name in wanted:
        if names.count(name) > 1:
            raise InputError(f"{file}: several variables are called {name!r}, apart from case.")
    return dict(zip(names, variables.values(), strict=True))


def _check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it holds {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")


def _read_npz(file: Path, wanted: Collection[str]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        _check_bytes(sum(member.file_size for member in archive.infolist()))
    with np.load(file, allow_pickle=False) as arrays:
        return {name: arrays[name] if name.lower() in wanted else None for name in arrays}


def _read_mat(file: Path, wanted: Collection[str]) -> dict[str, Any]:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # about MATLAB objects, which nobody asks for
        variables = read_mat(file)
    return {name: value for name, value in variables.items() if not name.startswith("__")}
