"""`train`: one agent on one task."""

import math
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ris_agents.learned.recipe import (
    Recipe,
    inherited_settings,
    make_recipe,
)
from ris_agents.registry import SB3_AGENTS, TRAINABLE_AGENTS
from ris_agents.sb3.recipe import DEFAULT_EPISODES, SOLVER_EPISODES, SB3Recipe, make_sb3_recipe
from ris_agents.training.budget import Budget
from ris_eval.progress import progress_bar
from ris_eval.tasks import Task, load_task
from ris_eval.text import printable
from ris_gym.core.errors import InputError, one_of
from ris_gym.core.extras import require
from ris_gym.families.loading import ScenarioLike

if TYPE_CHECKING:  # Torch takes seconds to load, which count, and the progress shows meanwhile.
    from ris_agents.training.header import Provenance
    from ris_agents.training.trainer import Trainer

_SECONDS_A_LINE = 10.0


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
    **fields: Any,
) -> "Provenance":
    """Train one of `TRAINABLE_AGENTS`, and write the checkpoint `out`.

    The run lasts `episodes` or `minutes`, whichever ends first; by default the agent's usual
    number, or with `resume` the budget that it had. `minutes` includes the set-up. `settings`
    changes the preset's recipe. `start_from` is a checkpoint whose network to go on from. `command`
    is recorded in the result. Further keywords are scenario fields.
    """
    started = time.monotonic()
    one_of("trainable agent", agent, TRAINABLE_AGENTS)
    require("train", "Training")
    task = load_task(task, scenario, **fields)
    asked = None if episodes is None and minutes is None else Budget(episodes, minutes)
    if command is None:
        given = {"episodes": episodes, "minutes": minutes, "start-from": start_from, "out": out}
        words = [f"--{name}={value}" for name, value in given.items() if value is not None]
        words += [f"--with={name}={value}" for name, value in (settings or {}).items()]
        command = f"ris-gym train {agent} {task.options} --preset={preset} {shlex.join(words)}"
    if agent in SB3_AGENTS:
        one_of(f"preset of {agent},", preset, ["default"])
        recipe: Recipe | SB3Recipe = _sb3_recipe(agent, task, settings or {})
        usual = SOLVER_EPISODES if task.evaluations else DEFAULT_EPISODES[agent]
    else:
        earlier = _settings_so_far(out, agent) if resume and preset == "default" else {}
        settings = {**_settings_after(start_from, agent), **earlier, **(settings or {})}
        recipe = _policy_recipe(agent, task, preset, settings)
        if start_from is not None and agent == "vqc" and "codebook_free_share" not in settings:
            recipe = _policy_recipe(agent, task, preset, _last_stage(recipe) | settings)
        usual = recipe.usual_episodes
    with _progress(f"{agent} on {task.name}", progress) as show:
        show(0, "setting up")
        from ris_agents.training.header import describe_checkpoint
        from ris_agents.training.run import Run

        trainer = _trainer(task, recipe, device)
        run = Run(trainer, out, resume=resume, start_from=start_from, command=command)
        run.train(asked or run.budget or Budget(usual), show, started)
    return describe_checkpoint(out)[1].provenance


@contextmanager
def _progress(title: str, visible: bool | None) -> Iterator[Callable[[float, str], None]]:
    """A bar in a terminal. A log file cannot show one, so it gets a line now and then."""
    if not visible or sys.stderr.isatty():
        with progress_bar(title, 1, visible) as show:
            yield show
        return
    last = -math.inf

    def write(spent: float, note: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_A_LINE:
            print(f"{printable(title)}: {spent:.0%} {note}".rstrip(), file=sys.stderr, flush=True)
            last = time.monotonic()

    yield write


def _settings_so_far(out: str | os.PathLike[str], agent: str) -> dict[str, Any]:
    """A resumed run keeps its settings, even if the defaults have changed since it began."""
    from ris_agents.training.header import checked
    from ris_agents.training.run import interrupted_settings

    stored = interrupted_settings(out)
    if stored is None or stored.get("agent") != agent:
        return {}
    return checked(out, Recipe, stored).model_dump()


def _settings_after(checkpoint: str | os.PathLike[str] | None, agent: str) -> dict[str, Any]:
    """A run that starts from a checkpoint keeps its kind of network."""
    if checkpoint is None:
        return {}
    from ris_agents.training.header import describe_checkpoint

    return inherited_settings(describe_checkpoint(checkpoint)[1].recipe, agent)


def _last_stage(recipe: Recipe) -> dict[str, Any]:
    """The settings that quantise at once, at the rate that a whole run has come down to by then."""
    rate = recipe.learning_rate * (1 - recipe.codebook_free_share)
    return {"codebook_free_share": 0, "learning_rate": rate}


def _policy_recipe(agent: str, task: Task, preset: str, settings: Mapping[str, Any]) -> Recipe:
    if task.evaluations is not None:
        raise InputError(f"{agent} sets surfaces. For {task.name!r}: {', '.join(SB3_AGENTS)}.")
    limits = {"codewords": task.max_codewords, "bs_codewords": task.max_bs_codewords}
    limits = {name: limit for name, limit in limits.items() if limit}
    recipe = make_recipe(agent, preset, {**limits, **settings}, task.scenario)
    for name, limit in limits.items():
        if getattr(recipe, name) > limit:
            raise InputError(f"Task {task.name!r} allows at most {limit:,} {name}.")
    return recipe


def _sb3_recipe(agent: str, task: Task, settings: Mapping[str, Any]) -> SB3Recipe:
    require("sb3", agent)
    return make_sb3_recipe(agent, task.evaluations is not None, settings, task.scenario)


def _trainer(task: Task, recipe: Recipe | SB3Recipe, device: str) -> "Trainer":
    from ris_agents.training.hardware import choose_device

    if isinstance(recipe, SB3Recipe):
        from ris_agents.sb3.trainer import SB3Trainer

        return SB3Trainer(task.scenario, recipe, task.evaluations, choose_device(device))
    from ris_agents.learned.belief_trainer import BeliefTrainer
    from ris_agents.learned.trainer import PolicyTrainer

    kind = BeliefTrainer if recipe.belief else PolicyTrainer
    return kind(task.scenario, recipe, choose_device(device))
