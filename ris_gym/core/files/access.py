"""Opening a user's file: that it exists, that it is not too large, and naming it in errors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ris_gym.core.errors import InputError


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields the path of an existing file, and puts it in front of any `InputError`."""
    try:
        if not Path(path).is_file():
            raise InputError("no such file.")
        yield Path(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def check_bytes(size: int, limit: int) -> None:
    """Refuse a file past its limit."""
    if size > limit:
        raise InputError(f"It holds {size:,} bytes, and the limit for its kind is {limit:,}.")


def read_text(file: Path, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes."""
    check_bytes(file.stat().st_size, limit)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("Expected text in UTF-8. Save it with that encoding.") from None
