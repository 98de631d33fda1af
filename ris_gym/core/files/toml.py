"""Scenario and sweep files, in TOML."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text
from ris_gym.core.storage import check_format_version

FORMAT_VERSION = 1
MAX_BYTES = 1_000_000


def read_toml(file: Path) -> dict[str, Any]:
    """The file's fields, under lower-case names."""
    try:
        fields = _lowered(tomllib.loads(read_text(file, MAX_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None
    check_format_version(fields.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return fields


def to_toml(record: BaseModel) -> str:
    """A file that loads as this record, with each field explained."""
    return "\n".join([f"format_version = {FORMAT_VERSION}", *_lines(record, True), ""])


def _lowered(value: Any) -> Any:
    if isinstance(value, list):
        return [_lowered(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lowered(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise InputError(f"Two of these keys differ only in letter case: {', '.join(value)}.")
    return lowered


def _lines(model: BaseModel, explained: bool) -> Iterator[str]:
    """Plain values, then the tables, as TOML requires."""
    tables: list[str] = []
    for name, field in type(model).model_fields.items():
        value = getattr(model, name)
        comment = [f"# {line}" for line in (field.description or "").splitlines() if explained]
        if isinstance(value, BaseModel):
            tables += ["", *comment, f"[{name}]", *_lines(value, explained)]
        elif isinstance(value, tuple) and isinstance(value[0], BaseModel):
            for index, item in enumerate(value):
                tables += ["", *comment * (index == 0), f"[[{name}]]", *_lines(item, index == 0)]
        else:
            yield from comment
            text = (
                json.dumps(value, ensure_ascii=False)
                if not isinstance(value, float)
                else repr(value)
            )
            yield f"# {name} is unset" if value is None else f"{name} = {text}"
    yield from tables
