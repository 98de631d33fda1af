"""Stored files: writing so that an interruption never leaves half of one, and their versions."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ris_gym.core.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes, overwrite: bool = False) -> None:
    """Write `data` to `path`, which holds either its old content or all of the new."""
    with writing_atomically(path, overwrite) as file:
        file.write(data)


@contextmanager
def writing_atomically(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yields a file that becomes `path` once the block has ended without an error."""
    target = Path(path)
    if target.exists() and not overwrite:
        raise InputError(f"{target} already exists. Choose another path, or remove it first.")
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def check_format_version(found: object, newest: int) -> int:
    """A file's format version, if it is from 1 to `newest`, all of which a reader must open."""
    # MATLAB stores 1 as 1.0.
    if isinstance(found, bool) or not isinstance(found, int | float) or found % 1 or found < 1:
        raise InputError(f"Expected format_version to be a whole number from 1, got {found!r}.")
    if found > newest:
        raise InputError(
            f"It has format_version {found!r}, and this release reads up to version {newest}. "
            "Upgrade ris-gym."
        )
    return int(found)
