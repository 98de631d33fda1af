"""Immutable, validated records, and pydantic's failures as one plain message."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ris_gym.core.errors import InputError, unknown_name

Model = TypeVar("Model", bound=BaseModel)


def not_boolean(value: Any) -> Any:
    """Refuse true and false, which pydantic would take for 1 and 0."""
    if isinstance(value, bool | np.bool_):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, BeforeValidator(not_boolean), Field(ge=1)]
Number = Annotated[float, BeforeValidator(not_boolean), Field(allow_inf_nan=False)]


class Frozen(BaseModel):
    """An immutable, hashable record that refuses unknown fields."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True
    )


def validated(model: type[Model], values: Mapping[str, Any], kind: str) -> Model:
    """Build a pydantic model, or raise one message that names the first wrong field."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        raise first_mistake(model, failure, kind) from None


def first_mistake(model: type[BaseModel], failure: ValidationError, kind: str) -> InputError:
    """An unknown key comes first, because a misspelt one also leaves the right one missing."""
    errors = failure.errors()
    error = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    field = ".".join(map(str, error["loc"]))
    reason = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        prefix, owner = field.removesuffix(str(error["loc"][-1])), model
        for step in error["loc"][:-1]:
            owner = _inner(owner.model_fields[step].annotation) if isinstance(step, str) else owner
        return unknown_name(kind, field, [prefix + name for name in owner.model_fields])
    if not field:
        return InputError(f"Inconsistent {kind}s: {reason}.")
    if error["type"] == "missing":
        return InputError(f"The {kind} {field!r} is missing.")
    return InputError(f"Invalid {kind} {field}={error['input']!r:.200}: {reason}.")


def _inner(annotation: Any) -> type[BaseModel]:
    """The model in `Model`, `Model | None` or `tuple[Model, ...]`."""
    return next(iter(get_args(annotation)), annotation)
