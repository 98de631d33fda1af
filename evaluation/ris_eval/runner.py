"""`evaluate`: one agent on one task."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from ris_agents import AgentLike
from ris_eval.fingerprints import codebook_file, fingerprint_of
from ris_eval.folds import CrossValidation
from ris_eval.genie import Genie
from ris_eval.interrupts import unmasked_interrupts
from ris_eval.player import Played, Player, make_player
from ris_eval.progress import progress_bar
from ris_eval.references import References
from ris_eval.result import Origin, Request, Result
from ris_eval.tasks import Task, load_task
from ris_eval.twins import BATCHES_AT_ONCE, has_twins, side_by_side
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.arrays import chunks
from ris_gym.core.errors import InputError, UnsupportedTask, one_of, whole_number
from ris_gym.core.records import validated
from ris_gym.envs.sensing_core import checked_assumption
from ris_gym.families.loading import GEOMETRY, ScenarioLike
from ris_gym.inference.belief import belief_of
from ris_gym.inference.point import Estimator
from ris_gym.physics.channel import SPLITS

MAX_EPISODES = 100_000_000
_BATCH_COEFFICIENTS = 2**21
_SOLVER_BATCH = 32
_LEAST_BATCH = 32
"""Smaller batches would spend more of their time in Python, and so be slower on one core."""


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

    The default is the task's number of episodes, `Task.episodes`.

    `scenario` and scenario `fields` stand in place of, or on top of, the task (default `siso`).
    `assumed_scenario` is what the agent and the estimator are given in place of the true one.
    `positions` pins n users: episode i takes row i mod n, and `episodes` defaults to n. Users who
    move start there.

    `codebook` and `codebook_size` replace the shared codebook, and `estimator` the agent's.
    `transfer` admits a checkpoint from another scenario. `batch_size` never changes the episodes.

    `references` adds the result's `rescored_rmse_m` and `bound_rmse_m`, outside its timings.
    A progress bar goes to standard error if that is a terminal, unless `progress` says otherwise.
    """
    task = load_task(task, scenario, **fields)
    pinned = None if positions is None else task.scenario.area.checked(positions)
    if pinned is not None:
        if not task.scenario.has_position:
            raise InputError(f"The users of {task.name!r} have no position to pin.")
        pinned = pinned.reshape(-1, pinned.shape[-1])
    if episodes is None:
        episodes = task.episodes if pinned is None else len(pinned)
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    if pinned is not None and episodes < len(pinned):
        raise InputError(f"Expected at least one episode for each of the {len(pinned)} positions.")
    batch = None if batch_size is None else whole_number("batch_size", batch_size, 1)
    title = f"{agent_name(agent)} on {task.name}"
    with unmasked_interrupts(), progress_bar(title, episodes, progress) as show:
        evaluation = set_up(
            agent,
            task,
            seed,
            split,
            assumed_scenario=assumed_scenario,
            codebook=codebook,
            codebook_size=codebook_size,
            estimator=estimator,
            transfer=transfer,
        )
        return evaluation.run(episodes, pinned, references, batch, show)


def set_up(
    agent: AgentLike, task: Task, seed: int, split: str, **options: Any
) -> "Evaluation | CrossValidation":
    """An `Evaluation` with these arguments, or one for each fold if the scenario has folds."""
    if task.scenario.each_fold():
        return CrossValidation(agent, task, partial(Evaluation, seed=seed, split=split, **options))
    return Evaluation(agent, task, seed, split, **options)


class Evaluation:
    """An agent that is set up on a task, and can play any episodes of one stream.

    The arguments are those of `evaluate`.
    """

    def __init__(
        self,
        agent: AgentLike,
        task: Task,
        seed: int,
        split: str,
        *,
        assumed_scenario: ScenarioLike | None = None,
        codebook: CodebookLike | None = None,
        codebook_size: int | None = None,
        estimator: str | Estimator | None = None,
        transfer: bool = False,
    ) -> None:
        started = time.perf_counter()
        self._agent, self._task = agent, task
        self._seed, self._split = whole_number("the seed", seed, 0), one_of("split", split, SPLITS)
        assumed = task if assumed_scenario is None else assuming(task, assumed_scenario)
        self._codebook_digest = codebook_file(codebook)
        self.player: Genie | Player
        if agent == "genie" and task.evaluations is None:
            if estimator or codebook or codebook_size:
                raise UnsupportedTask("genie plays no probes, and takes no codebook or estimator.")
            self.player = Genie(task.scenario, self._split, self._seed)
        else:
            shared = None  # the default one is built only if it is needed
            if codebook is not None or codebook_size is not None:
                shared = load_codebook(codebook, assumed.scenario, codebook_size)
            self.player = make_player(
                agent,
                assumed,
                self._split,
                self._seed,
                truth=task.scenario,
                shared=shared,
                estimator=estimator,
                transfer=transfer,
            )
        actor = self.player.agent
        self._side_by_side = has_twins(agent, estimator, task.scenario)
        claims = {
            key: getattr(actor, key, each.default) for key, each in Origin.model_fields.items()
        }
        self._origin = validated(Origin, claims, "agent attribute")
        if (codebook or codebook_size) and self.player.track in ("own codebook", "codebook-free"):
            raise UnsupportedTask(
                f"{agent_name(agent)} does not play the shared codebook, so it cannot be given one."
            )
        named: dict[str, Any] = {"agent": agent, "codebook": codebook, "estimator": estimator}
        self._request = Request(
            max_codewords=task.max_codewords,
            max_bs_codewords=task.max_bs_codewords,
            evaluations=task.evaluations,
            assumed_scenario=None if assumed is task else assumed.scenario.model_dump(mode="json"),
            codebook=os.fspath(codebook) if isinstance(codebook, str | os.PathLike) else None,
            codebook_size=codebook_size,
            estimator=estimator if isinstance(estimator, str) else None,
            transfer=transfer,
            objects=tuple(
                k for k, x in named.items() if not isinstance(x, str | os.PathLike | None)
            ),
        )
        assumed_name = None if assumed is task else assumed.name
        self._title = partial(marked_name, task, codebook, codebook_size, assumed_name)
        self._setup_seconds = time.perf_counter() - started

    def player_of(self, episode: int) -> tuple[Genie | Player, int]:
        """Who plays an episode, and the episode's number there."""
        return self.player, episode

    def run(
        self,
        episodes: int,
        pinned: np.ndarray | None = None,
        references: bool = False,
        batch: int | None = None,
        show: Callable[[int], None] = lambda done: None,
    ) -> Result:
        """Play the first `episodes`, and call `show` with the number done after each batch."""
        _keep_freed_memory()
        task, player, yardsticks = self._task, self.player, None
        if references and isinstance(player, Player) and not task.scenario.has_data_step:
            is_rescored = player.uses_default_estimator
            yardsticks = References(task.scenario, self._split, self._seed, is_rescored)
        batches = self._batches(episodes, batch)
        this_thread, durations = threading.local(), []

        def play(rows: slice) -> Played:
            started, first, count = time.perf_counter(), rows.start, rows.stop - rows.start
            users = None if pinned is None else pinned[np.arange(first, rows.stop) % len(pinned)]
            if isinstance(player, Genie):
                played = player.play(first, count, users)
            else:
                if not hasattr(this_thread, "player"):
                    this_thread.player = player.twin() if self._side_by_side else player
                watch = partial(yardsticks.add, first) if yardsticks else None
                played = this_thread.player.play(first, count, users, watch)
            durations.append(time.perf_counter() - started)
            return played

        arrays: dict[str, Any] = dict.fromkeys(Played._fields)
        started, in_turn = time.perf_counter(), nullcontext(map(play, batches))
        with side_by_side(play, batches) if self._side_by_side else in_turn as outcomes:
            for rows, played in zip(batches, outcomes, strict=True):
                for name, part in played._asdict().items():
                    if part is not None:
                        if rows.start == 0:
                            arrays[name] = np.empty((episodes, *part.shape[1:]))
                        arrays[name][rows] = part
                show(rows.stop)
        seconds = min(sum(durations), time.perf_counter() - started)  # batches may overlap
        if yardsticks:  # their share of the time is not the agent's
            seconds *= 1 - yardsticks.seconds / sum(durations)

        places = None if pinned is None else tuple(map(tuple, pinned.tolist()))
        code = player.code if isinstance(player, Player) else None
        return Result(
            agent=agent_name(self._agent),
            task=self._title(pinned is not None),
            task_version=task.version,
            scenario=task.scenario,
            split=self._split,
            seed=self._seed,
            request=self._request.model_copy(update={"positions": places}),
            versions=dict(_versions()),
            fingerprint=fingerprint_of(code, self._agent, self._codebook_digest),
            track=player.track,
            estimator=player.estimator,
            control_bits=player.control_bits,
            **self._origin.model_dump(),
            setup_seconds=self._setup_seconds,
            seconds_per_episode=seconds / episodes,
            rescored_rmse_m=yardsticks.rescored_rmse_m if yardsticks else None,
            bound_rmse_m=yardsticks.bound_rmse_m if yardsticks else None,
            **arrays,
        )

    def _batches(self, episodes: int, size: int | None) -> list[slice]:
        """The rows of each batch. They are the same for any number of cores."""
        if size is None:
            size = _batch_size(self._task)
            if self._side_by_side:  # equal batches in whole rounds leave no core waiting
                count = BATCHES_AT_ONCE * math.ceil(episodes / (BATCHES_AT_ONCE * size))
                size = min(size, max(_LEAST_BATCH, math.ceil(episodes / count)))
        return chunks(episodes, 1, episodes, size)


def marked_name(
    task: Task,
    codebook: CodebookLike | None,
    codebook_size: int | None,
    assumed_name: str | None,
    pinned: bool = False,
) -> str:
    """The task's name, with each change that keeps a result off the task's own board."""
    marks = []
    if codebook or codebook_size:
        kind = os.fspath(codebook) if isinstance(codebook, str | os.PathLike) else "other"
        size = f" of {codebook_size}" if codebook_size else ""
        marks.append(f"{kind} codebook{size}" if codebook else f"codebook{size}")
    if pinned:
        marks.append("pinned users")
    if assumed_name is not None:
        marks.append(f"assuming {assumed_name}")
    return task.name + "".join(f" ({mark})" for mark in marks)


def agent_name(agent: AgentLike) -> str:
    """What results call an agent."""
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return (agent if isinstance(agent, type) else type(agent)).__name__


def assuming(task: Task, assumed: ScenarioLike) -> Task:
    """The task as the agent is told it."""
    if task.evaluations is not None:
        raise InputError(f"Task {task.name!r} takes no assumed scenario: its cost is the true one.")
    is_geometry = isinstance(assumed, str) and assumed == GEOMETRY
    other = load_task(scenario=task.scenario.as_modelled() if is_geometry else assumed)
    scenario = checked_assumption(task.scenario, other.scenario)
    return replace(
        task, name=GEOMETRY if is_geometry else other.name, scenario=scenario, options=other.options
    )


def _keep_freed_memory() -> None:
    """Linux's C library returns freed memory to the system at once, and then has to fetch it again.

    That takes up to a fifth of an evaluation. But it keeps twice the largest block that it has ever
    freed, up to blocks of 32 MB. So we ask for such a block and free it, which costs nothing.
    """
    np.empty(31 * 2**20, np.uint8)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("ris-gym", "numpy", "scipy", "numba", "torch")}


def _batch_size(task: Task) -> int:
    """As many episodes as keep a batch's channels and probes within some tens of megabytes."""
    if task.evaluations is not None:
        return _SOLVER_BATCH
    scenario = task.scenario
    each = (scenario.pilots + scenario.antennas) * scenario.surface_count * scenario.elements
    each += scenario.pilots * scenario.tones
    each += scenario.frames * 16  # what is kept of each frame
    size = min(1024, max(1, _BATCH_COEFFICIENTS // each))
    with suppress(UnsupportedTask):
        if scenario.default_estimator == "posterior":
            size = min(size, belief_of(scenario).best_batch_size or size)
    return size
