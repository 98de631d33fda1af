"""Results as versioned JSON."""

import json
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from ris_eval.result import Failure, Origin, Request, Result, Track
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text, reading
from ris_gym.core.records import Frozen, Number, validated
from ris_gym.core.storage import check_format_version, write_atomically
from ris_gym.families.loading import load_scenario

FORMAT_VERSION = 1
MAX_BYTES = 2**30
SAVED_DIGITS = 5
"""Of each error in a saved result. The summary figures keep all of theirs."""

Size = Annotated[Number, Field(ge=0, le=1e12)]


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
    track: Track
    estimator: str
    control_bits: int
    setup_seconds: Size
    seconds_per_episode: Size
    rescored_rmse_m: Size | None
    bound_rmse_m: Size | None
    errors_m: Annotated[list[Size], Field(min_length=1)]
    positions: tuple[tuple[float, float], ...] = ()
    estimates: tuple[tuple[float, float], ...] = ()


def to_record(outcome: Result | Failure, compact: bool = False) -> dict[str, Any]:
    """Every attribute under its own name, in types that JSON holds.

    `compact` rounds the errors and leaves out the positions and estimates, which a rerun gives.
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
    if compact:
        del record["positions"], record["estimates"]
        record["errors_m"] = [float(f"{error:.{SAVED_DIGITS}g}") for error in record["errors_m"]]
    return record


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
    values |= {name: np.reshape(values[name], (-1, 2)) for name in ("positions", "estimates")}
    values |= {"errors_m": np.array(values["errors_m"])}
    values["scenario"] = load_scenario(values["scenario"])
    result = Result(**values)
    figures = {name: each.value for name, each in result.intervals.items()}
    for name, value in (figures | {"episodes": result.episodes}).items():
        claimed = record.get(name)
        if not isinstance(claimed, int | float) or abs(claimed - value) > 1e-4 * value:
            raise InputError(f"it says {name} is {claimed}, but its errors_m give {value:.5g}.")
    return result
