"""`ris-gym train`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options


def run(
    agent: Annotated[str, Argument(help="vqc, lstm, dnn-*, ppo, a2c, recurrent-ppo or sac.")],
    out: Annotated[Path, Option(help="The checkpoint to write. Its logs go in OUT.run/.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    preset: Annotated[str, Option(help="default or paper.")] = "default",
    settings: Annotated[
        list[str] | None,
        Option("--with", metavar="SETTING=VALUE", help="Change the preset. May be repeated."),
    ] = None,
    episodes: Annotated[
        int | None, Option(help="Stop after this many; by default the agent's usual number.")
    ] = None,
    minutes: Annotated[float | None, Option(help="Fit the run into this time.")] = None,
    seed: options.Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    start_from: Annotated[
        Path | None, Option(help="A checkpoint whose network to go on from.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train an agent, and save it as a checkpoint."""
    from ris_eval.training import train

    made = train(
        agent,
        options.chosen_task(task, scenario, fields),
        out=out,
        preset=preset,
        settings={"seed": seed, **options.parse_assignments(settings)},
        episodes=episodes,
        minutes=minutes,
        resume=resume,
        start_from=start_from,
        device=device,
        progress=True,
        command=shlex.join(["ris-gym", *sys.argv[1:]]),
    )
    print(
        f"{out} holds the best policy, after {made.episodes:,} episodes in {made.seconds:.0f} s, "
        f"{made.validation}"
    )
