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
from ris_eval.result import Failure, Origin, Request, Result, Track
from ris_eval.statistics import summarise, summarise_link
from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text, reading
from ris_gym.core.records import Frozen, validated
from ris_gym.core.storage import check_format_version, write_atomically
from ris_gym.families.loading import load_scenario
from ris_gym.physics.scenario import Scenario

FORMAT_VERSION = 2
"""Version 2 added `fingerprint` and `offsets_m`, moving users and the rate objective."""
MAX_BYTES = 2**30
SAVED_DIGITS = 5
"""Of each error and offset in a saved result. The summary figures keep all of theirs."""

Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
"""Checked in compiled code, since a folder of results holds a million numbers."""
Size = Annotated[Finite, Field(ge=0, le=1e12)]
Points = list[list[Finite]] | None
Paths = list[list[list[Finite]]] | None
_LINK_ARRAYS = ("rates", "gains", "genie_rates")


class _Record(Origin):
    """What a file must hold. Its summary figures follow from the arrays of a subclass."""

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


class _StillRecord(_Record):
    errors_m: Annotated[list[Size], Field(min_length=1)]
    positions: Points = None
    estimates: Points = None
    offsets_m: Points = None


class _WalkRecord(_Record):
    errors_m: Annotated[list[list[Size]], Field(min_length=1)]
    positions: Paths = None
    estimates: Paths = None
    offsets_m: Paths = None


class _LinkRecord(_Record):
    rates: Annotated[list[Size], Field(min_length=1)]
    gains: list[Annotated[Finite, Field(ge=0, le=1e100)]]
    genie_rates: list[Size]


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
        name: [end if math.isfinite(end) else None for end in each[1:]] for name, each in figures
    }
    for field in fields(outcome):
        value = getattr(outcome, field.name)
        if isinstance(value, Frozen):
            value = value.model_dump(mode="json")
        record[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    positions = record.pop("known_positions")
    for name in _LINK_ARRAYS if outcome.rates is None else ("errors_m", "offsets_m"):
        del record[name]
    if outcome.rates is not None:
        return record | {name: _rounded(getattr(outcome, name)) for name in _LINK_ARRAYS * compact}
    if compact:
        record["errors_m"], record["offsets_m"] = map(
            _rounded, (outcome.errors_m, outcome.offsets_m)
        )
        needs_files = outcome.scenario.is_recorded or "source_digest" in record["scenario"]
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
    scenario = load_scenario(validated(_Record, record, "result field").scenario)
    if scenario.has_data_step:
        values = dict(validated(_LinkRecord, record, "result field"))
        shape = (len(values["rates"]),)
        link: Any = {name: _array(name, values[name], shape) for name in _LINK_ARRAYS}
        values |= link | dict.fromkeys(["known_positions", "offsets_m"])
        values["errors_m"], source, figures = np.empty((*shape, 0)), "rates", summarise_link(**link)
    else:
        values = _located(record, scenario)
        source, figures = "errors_m", summarise(values["errors_m"])
    values["scenario"] = scenario
    result = Result(**values)
    found = {name: each.value for name, each in figures.items()} | {"episodes": result.episodes}
    for name, value in found.items():
        claimed, allowed = record.get(name), 1e-3 if name == "gain_db" else 1e-4 * value
        if not isinstance(claimed, int | float) or not abs(claimed - value) <= allowed:
            raise InputError(f"it says {name} is {claimed}, but its {source} give {value:.5g}.")
    return result


def _located(record: dict[str, Any], scenario: Scenario) -> dict[str, Any]:
    """The fields of a result whose objective is the position."""
    moves = scenario.frames > 1
    values = dict(validated(_WalkRecord if moves else _StillRecord, record, "result field"))
    shape = (len(values["errors_m"]), *[len(scenario.scored_frames)] * moves)
    values["errors_m"] = _array("errors_m", values["errors_m"], shape)
    positions, estimates, offsets = (
        _array(name, rows, (*shape, scenario.area.dimensions))
        if (rows := values.pop(name))
        else None
        for name in ("positions", "estimates", "offsets_m")
    )
    if positions is not None and estimates is not None:
        offsets = estimates - positions
    return values | {"known_positions": positions, "offsets_m": offsets}


def _array(name: str, rows: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    if (array := numeric(name, rows)).shape != shape:
        raise InputError(
            f"Expected {name} to have the shape {shape} for its {shape[0]:,} episodes, "
            f"got {array.shape}."
        )
    return array
