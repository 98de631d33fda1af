"""Which of the user's files made a result, and whether they have changed since."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field

from ris_agents.registry import AGENTS, home_of
from ris_agents.user_code import UserCode, digest_of
from ris_gym.core.records import Frozen


class Fingerprint(Frozen):
    """The SHA-256 of the user's files. That of recorded channels is a field of their scenario."""

    agent: dict[str, str] = Field(default_factory=dict)
    """Its modules, its checkpoint and the data that it read, by their paths from its folder."""
    codebook: str | None = None
    """Of the shared codebook, if that came from a file."""


def agent_files(code: UserCode, name: object) -> dict[str, str]:
    """`Fingerprint.agent` for an agent that has played, and was asked for as `name`."""
    code.note_modules()  # It may have imported more while it played.
    files = code.files()
    home = home_of(os.fspath(name)) if files and isinstance(name, str | os.PathLike) else None
    return dict(sorted((_seen_from(home or Path.cwd(), file), x) for file, x in files.items()))


def codebook_file(codebook: Any) -> str | None:
    """`Fingerprint.codebook` for the argument `codebook`."""
    is_file = isinstance(codebook, str | os.PathLike) and Path(codebook).suffix
    return digest_of(codebook) if is_file else None


def agent_change(saved: Fingerprint | None, name: str) -> str | None:
    """Why the agent `name` is no longer the one that left `saved`, or None. No code is run."""
    if name in (*AGENTS, "genie") or (saved and not saved.agent):
        return None
    if saved is None:
        return "its result does not record which files made it"
    if (home := home_of(name)) is None:
        return "it can no longer be found"
    changed = [
        file
        for file, digest in saved.agent.items()
        if not (home / file).is_file() or digest_of(home / file) != digest
    ]
    return f"{', '.join(changed)} changed" if changed else None


def _seen_from(folder: Path, file: Path) -> str:
    """A relative path, so that a project can be moved. Windows has none between two drives."""
    return Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix()
