"""Folders of results: a lock on each, and a place for what is outdated."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ris_eval.text import printable
from ris_gym.core.errors import InputError

OUTDATED = "outdated"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder`, and keep other runs out of it. A run that is killed lets go of it too."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(
                f"Another run is writing to {folder}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot create the folder {folder}: {error.strerror}.") from error
        yield


def set_aside(file: Path) -> Path:
    """Move a result into the subfolder `outdated`, where it replaces nothing."""
    folder = file.with_name(OUTDATED)
    folder.mkdir(exist_ok=True)
    return file.rename(unused_path(folder, file.stem, file.suffix))


def unused_path(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of stem, stem-2, stem-3, … that does not exist."""
    paths = (folder / f"{stem}{f'-{repeat}' * (repeat > 1)}{suffix}" for repeat in count(1))
    return next(path for path in paths if not path.exists())


def say(text: str) -> None:
    """Tell the user what is being kept or run again, on standard error."""
    print(printable(text), file=sys.stderr)
