"""Turning a name, a file, a mapping or a scenario, plus changed fields, into a scenario."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ris_gym.core.errors import InputError, one_of
from ris_gym.core.files.access import reading
from ris_gym.core.files.arrays import ARRAY_SUFFIXES
from ris_gym.core.files.table import TABLE_SUFFIXES
from ris_gym.core.files.toml import read_toml
from ris_gym.core.records import validated
from ris_gym.families.catalog import SCENARIOS
from ris_gym.families.measured.file import holds_readings
from ris_gym.families.measured.scenario import measured_fields
from ris_gym.families.own.files import FILE_OF, names_code, scenario_in_code
from ris_gym.families.own.scenario import OwnScenario, saved_scenario
from ris_gym.families.recorded.scenario import recorded_fields
from ris_gym.physics.family import family_named
from ris_gym.physics.scenario import Scenario

ScenarioLike = str | os.PathLike[str] | Scenario | Mapping[str, Any]
READING_FIELDS = ("layout", "heights")
"""The fields that say how a data file is to be read."""
GEOMETRY = "geometry"
"""As an assumed scenario: the geometric model of the site that was traced."""


def load_scenario(name_or_path: ScenarioLike = "siso", **fields: Any) -> Scenario:
    """An immutable, validated scenario, with `fields` changed.

    The source is a built-in name, a TOML file, recorded channels, a measured table, a scenario
    or its `model_dump()`. It may also be `file.py:NAME` or `package.module:NAME`, which runs that
    code. A mapping changes only its own keys: `bs={"antennas": 4}` keeps the BS in place.
    """
    return scenario_with(name_or_path, fields)


def scenario_with(
    source: ScenarioLike, fields: Mapping[str, Any], options: Iterable[str] = ()
) -> Scenario:
    """`load_scenario` for a caller with `options` of its own, which a wrong name may have meant."""
    scenario, options = _resolved(source, fields), list(options)
    if "folds" in fields and "folds" not in type(scenario).model_fields:
        raise InputError(
            f"folds are for recorded channels and measured tables. {scenario.name!r} is simulated, "
            "so each of its episodes has a new user already."
        )
    for name in fields if options else ():
        one_of("option", name, [*options, *type(scenario).model_fields])
    if not fields:
        return scenario
    changed = _merged(scenario.model_dump(), fields)
    if "family" in fields:
        return _built(changed)
    return validated(type(scenario), changed, "scenario field")


def assumption(truth: Scenario, assumed: ScenarioLike) -> Scenario:
    """The scenario that the option `assumed_scenario` names, when `truth` makes the pilots."""
    if isinstance(assumed, str) and assumed == GEOMETRY:
        return truth.as_modelled()
    return truth.split_alike(load_scenario(assumed))


def _resolved(source: ScenarioLike, changes: Mapping[str, Any]) -> Scenario:
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Mapping):
        return saved_scenario(source) if "source_digest" in source else _built(source)
    if isinstance(source, str | os.PathLike) and names_code(os.fspath(source)):
        return _in_code(os.fspath(source))
    if not isinstance(source, os.PathLike) and not (
        isinstance(source, str) and Path(source).suffix
    ):
        return SCENARIOS[one_of("scenario", source, SCENARIOS)]
    with reading(source) as file:
        if file.suffix.lower() in (*ARRAY_SUFFIXES, *TABLE_SUFFIXES):
            return _built(_data_fields(file, *map(changes.get, READING_FIELDS)))
        if file.suffix.lower() != ".toml":
            raise InputError("Expected a scenario file that ends in .toml, .npz, .mat or .csv.")
        fields = {"name": file.stem} | read_toml(file)
        if "extends" in fields:
            base = SCENARIOS[
                one_of("built-in scenario to extend", fields.pop("extends"), SCENARIOS)
            ]
            fields = _merged(base.model_dump(), fields)
        elif "family" not in fields:
            raise InputError('Expected a key `extends`, as in extends = "siso", or else `family`.')
        return _built(fields)


def _data_fields(file: Path, layout: Any, heights: Any) -> dict[str, Any]:
    if layout is not None:
        one_of("layout", layout, ("rows", "columns"))
    if holds_readings(file):
        return measured_fields(file, layout)
    return recorded_fields(file, layout, heights)


def _in_code(name: str) -> Scenario:
    scenario = scenario_in_code(name)
    if type(scenario) in FILE_OF and not isinstance(scenario, OwnScenario):
        raise InputError(
            f"Expected {type(scenario).__name__} to be a subclass of ris_gym.channels.OwnScenario, "
            "which ties results to the model's source."
        )
    return scenario


def _built(fields: Mapping[str, Any]) -> Scenario:
    return validated(family_named(fields.get("family")).scenario, fields, "scenario field")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if merged.get("polygon") and {"x", "y"} & set(changes):  # a new rectangle replaces it
        merged["polygon"] = None
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged
