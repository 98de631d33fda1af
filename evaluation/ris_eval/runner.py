"""`evaluate`: one agent on one task."""

import os
import time
from typing import Any

import numpy as np

from ris_agents import AgentLike, load_agent
from ris_eval.genie import Genie
from ris_eval.player import SensingPlayer
from ris_eval.progress import progress_bar
from ris_eval.result import Result
from ris_eval.tasks import Task, load_task
from ris_gym.channels import SPLITS
from ris_gym.codebooks import CodebookLike, load_codebook
from ris_gym.errors import InputError, one_of, whole_number
from ris_gym.estimators import Estimator
from ris_gym.scenarios import Scenario, ScenarioLike

DEFAULT_EPISODES = 10_000
MAX_EPISODES = 100_000_000
_BATCH_COEFFICIENTS = 2**21


def evaluate(
    agent: AgentLike,
    task: str | Task | None = None,
    episodes: int | None = None,
    seed: int = 0,
    *,
    scenario: ScenarioLike | None = None,
    positions: Any = None,
    codebook: CodebookLike | None = None,
    codebook_size: int | None = None,
    estimator: str | Estimator | None = None,
    split: str = "test",
    transfer: bool = False,
    batch_size: int | None = None,
    progress: bool | None = None,
    **fields: Any,
) -> Result:
    """Run an agent on the first `episodes` (default 10,000) of the stream `split`, `seed`.

    `scenario` and scenario `fields` stand in place of, or on top of, the task (default `siso`).
    `positions` (n, 2) pins the users: episode i takes row i mod n, and `episodes` defaults to n.
    `codebook` and `codebook_size` replace the shared codebook, and `estimator` the agent's.
    `transfer` admits a checkpoint from another scenario. `batch_size` never changes the episodes.
    A progress bar goes to standard error if that is a terminal, unless `progress` says otherwise.
    """
    started = time.perf_counter()
    task = load_task(task, scenario, **fields)
    seed, split = whole_number("the seed", seed, 0), one_of("split", split, SPLITS)
    pinned = None if positions is None else task.scenario.area.checked(positions).reshape(-1, 2)
    if episodes is None:
        episodes = DEFAULT_EPISODES if pinned is None else len(pinned)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    if pinned is not None and episodes < len(pinned):
        raise InputError(f"Expected at least one episode for each of the {len(pinned)} positions.")
    batch = _batch_size(task.scenario) if batch_size is None else batch_size
    batch = whole_number("batch_size", batch, 1)

    name, truths, estimates = agent_name(agent), np.empty((episodes, 2)), np.empty((episodes, 2))
    with progress_bar(f"{name} on {task.name}", episodes, progress) as show:
        player: Genie | SensingPlayer
        if agent == "genie":
            player = Genie(task.scenario, split, seed)
        else:
            shared = load_codebook(codebook, task.scenario, codebook_size)
            actor = load_agent(agent, also_known=["genie"])
            player = SensingPlayer(actor, task, split, seed, shared, estimator, transfer)
        ready = time.perf_counter()
        for first in range(0, episodes, batch):
            rows = np.arange(first, min(first + batch, episodes))
            users = None if pinned is None else pinned[rows % len(pinned)]
            truths[rows], estimates[rows] = player.play(first, len(rows), users)
            show(first + len(rows))
        finished = time.perf_counter()

    changes = {"other codebook": codebook or codebook_size, "pinned users": pinned}
    marks = [f" ({change})" for change, value in changes.items() if value is not None]
    return Result(
        agent=name,
        task=task.name + "".join(marks),
        task_version=task.version,
        scenario=task.scenario,
        split=split,
        seed=seed,
        track=player.track,
        estimator=player.estimator,
        control_bits=player.control_bits,
        transferred_from=player.transferred_from,
        setup_seconds=ready - started,
        seconds_per_episode=(finished - ready) / episodes,
        positions=truths,
        estimates=estimates,
    )


def agent_name(agent: AgentLike) -> str:
    """What results call an agent."""
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return (agent if isinstance(agent, type) else type(agent)).__name__


def _batch_size(scenario: Scenario) -> int:
    """As many episodes as keep a batch's channels and probes within some tens of megabytes."""
    each = (scenario.pilots + scenario.antennas) * scenario.surface_count * scenario.elements
    return min(1024, max(1, _BATCH_COEFFICIENTS // each))
