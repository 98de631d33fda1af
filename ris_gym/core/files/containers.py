"""The three containers of named arrays: `.npz`, MAT-files up to v7, and MAT-files of v7.3.

Each lists its variables from their headers alone, and loads only those that are asked for, in
the shape that the file states. Nothing in a file is ever run.
"""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

NUMBERS = "numbers"
_MATLAB_NUMBERS = {"double", "single"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_COMPLEX_BYTES = 16


class Variable(NamedTuple):
    """What a file's header says of one variable."""

    name: str
    kind: str
    """`NUMBERS`, or what else it holds, such as "struct", "sparse" or "Python object"."""
    entries: int
    unpacked_bytes: int


Container = tuple[list[Variable], Callable[[str], np.ndarray]]
"""A file's variables, and the function that loads one by its name."""


def open_container(file: Path) -> AbstractContextManager[Container]:
    """Open an `.npz` or a `.mat` file."""
    if file.suffix.lower() == ".npz":
        return _npz(file)
    from scipy.io.matlab import matfile_version

    with file.open("rb") as stream:
        generation = matfile_version(stream)[0]
    return _hdf5_mat(file) if generation == 2 else _classic_mat(file, generation)


@contextmanager
def _npz(file: Path) -> Iterator[Container]:
    def described(member: zipfile.ZipInfo) -> Variable:
        kind, entries = NUMBERS, 0
        # A damaged variable matters only if it is needed, and then loading it says so.
        with suppress(Exception), archive.open(member) as stream:
            shape, dtype = _npy_header(stream)
            kind, entries = "Python object" if dtype.hasobject else NUMBERS, math.prod(shape)
        return Variable(member.filename.removesuffix(".npy"), kind, entries, member.file_size)

    with zipfile.ZipFile(file) as archive, np.load(file, allow_pickle=False) as arrays:
        yield list(map(described, archive.infolist())), arrays.__getitem__


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    return shape, dtype


@contextmanager
def _classic_mat(file: Path, generation: int) -> Iterator[Container]:
    from scipy.io.matlab import loadmat, varmats_from_mat, whosmat

    with file.open("rb") as stream:
        if generation == 0:
            variables = [_matlab_variable(*header) for header in whosmat(stream)]
        else:  # One at a time, because `whosmat` fails on a string, a table or a datetime.
            variables = [_lone_variable(*each) for each in varmats_from_mat(stream) if each[0]]
        yield variables, lambda name: loadmat(stream, variable_names=[name])[name]


def _lone_variable(name: str, stream: IO[bytes]) -> Variable:
    from scipy.io.matlab import loadmat, whosmat

    with suppress(Exception):
        return _matlab_variable(*whosmat(stream)[0])
    with suppress(Exception):  # SciPy calls every object "None", and keeps its name inside it.
        name = loadmat(stream)["None"][0][0].decode()
    return _matlab_variable(name, (1, 1), "object")


@contextmanager
def _hdf5_mat(file: Path) -> Iterator[Container]:
    import h5py

    def described(name: str, item: Any) -> Variable:
        attributes = getattr(item, "attrs", {})
        kind = np.bytes_(attributes.get("MATLAB_class", "object")).decode()
        shape = getattr(item, "shape", None) or (1, 1)
        return _matlab_variable(name, shape, "sparse" if "MATLAB_sparse" in attributes else kind)

    def load(name: str) -> np.ndarray:
        if content[name].attrs.get("MATLAB_empty"):  # Its data are then only its dimensions.
            return np.zeros((0, 0))
        values = np.asarray(content[name]).T  # MATLAB writes its axes in reverse.
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    with h5py.File(file, "r") as content:
        yield [described(name, content.get(name)) for name in content if name[0] != "#"], load


def _matlab_variable(name: str, shape: tuple[int, ...], matlab_class: str) -> Variable:
    entries = 1 if matlab_class == "char" else math.prod(map(int, shape))
    kind = NUMBERS if matlab_class in _MATLAB_NUMBERS else matlab_class
    return Variable(name, kind, entries, _COMPLEX_BYTES * entries)
