"""The data files that a user's agent reads, and those that it looks for.

Python announces every file that it opens and every folder that it searches, as audit events. It
cannot announce what a compiled library opens, nor does it announce a test of whether a file exists.
Those files are found by their names in the agent's source and settings.
"""

import glob
import importlib.util
import os
import re
import sysconfig
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

LISTINGS = ("os.listdir", "os.scandir")
EVENTS = {"open", *LISTINGS, "os.walk", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"}
"""The audit events that `UserData.hear` understands."""
OUR_PACKAGES = ("ris_gym", "ris_agents", "ris_eval")
_SYSTEM_FOLDERS = (
    os.path.realpath(sysconfig.get_path("stdlib")),
    sysconfig.get_path("stdlib"),
    *("/etc", "/proc", "/sys", "/usr/share"),
)
_NUMBA_SUFFIXES = (".nbi", ".nbc")
"""Numba's compiled code, which follows from the source."""
_NATIVE_SUFFIXES = (".safetensors", ".h5", ".hdf5", ".onnx", ".pt", ".pth", ".parquet")
"""Compiled libraries open these without telling Python."""
_SETTINGS_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".txt")
_DATA_SUFFIXES = (
    *(*_NATIVE_SUFFIXES, *_SETTINGS_SUFFIXES),
    *(".npy", ".npz", ".mat", ".csv", ".zip", ".pkl", ".ckpt"),
)
_MAX_SETTINGS_BYTES = 100_000
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND


def digest_of(file: str | os.PathLike[str]) -> str | None:
    """The SHA-256 of a file, or None if it cannot be read."""
    try:
        with open(file, "rb") as stream:
            return file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


def digest_of_search(folder: Path, pattern: str) -> str:
    """The SHA-256 of the names in `folder` that match a glob pattern."""
    names = glob.glob(pattern, root_dir=folder, recursive=True)
    found = sorted(Path(name).as_posix() for name in names if "__pycache__" not in name)
    return sha256(os.fsencode("\n".join(found))).hexdigest()


def is_installed(file: Path) -> bool:
    """Whether a file belongs to Python, to an installed library or to the system."""
    in_library = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return in_library or any(map(file.is_relative_to, _SYSTEM_FOLDERS))


class UserData:
    """The data of one agent. `package` is its own package, which counts even if it is installed."""

    def __init__(self, package: str | None) -> None:
        self._package = package
        self._digests: dict[Path, str | None] = {}
        """By file: its digest when it was first read, or None for one that the agent writes."""
        self.searches: set[tuple[Path, str]] = set()
        """Each folder and glob pattern under which a new file might change what the agent does."""

    def files(self) -> dict[Path, str]:
        """The SHA-256 of each file that the agent has read and not written."""
        return {file: digest for file, digest in self._digests.items() if digest and file.exists()}

    def note_file(self, path: str | os.PathLike[str]) -> None:
        """Count a file that is read."""
        if (file := _absolute(path)) in self._digests:
            return
        self._digests[file] = None  # first, because taking its digest opens it again
        self._digests[file] = digest_of(file)
        if file.suffix in _SETTINGS_SUFFIXES:
            with suppress(OSError), file.open(errors="replace") as stream:
                for word in re.findall(r"[\w./\\{}-]+", stream.read(_MAX_SETTINGS_BYTES)):
                    if word.endswith(_NATIVE_SUFFIXES):
                        self.note_name(word, file.parent)

    def note_name(self, text: str, folder: Path) -> None:
        """Count the data file that a string in a file of `folder` may name."""
        if not text.endswith(_DATA_SUFFIXES) or not text.isprintable():
            return
        exact = [file for file in (folder / text, Path(text)) if os.path.isfile(file)]
        if text.endswith(_NATIVE_SUFFIXES):
            for file in exact or _files_ending_in(text, folder):
                self.note_file(file)
        if not exact and Path(text).suffix and "*" not in text:  # as in `if weights.exists():`
            self._note_absent(folder / text)
            self._note_absent(text)
            self.searches.add((folder, "*/" + glob.escape(Path(text).name)))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Take in one of `EVENTS`, which the agent has caused."""
        if isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0] or ".")
        if event == "open":
            self._opened(_absolute(path), bool(arguments[2] & _WRITING))
        elif event == "glob.glob/2":
            self._searched(Path(os.fsdecode(arguments[2] or "."), path))
        elif event.startswith("pathlib"):
            self._searched(Path(glob.escape(path), "**" * event.endswith("rglob"), arguments[1]))
        else:
            self._searched(Path(glob.escape(path), "*" if event in LISTINGS else "**"))

    def _opened(self, file: Path, written: bool) -> None:
        if file.parent.name == "__pycache__":
            if file.suffix != ".pyc" or written:
                return
            with suppress(ValueError):
                file = Path(importlib.util.source_from_cache(str(file)))
        if not self._is_users(file) or file.suffix in _NUMBA_SUFFIXES:
            return
        if written:
            self._digests[file] = None
        elif file.is_file():
            self.note_file(file)
        elif not file.exists():
            self._note_absent(file)

    def _searched(self, pattern: Path) -> None:
        """Keep the part of `pattern` before its first wildcard apart, as the folder."""
        folder = next((x for x in pattern.parents if not re.search(r"[*?[]", str(x))), pattern)
        if self._is_users(_absolute(pattern)):
            self.searches.add((_absolute(folder), pattern.relative_to(folder).as_posix()))

    def _note_absent(self, path: str | Path) -> None:
        file = _absolute(path)
        self.searches.add((file.parent, glob.escape(file.name)))

    def _is_users(self, file: Path) -> bool:
        if file.suffix == ".py" and not set(OUR_PACKAGES).isdisjoint(file.parts):
            return False
        return self._package in file.parts or not is_installed(file)


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Links stay in the path, since `best.pt` may later point to another checkpoint."""
    file = Path(path).absolute()
    return file.parent.resolve() / file.name if ".." in file.parts else file


def _files_ending_in(text: str, folder: Path) -> list[Path]:
    """Those in or just below `folder` whose names end as a name, a template or a pattern does."""
    ending = "*" + glob.escape(re.split(r"[*}]", Path(text).name)[-1])
    near = [*folder.glob(ending), *folder.glob(f"*/{ending}")]
    return [file for file in near if file.parent.suffix != ".work"]
