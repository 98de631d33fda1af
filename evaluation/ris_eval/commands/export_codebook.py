"""`ris-gym export-codebook`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options
from ris_gym.core.errors import InputError


def run(
    agent: Annotated[str, Argument(help="vqc, a checkpoint, or any agent with its own codebook.")],
    out: Annotated[Path, Option(help="The .npz or .mat file to write.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
) -> None:
    """Save an agent's own codebook, for any other agent to use."""
    from ris_agents import load_agent
    from ris_eval.failures import agent_errors
    from ris_gym.codebooks.codebook import Codebook
    from ris_gym.codebooks.loading import load_codebook

    chosen = options.chosen_task(task, scenario, fields)
    with agent_errors(agent):
        actor = load_agent(agent)
        if not isinstance(actor.codebook, Codebook):
            actor.problem = chosen.problem()
            actor.setup(actor.problem)
    if (codebook := actor.codebook) is None:
        raise InputError(f"{agent} has no codebook of its own.")
    if not isinstance(codebook, Codebook):
        codebook = load_codebook(codebook, chosen.scenario)
    codebook.save(out)
    print(f"{out}: {codebook}")
