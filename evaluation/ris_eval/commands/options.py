"""Options that several subcommands share."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ris_gym.core.errors import InputError

if TYPE_CHECKING:
    from ris_eval.tasks import Task

TaskName = Annotated[str | None, Option("--task", help="A task from `ris-gym list`; default siso.")]
ScenarioName = Annotated[
    str | None, Option("--scenario", help="A name, a TOML file, recorded channels or FILE.py:NAME.")
]
Fields = Annotated[
    list[str] | None,
    Option("--set", metavar="FIELD=VALUE", help="Change a scenario field. May be repeated."),
]
Episodes = Annotated[int | None, Option(min=1, help="How many to run; default the task's number.")]
AssumedScenario = Annotated[
    str | None,
    Option(help="What the agent and the estimator take the scenario to be, or geometry."),
]
CodebookName = Annotated[str | None, Option(help="A kind or file, as the shared codebook.")]
CodebookSize = Annotated[int | None, Option(help="The size of a built-in kind of codebook.")]
Folds = Annotated[
    int | None, Option(help="Cross-validate recorded channels or a table, in so many folds.")
]
Seed = Annotated[int, Option(min=0, help="Names the stream of episodes.")]

_WORDS = {"none": None, "true": True, "false": False}


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """`NAME=VALUE` pairs as a mapping. A value is JSON or text, and `a.b=1` is nested."""
    values: dict[str, Any] = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Expected NAME=VALUE, got {assignment!r}.")
        *parents, key = name.split(".")
        level = values
        for parent in parents:
            level = level.setdefault(parent, {})
            if not isinstance(level, dict):
                raise InputError(f"{parent} is set both whole and in part.")
        try:
            level[key] = json.loads(text)
        except ValueError:
            level[key] = _WORDS.get(text.lower(), text)
    return values


def chosen_task(
    task: str | None, scenario: str | None, fields: list[str] | None, folds: int | None = None
) -> "Task":
    """The task that `--task`, `--scenario`, `--set` and `--folds` describe together."""
    from ris_eval.tasks import task_with

    given = parse_assignments(fields) | ({} if folds is None else {"folds": folds})
    return task_with(task, scenario, given)
