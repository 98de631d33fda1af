"""Scenario and sweep files, in TOML."""

import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel
from tomlkit.items import Array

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
    document = tomlkit.document().add("format_version", FORMAT_VERSION)
    _fill(document, record, explained=True)
    return tomlkit.dumps(document)


def _lowered(value: Any) -> Any:
    if isinstance(value, list):
        return [_lowered(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lowered(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise InputError(f"Two of these keys differ only in letter case: {', '.join(value)}.")
    return lowered


def _fill(table: Any, record: BaseModel, explained: bool) -> None:
    """Add a record's fields: first the plain values, then the tables, as TOML requires."""
    fields = type(record).model_fields
    for name in sorted(fields, key=lambda name: bool(_records(getattr(record, name)))):
        value = getattr(record, name)
        description = fields[name].description if explained else None
        if isinstance(value, BaseModel):
            table.add(name, _table(value, description, explained))
        elif records := _records(value):
            tables = tomlkit.aot()
            tables.append(_table(records[0], description, explained))
            for each in records[1:]:
                tables.append(_table(each, None, explained=False))
            table.add(name, tables)
        elif value is not None:
            _explain(table, description)
            table.add(name, _plain(value))
        elif fields[name].default is None:
            _explain(table, description)
            _explain(table, f"{name} is unset")
        else:
            raise InputError(f"TOML cannot say that {name} is None, which is not its default.")


def _records(value: Any) -> list[BaseModel]:
    """The records that a field holds, of which each becomes a table."""
    items = value if isinstance(value, tuple | list) else [value]
    return [item for item in items if isinstance(item, BaseModel)]


def _table(record: BaseModel, description: str | None, explained: bool) -> Any:
    table = tomlkit.table(is_super_table=False)
    _explain(table, description)
    _fill(table, record, explained)
    return table


def _explain(table: Any, description: str | None) -> None:
    for line in (description or "").splitlines():
        table.add(tomlkit.comment(line))


def _plain(value: Any) -> Any:
    """A value that is not a record. A list of lists gets a line for each."""
    item = tomlkit.item(value)
    if isinstance(item, Array) and any(isinstance(each, Array) for each in item):
        item.multiline(True)
    return item
