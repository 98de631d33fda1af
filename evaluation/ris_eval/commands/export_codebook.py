"""`ris-gym export-codebook`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options
from ris_gym.errors import InputError


def run(
    agent: Annotated[str, Argument(help="vqc, a checkpoint, or any agent with its own codebook.")],
    out: Annotated[Path, Option(help="The .npz or .mat file to write.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
) -> None:
    """Save an agent's own codebook, for any other agent to use."""
    from ris_agents import load_agent
    from ris_gym.codebooks import Codebook, load_codebook

    actor, chosen = load_agent(agent), options.chosen_task(task, scenario, fields)
    codebook = actor.codebook
    if not isinstance(codebook, Codebook):
        actor.problem = chosen.problem()
        actor.setup(actor.problem)
        if actor.codebook is None:
            raise InputError(f"{agent} has no codebook of its own.")
        codebook = load_codebook(actor.codebook, chosen.scenario)
    codebook.save(out)
    print(f"{out}: {codebook}")
