"""Which of the user's files made a result, and whether they have changed since."""

import glob
import os
from pathlib import Path
from typing import Any

from pydantic import Field

from ris_agents.registry import AGENTS, home_of
from ris_agents.user_code import UserCode
from ris_agents.user_data import digest_of, digest_of_search
from ris_gym.codebooks.loading import is_file
from ris_gym.core.records import Frozen

FOLD = "{fold}"
"""In an agent's name, stands for the number of each fold in a cross-validation."""


class Fingerprint(Frozen):
    """The SHA-256 of the user's files. That of recorded channels is a field of their scenario."""

    agent: dict[str, str] = Field(default_factory=dict)
    """Its modules, its checkpoint and the data that it read, by their paths from its folder."""
    searches: dict[str, str] = Field(default_factory=dict)
    """Of the names that each glob pattern matched: where the agent looked for files."""
    codebook: str | None = None
    """Of the shared codebook, if that came from a file."""


def fingerprint_of(code: UserCode | None, name: object, codebook: str | None) -> Fingerprint:
    """For an agent that has played and was asked for as `name`, and the digest of its codebook."""
    if code is None:
        return Fingerprint(codebook=codebook)
    code.note_modules()  # It may have imported more while it played.
    files = code.files()
    named = home_of(os.fspath(name)) if files and isinstance(name, str | os.PathLike) else None
    home = named or Path.cwd()
    patterns = [
        f"{glob.escape(_seen_from(home, folder))}/{pattern}".removeprefix("./")
        for folder, pattern in (code.data.searches if named else ())
    ]
    return Fingerprint(
        agent=dict(sorted((_seen_from(home, file), digest) for file, digest in files.items())),
        searches={pattern: digest_of_search(home, pattern) for pattern in sorted(patterns)},
        codebook=codebook,
    )


def codebook_file(codebook: Any) -> str | None:
    """`Fingerprint.codebook` for the argument `codebook`."""
    return digest_of(codebook) if is_file(codebook) else None


def agent_change(saved: Fingerprint | None, name: str) -> str | None:
    """Why the agent `name` is no longer the one that left `saved`, or None. No code is run."""
    if name in (*AGENTS, "genie") or (saved and not saved.agent):
        return None
    if saved is None:
        return "its result does not record which files made it"
    if (home := home_of(name.replace(FOLD, "0"))) is None:
        return "it can no longer be found"
    changed = [
        file
        for file, digest in saved.agent.items()
        if not (home / file).is_file() or digest_of(home / file) != digest
    ]
    changed += [
        pattern
        for pattern, digest in saved.searches.items()
        if digest_of_search(home, pattern) != digest
    ]
    return f"{', '.join(changed)} changed" if changed else None


def _seen_from(folder: Path, file: Path) -> str:
    """A relative path, so that a project can be moved. Windows has none between two drives."""
    return Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix()
