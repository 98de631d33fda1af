"""Stored files: writing so that an interruption never leaves half of one, and their versions."""

import os
import uuid
from pathlib import Path

from ris_gym.core.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes, overwrite: bool = False) -> None:
    """Write `data` to `path`, which holds either its old content or all of the new."""
    target = Path(path)
    if target.exists() and not overwrite:
        raise InputError(f"{target} already exists. Choose another path, or remove it first.")
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def check_format_version(found: object, readable: int) -> None:
    """Refuse a file that a later release wrote."""
    if found != readable:
        raise InputError(
            f"It has format_version {found!r}, and this release reads version {readable}. "
            "Upgrade ris-gym."
        )
