"""`evaluate`: one agent on one task."""

import os
import time
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from ris_agents import AgentLike
from ris_eval.genie import Genie
from ris_eval.player import Player, make_player
from ris_eval.progress import progress_bar
from ris_eval.references import References
from ris_eval.result import Origin, Request, Result
from ris_eval.tasks import Task, load_task
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.errors import InputError, one_of, whole_number
from ris_gym.core.records import validated
from ris_gym.envs.sensing_core import believed
from ris_gym.estimators import Estimator
from ris_gym.families.loading import ScenarioLike
from ris_gym.physics.channel import SPLITS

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
    references: bool = False,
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
    `references` adds the result's `rescored_rmse_m` and `bound_rmse_m`, outside its timings.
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
        player: Genie | Player
        if agent == "genie" and task.evaluations is None:
            if estimator or codebook or codebook_size:
                raise InputError("genie plays no probes, and takes no codebook or estimator.")
            player = Genie(task.scenario, split, seed)
        else:
            player = make_player(
                agent,
                told,
                split,
                seed,
                truth=task.scenario,
                shared=load_codebook(codebook, told.scenario, codebook_size),
                estimator=estimator,
                transfer=transfer,
            )
        claims = {key: getattr(player.agent, key, None) for key in Origin.model_fields}
        origin = validated(Origin, claims, "agent attribute")
        if (codebook or codebook_size) and player.track in ("own codebook", "codebook-free"):
            raise InputError(
                f"{name} does not play the shared codebook, so it cannot be given one."
            )
        setup_seconds, seconds = time.perf_counter() - started, 0.0
        beside = References(task.scenario, split, seed) if references else None
        for first in range(0, episodes, batch):
            rows = np.arange(first, min(first + batch, episodes))
            users = None if pinned is None else pinned[rows % len(pinned)]
            started = time.perf_counter()
            truths[rows], estimates[rows] = player.play(first, len(rows), users)
            seconds += time.perf_counter() - started
            if beside and isinstance(player, Player):
                beside.add(first, truths[rows], player.env(len(rows)).measurements)
            show(first + len(rows))

    named: dict[str, Any] = {"agent": agent, "codebook": codebook, "estimator": estimator}
    objects = [key for key, x in named.items() if not isinstance(x, str | os.PathLike | None)]
    request = Request(
        max_codewords=task.max_codewords,
        max_bs_codewords=task.max_bs_codewords,
        evaluations=task.evaluations,
        assumed_scenario=None if told is task else told.scenario.model_dump(mode="json"),
        codebook=os.fspath(codebook) if isinstance(codebook, str | os.PathLike) else None,
        codebook_size=codebook_size,
        estimator=estimator if isinstance(estimator, str) else None,
        transfer=transfer,
        positions=None if pinned is None else pinned.tolist(),
        objects=tuple(objects),
    )
    book = [
        request.codebook or ("other" if codebook else ""),
        "codebook",
        f"of {codebook_size}" * bool(codebook_size),
    ]
    changes: dict[str, Any] = {
        " ".join(book).strip(): codebook or codebook_size,
        "pinned users": pinned,
    }
    changes[f"assuming {told.name}"] = assumed_scenario
    marks = [f" ({change})" for change, value in changes.items() if value is not None]
    return Result(
        agent=name,
        task=task.name + "".join(marks),
        task_version=task.version,
        scenario=task.scenario,
        split=split,
        seed=seed,
        request=request,
        versions=dict(_versions()),
        track=player.track,
        estimator=player.estimator,
        control_bits=player.control_bits,
        **origin.model_dump(),
        setup_seconds=setup_seconds,
        seconds_per_episode=seconds / episodes,
        rescored_rmse_m=beside.rescored_rmse_m if beside else None,
        bound_rmse_m=beside.bound_rmse_m if beside else None,
        errors_m=np.hypot(*(estimates - truths).T),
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


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("ris-gym", "numpy", "scipy", "numba", "torch")}


def _batch_size(task: Task) -> int:
    """As many episodes as keep a batch's channels and probes within some tens of megabytes."""
    if task.evaluations is not None:
        return _SOLVER_BATCH
    scenario = task.scenario
    each = (scenario.pilots + scenario.antennas) * scenario.surface_count * scenario.elements
    return min(1024, max(1, _BATCH_COEFFICIENTS // each))
