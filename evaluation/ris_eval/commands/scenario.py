"""`ris-gym scenario`."""

from typing import Annotated

from typer import Argument

from ris_eval.commands import options


def run(
    name: Annotated[str, Argument(help="A scenario, a task or a file.")],
    fields: options.Fields = None,
) -> None:
    """Print a scenario as a commented TOML file, to edit into your own site."""
    from ris_eval.tasks import TASKS
    from ris_gym.core.files.toml import to_toml

    task, scenario = (name, None) if name in TASKS else (None, name)
    print(to_toml(options.chosen_task(task, scenario, fields).scenario), end="")
