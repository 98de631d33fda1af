"""Results as versioned JSON."""

import json
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from ris_eval.fingerprints import Fingerprint
from ris_eval.result import Failure, Origin, Request, Result, Track, has_recorded_users
from ris_eval.statistics import summarise
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text, reading
from ris_gym.core.records import Frozen, validated
from ris_gym.core.storage import check_format_version, write_atomically
from ris_gym.families.loading import load_scenario

FORMAT_VERSION = 2
"""Version 2 added `fingerprint` and `offsets_m`."""
MAX_BYTES = 2**30
SAVED_DIGITS = 5
"""Of each error and offset in a saved result. The summary figures keep all of theirs."""

Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
"""Checked in compiled code, since a folder of results holds a million numbers."""
Size = Annotated[Finite, Field(ge=0, le=1e12)]
Points = list[list[Finite]] | None


class _Record(Origin):
    """What a file must hold. Its summary figures follow from `errors_m`."""

    model_config = ConfigDict(extra="ignore")

    agent: str
    task: str
    task_version: int
    scenario: dict[str, Any]
    split: Literal["train", "validation", "test"]
    seed: Annotated[int, Field(ge=0)]
    request: Request
    versions: dict[str, str]
    fingerprint: Fingerprint | None = None
    track: Track
    estimator: str
    control_bits: int
    setup_seconds: Size
    seconds_per_episode: Size
    rescored_rmse_m: Size | None
    bound_rmse_m: Size | None
    errors_m: Annotated[list[Size], Field(min_length=1)]
    positions: Points = None
    estimates: Points = None
    offsets_m: Points = None


def to_record(outcome: Result | Failure, compact: bool = False) -> dict[str, Any]:
    """Every attribute under its own name, in types that JSON holds.

    `compact` rounds the errors, gives the estimates as rounded offsets from the positions, and
    leaves out the positions if the stream gives them again without any of the user's files.
    """
    record: dict[str, Any] = {"format_version": FORMAT_VERSION}
    if isinstance(outcome, Failure):
        return record | outcome.model_dump()
    figures = outcome.intervals.items()
    record |= {"episodes": outcome.episodes} | {name: each.value for name, each in figures}
    record["intervals"] = {
        name: [each.low, each.high if math.isfinite(each.high) else None] for name, each in figures
    }
    for field in fields(outcome):
        value = getattr(outcome, field.name)
        if isinstance(value, Frozen):
            value = value.model_dump(mode="json")
        record[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    positions = record.pop("known_positions")
    if compact:
        record["errors_m"], record["offsets_m"] = map(
            _rounded, (outcome.errors_m, outcome.offsets_m)
        )
        needs_files = has_recorded_users(outcome.scenario) or "source_digest" in record["scenario"]
        return record | ({"positions": positions} if needs_files else {})
    del record["offsets_m"]
    return record | {name: getattr(outcome, name).tolist() for name in ("positions", "estimates")}


def _rounded(values: np.ndarray | None) -> list[Any] | None:
    if values is None:
        return None
    digits = [float(f"{value:.{SAVED_DIGITS}g}") for value in values.ravel().tolist()]
    return np.reshape(digits, values.shape).tolist()


def save_result(
    outcome: Result | Failure, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write the compact record, one field a line."""
    lines = (
        f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}"
        for name, value in to_record(outcome, compact=True).items()
    )
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode(), overwrite)


def result_files(folder: Path) -> list[Path]:
    """Those that a leaderboard wrote, which are named TASK--AGENT.json."""
    return sorted(folder.glob("*--*.json"))


def load_result(path: str | os.PathLike[str]) -> Result | Failure:
    """Read a file from a leaderboard or from `evaluate --json`. No agent is loaded."""
    with reading(path) as file:
        try:
            record = json.loads(read_text(file, MAX_BYTES))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"not JSON ({error}).") from error
        return _from_record(record)


def _from_record(record: Any) -> Result | Failure:
    if not isinstance(record, dict) or "format_version" not in record:
        raise InputError("not a ris-gym result.")
    check_format_version(record.pop("format_version"), FORMAT_VERSION)
    if "failure" in record:
        return validated(Failure, record, "result field")
    values = dict(validated(_Record, record, "result field"))
    errors = values["errors_m"] = np.array(values["errors_m"])
    positions, estimates, offsets = (
        _points(name, values.pop(name), len(errors))
        for name in ("positions", "estimates", "offsets_m")
    )
    if positions is not None and estimates is not None and positions.shape == estimates.shape:
        offsets = estimates - positions
    values["scenario"] = load_scenario(values["scenario"])
    result = Result(**values, known_positions=positions, offsets_m=offsets)
    figures = {name: each.value for name, each in summarise(errors).items()}
    for name, value in (figures | {"episodes": result.episodes}).items():
        claimed = record.get(name)
        if not isinstance(claimed, int | float) or abs(claimed - value) > 1e-4 * value:
            raise InputError(f"it says {name} is {claimed}, but its errors_m give {value:.5g}.")
    return result


def _points(name: str, rows: list[list[float]] | None, episodes: int) -> np.ndarray | None:
    if not rows:
        return None
    if len(rows) != episodes or len(set(map(len, rows))) > 1:
        raise InputError(f"Expected {name} to have one point for each of the {episodes:,} errors.")
    return np.array(rows)
