"""Turning a name, a mapping or a scenario, plus changed fields, into a validated scenario."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ris_gym.errors import InputError, one_of, unknown_name
from ris_gym.scenarios.base import Scenario
from ris_gym.scenarios.catalog import SCENARIOS
from ris_gym.scenarios.far_field import FarFieldScenario
from ris_gym.scenarios.room import RoomScenario

ScenarioLike = str | Scenario | Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)

FAMILIES: dict[str, type[Scenario]] = {"far-field": FarFieldScenario, "room": RoomScenario}


def load_scenario(name_or_path: ScenarioLike = "siso", **fields: Any) -> Scenario:
    """A built-in scenario, a scenario object or its `model_dump()`, with `fields` changed.

    A mapping changes only the keys that it names: `bs={"antennas": 4}` keeps the BS in place.
    """
    source = name_or_path
    if not isinstance(source, Scenario | Mapping):
        source = SCENARIOS[one_of("scenario", source, SCENARIOS)]
    if isinstance(source, Scenario):
        if not fields:
            return source
        source = source.model_dump()
    values = _merged(source, fields)
    family = FAMILIES[one_of("scenario family", values.get("family"), FAMILIES)]
    return validated(family, values, "scenario field")


def validated(model: type[Model], values: Mapping[str, Any], kind: str) -> Model:
    """Build a pydantic model, or raise one message that names the first wrong field."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        raise first_mistake(model, failure, kind) from None


def first_mistake(model: type[BaseModel], failure: ValidationError, kind: str) -> InputError:
    """Pydantic's failure as one message."""
    errors = failure.errors()
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    field = ".".join(map(str, error["loc"]))
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
        return unknown_name(kind, field, model.model_fields)
    if not field:
        return InputError(f"Inconsistent {kind}s: {reason}.")
    if error["type"] == "missing":
        return InputError(f"The {kind} {field!r} is missing.")
    return InputError(f"Invalid {kind} {field}={error['input']!r}: {reason}.")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged
