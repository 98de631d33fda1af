"""The options that `plot` and `table` share."""

from typing import Annotated

from typer import Option

from ris_gym.core.errors import InputError

Tasks = Annotated[list[str] | None, Option("--task", help="Keep only this task. May be repeated.")]
Agents = Annotated[
    list[str] | None, Option("--agent", help="Keep only this agent. May be repeated.")
]
Conditions = Annotated[
    list[str] | None,
    Option("--where", metavar="COLUMN=VALUE", help="Keep only such rows. May be repeated."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace --out if it exists.")]


def where(
    tasks: list[str] | None, agents: list[str] | None, conditions: list[str] | None
) -> dict[str, list[str]]:
    """The values to keep, by column."""
    kept = {name: list(values) for name, values in (("task", tasks), ("agent", agents)) if values}
    for condition in conditions or ():
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"Expected COLUMN=VALUE, got {condition!r}.")
        kept.setdefault(name.strip(), []).append(value.strip())
    return kept
