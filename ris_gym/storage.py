"""Writing files so that an interruption never leaves half of one."""

import os
import uuid
from pathlib import Path

from ris_gym.errors import InputError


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
