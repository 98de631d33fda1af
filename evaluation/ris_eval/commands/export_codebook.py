"""`ris-gym export-codebook`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options
from ris_gym.core.errors import InputError

SHARED = "shared"


def run(
    agent: Annotated[
        str,
        Argument(help=f"vqc, a checkpoint, any agent with its own codebook, or `{SHARED}`."),
    ],
    out: Annotated[Path, Option(help="The .npz, .mat or .csv file to write.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    codebook: options.CodebookName = None,
    codebook_size: options.CodebookSize = None,
) -> None:
    """Save a codebook as the hardware sets it, for a surface or for any other agent."""
    from ris_agents import AGENTS, load_agent
    from ris_eval.failures import agent_errors
    from ris_eval.tasks import task_with
    from ris_gym.codebooks.codebook import Codebook
    from ris_gym.codebooks.loading import CodebookLike, load_codebook

    if agent != SHARED and (codebook or codebook_size):
        raise InputError(f"--codebook and --codebook-size are for export-codebook {SHARED}.")
    with agent_errors(agent):
        actor = None if agent == SHARED else load_agent(agent)
        site = scenario or (None if task else getattr(actor, "trained_on", None))
        chosen = task_with(task, site, options.parse_assignments(fields))
        if actor is not None and not isinstance(actor.codebook, Codebook):
            actor.problem = chosen.problem()
            actor.setup(actor.problem)
    source: CodebookLike | None = codebook if actor is None else actor.codebook
    if actor is not None and source is None:
        raise InputError(
            f"{agent} has no codebook of its own. For the task's, use export-codebook {SHARED}."
        )
    if chosen.scenario.fixed_configurations:
        raise InputError(
            "A measured table names its configurations, and holds no phases to export."
        )
    if isinstance(source, Codebook) and not (task or site or fields or agent in AGENTS):
        as_set, warning = source, ""  # a user's own table, with no site to fit it to
    else:
        as_set = load_codebook(source, chosen.scenario, codebook_size)
        warning = chosen.scenario.unphysical
    as_set.save(out)
    print(f"{out}: {as_set}")
    if warning:
        print(f"This codebook is not for hardware. {warning}.", file=sys.stderr)
