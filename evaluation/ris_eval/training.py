"""`train`: one agent on one task."""

import os
import shlex
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from ris_agents.learned.checkpoint import Provenance, describe_checkpoint
from ris_agents.learned.recipe import PAPER_EPISODES, make_recipe
from ris_agents.learned.run import Budget, Run
from ris_eval.progress import progress_bar
from ris_eval.tasks import Task, load_task
from ris_gym.errors import InputError
from ris_gym.scenarios import ScenarioLike


def train(
    agent: str,
    task: str | Task | None = None,
    *,
    out: str | os.PathLike[str],
    scenario: ScenarioLike | None = None,
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    minutes: float | None = None,
    resume: bool = False,
    start_from: str | os.PathLike[str] | None = None,
    device: str = "auto",
    progress: bool | None = None,
    command: str | None = None,
) -> Provenance:
    """Train `vqc`, `lstm`, `dnn-random` or `dnn-learned`, and write the checkpoint `out`.

    The run lasts `episodes` or `minutes`, whichever ends first; by default the paper's 2,048,000
    episodes, or with `resume` the budget that it had. `settings` changes the preset's recipe.
    `start_from` is a checkpoint whose network to go on from. `command` is recorded in the result.
    """
    if find_spec("tensorboard") is None:
        raise InputError("Training needs TensorBoard. Install it with: pip install tensorboard")
    task = load_task(task, scenario)
    limits = {"codewords": task.max_codewords, "bs_codewords": task.max_bs_codewords}
    defaults: dict[str, Any] = {name: limit for name, limit in limits.items() if limit}
    if start_from is not None:
        defaults["codebook_free_share"] = 0
    recipe = make_recipe(agent, preset, {**defaults, **(settings or {})})
    for name, limit in limits.items():
        if limit is not None and getattr(recipe, name) > limit:
            raise InputError(f"Task {task.name!r} allows at most {limit:,} {name}.")
    asked = None if episodes is None and minutes is None else Budget(episodes, minutes)
    if command is None:
        given = {"episodes": episodes, "minutes": minutes, "start-from": start_from, "out": out}
        words = [f"--{name}={value}" for name, value in given.items() if value is not None]
        words += [f"--with={name}={value}" for name, value in (settings or {}).items()]
        command = f"ris-gym train {agent} {task.options} --preset={preset} {shlex.join(words)}"
    run = Run(
        task.scenario,
        recipe,
        out,
        device=device,
        resume=resume,
        start_from=start_from,
        command=command,
    )
    with progress_bar(f"{agent} on {task.name}", 1, progress) as show:
        run.train(asked or run.budget or Budget(PAPER_EPISODES), show)
    return describe_checkpoint(out)[1].provenance
