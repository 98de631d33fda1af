"""`evaluate`: one agent on one task."""

import os
import time
from dataclasses import replace
from typing import Any

import numpy as np

from ris_agents import AGENTS, AgentLike, load_agent
from ris_eval.genie import Genie
from ris_eval.player import SensingPlayer
from ris_eval.progress import progress_bar
from ris_eval.result import Result
from ris_eval.solver_player import SolverPlayer
from ris_eval.tasks import Task, load_task
from ris_gym.channels import SPLITS
from ris_gym.codebooks import CodebookLike, load_codebook
from ris_gym.envs.sensing import believed
from ris_gym.errors import InputError, UnsupportedTask, one_of, whole_number
from ris_gym.estimators import Estimator
from ris_gym.scenarios import ScenarioLike

MAX_EPISODES = 100_000_000
_BATCH_COEFFICIENTS = 2**21
_SOLVER_BATCH = 32


def evaluate(
    agent: AgentLike,
    task: str | Task | None = None,
    episodes: int | None = None,
    seed: int = 0,
    *,
    scenario: ScenarioLike | None = None,
    assumed_scenario: ScenarioLike | None = None,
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
    """Run an agent on the first `episodes` of the stream `split`, `seed`.

    The default is the task's number of episodes: 10,000 in the far field and 1,000 in the room.
    `scenario` and scenario `fields` stand in place of, or on top of, the task (default `siso`).
    `assumed_scenario` is what the agent and the estimator are given in place of the true one.
    `positions` (n, 2) pins the users: episode i takes row i mod n, and `episodes` defaults to n.
    `codebook` and `codebook_size` replace the shared codebook, and `estimator` the agent's.
    `transfer` admits a checkpoint from another scenario. `batch_size` never changes the episodes.
    A progress bar goes to standard error if that is a terminal, unless `progress` says otherwise.
    """
    started = time.perf_counter()
    task = load_task(task, scenario, **fields)
    told = task if assumed_scenario is None else _assuming(task, assumed_scenario)
    seed, split = whole_number("the seed", seed, 0), one_of("split", split, SPLITS)
    pinned = None if positions is None else task.scenario.area.checked(positions).reshape(-1, 2)
    if episodes is None:
        episodes = task.episodes if pinned is None else len(pinned)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    if pinned is not None and episodes < len(pinned):
        raise InputError(f"Expected at least one episode for each of the {len(pinned)} positions.")
    batch = _batch_size(task) if batch_size is None else batch_size
    batch = whole_number("batch_size", batch, 1)

    name, truths, estimates = agent_name(agent), np.empty((episodes, 2)), np.empty((episodes, 2))
    with progress_bar(f"{name} on {task.name}", episodes, progress) as show:
        player: Genie | SensingPlayer | SolverPlayer
        if task.evaluations is not None:
            _check_solver(agent, task, estimator)
            shared = load_codebook(codebook, task.scenario, codebook_size)
            player = SolverPlayer(load_agent(agent), task, split, seed, shared, transfer)
        elif agent == "genie":
            player = Genie(task.scenario, split, seed)
        else:
            shared = load_codebook(codebook, told.scenario, codebook_size)
            actor = load_agent(agent, also_known=["genie"])
            player = SensingPlayer(
                actor, told, task.scenario, split, seed, shared, estimator, transfer
            )
        ready = time.perf_counter()
        for first in range(0, episodes, batch):
            rows = np.arange(first, min(first + batch, episodes))
            users = None if pinned is None else pinned[rows % len(pinned)]
            truths[rows], estimates[rows] = player.play(first, len(rows), users)
            show(first + len(rows))
        finished = time.perf_counter()

    changes: dict[str, Any] = {"other codebook": codebook or codebook_size, "pinned users": pinned}
    changes[f"assuming {told.name}"] = assumed_scenario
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


def _assuming(task: Task, assumed: ScenarioLike) -> Task:
    """The task as the agent is told it."""
    if task.evaluations is not None:
        raise InputError(f"Task {task.name!r} takes no assumed scenario: its cost is the true one.")
    other = load_task(scenario=assumed)
    scenario = believed(task.scenario, other.scenario)
    return replace(task, name=other.name, scenario=scenario, options=other.options)


def _check_solver(agent: AgentLike, task: Task, estimator: str | Estimator | None) -> None:
    if estimator is not None:
        raise InputError(f"Task {task.name!r} takes no estimator: its estimate is the best point.")
    solvers = [name for name, entry in AGENTS.items() if entry.solves]
    if agent in (*AGENTS, "genie") and agent not in solvers:
        raise UnsupportedTask(
            f"{agent} does not play task {task.name!r}. These do: {', '.join(solvers)}."
        )


def _batch_size(task: Task) -> int:
    """As many episodes as keep a batch's channels and probes within some tens of megabytes."""
    if task.evaluations is not None:
        return _SOLVER_BATCH
    scenario = task.scenario
    each = (scenario.pilots + scenario.antennas) * scenario.surface_count * scenario.elements
    return min(1024, max(1, _BATCH_COEFFICIENTS // each))
