"""`ris-gym render`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options


def run(
    agent: Annotated[str, Argument(help="A name, file.py:Class, module:Class or a checkpoint.")],
    out: Annotated[Path, Option(help="The GIF to write.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    episode: Annotated[int, Option(min=0, help="Which episode of the test stream.")] = 0,
    seed: options.Seed = 0,
) -> None:
    """Animate one episode of an agent."""
    from ris_eval.animation import animate
    from ris_eval.failures import agent_errors

    with agent_errors(agent):
        ending = animate(agent, options.chosen_task(task, scenario, fields), out, episode, seed)
    print(f"{out}: episode {episode}, {ending}")
