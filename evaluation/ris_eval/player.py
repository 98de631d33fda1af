"""Setting an agent up on a task, and playing batches of its episodes."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ris_agents import AGENTS, AgentLike, load_agent
from ris_agents.planners.data_beam import with_data_beam
from ris_agents.registry import TRAINABLE_AGENTS, code_of
from ris_agents.seating import seat
from ris_agents.training.agent import find_shipped
from ris_agents.user_code import UserCode
from ris_eval.result import Track, episode_outcomes
from ris_eval.tasks import Task
from ris_eval.twins import rebound, twin_of
from ris_gym.agent import Agent
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.threads import stop_if_abandoned
from ris_gym.envs.active_sensing import ActiveSensingContinuousVectorEnv, ActiveSensingVectorEnv
from ris_gym.envs.playing import steps
from ris_gym.envs.shells import BatchedEnv
from ris_gym.envs.solver import NLoSSolverVectorEnv
from ris_gym.inference.point import Estimator
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.search import Optimiser

UNQUANTISED_BITS = 8
"""What one phase is taken to cost on the control link when the scenario does not round it."""


class Played(NamedTuple):
    """What some episodes came to, under the names that a `Result` has for it."""

    errors_m: np.ndarray
    known_positions: np.ndarray | None = None
    offsets_m: np.ndarray | None = None
    rates: np.ndarray | None = None
    gains: np.ndarray | None = None
    genie_rates: np.ndarray | None = None

    @property
    def outcomes(self) -> np.ndarray:
        return episode_outcomes(self.errors_m, self.rates)


def scored(scenario: Scenario, ends: Sequence[Mapping[str, Any]]) -> Played:
    """From the `info` at the end of each frame. The warm-up is left out."""

    def gathered(key: str) -> np.ndarray:
        return np.stack([ends[frame][key] for frame in scenario.scored_frames], axis=1, dtype=float)

    if scenario.has_data_step:
        rates, gains, genie = (gathered(key).mean(axis=1) for key in ("rate", "gain", "genie_rate"))
        return Played(np.empty((len(rates), 0)), rates=rates, gains=gains, genie_rates=genie)
    frames = slice(None) if scenario.frames > 1 else 0
    positions = gathered("position")[:, frames]
    offsets = gathered("estimate")[:, frames] - positions
    return Played(np.linalg.norm(offsets, axis=-1), positions, offsets)


@dataclass
class Player:
    """An agent that is set up, and what a result says of it."""

    agent: Agent
    code: UserCode
    new_env: partial[Any]
    """Makes the environment, for a batch of some size."""
    seed: int
    track: Track
    estimator: str
    control_bits: int
    _schedules: dict[int, list[np.ndarray]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.acting = with_data_beam(self.agent)
        """The agent, with the belief's data beam if it needs one."""
        self.env: Callable[[int], BatchedEnv] = lru_cache(1)(self.new_env)
        """`new_env`, but the last environment is kept."""

    @property
    def uses_default_estimator(self) -> bool:
        """Whether its estimates are those of the scenario's own estimator."""
        default = self.agent.problem.scenario.default_estimator
        return self.new_env.keywords.get("estimator") in ("default", default)

    def twin(self) -> "Player":
        """One that can play another batch at the same time, if the agent `has_twins`."""
        twin = copy.copy(self)
        twin.acting = twin_of(self.acting)
        options = {k: rebound(x, self.agent, twin.acting) for k, x in self.new_env.keywords.items()}
        twin.env = lru_cache(1)(partial(self.new_env, **options))
        return twin

    def play(
        self,
        first: int,
        count: int,
        pinned: np.ndarray | None,
        watch: Callable[[Mapping[str, Any], Measurements], None] | None = None,
    ) -> Played:
        """Play `count` episodes. `watch` is shown each frame's last `info` and its pilots."""
        env, ends = self.env(count), []
        with self.code.running():
            for info in steps(self.acting, env, self.seed, first, pinned):
                stop_if_abandoned()
                if "position" in info or "rate" in info:
                    ends.append({key: x for key, x in info.items() if key != "pilot"})
                    if self.track == "fixed schedule":
                        self._check_schedule(env.measurements)
                    if watch:
                        watch(info, env.measurements)
        return scored(env.scenario, ends)

    def _check_schedule(self, heard: Measurements) -> None:
        schedule = self._schedules.setdefault(
            heard.frame, [heard.ris[0].copy(), heard.bs[0].copy()]
        )
        pairs = zip((heard.ris, heard.bs), schedule, strict=True)
        if any((played != usual).any() for played, usual in pairs):
            raise InputError("The agent has adaptive = False, but its probes vary by episode.")


def make_player(
    agent: AgentLike,
    task: Task,
    split: str,
    seed: int,
    *,
    truth: Scenario | None = None,
    shared: Codebook | None = None,
    estimator: str | Estimator | None = None,
    transfer: bool = False,
) -> Player:
    """`task` is what the agent is told, and `truth`, if it differs, is what makes the pilots."""
    if task.evaluations is not None:
        _check_solver(agent, task, estimator)
    problem = task.problem(shared, transfer)
    if isinstance(agent, str) and agent in TRAINABLE_AGENTS:
        find_shipped(agent, problem)  # if there is none, say so before torch is imported
    actor = load_agent(agent, also_known=["genie"])
    code, actor.problem = code_of(actor), problem
    with code.running():
        if task.evaluations is not None:
            return _solver(actor, code, task, split, seed)
        return _sensor(actor, code, task, split, seed, truth, estimator)


def _sensor(
    actor: Agent,
    code: UserCode,
    task: Task,
    split: str,
    seed: int,
    truth: Scenario | None,
    estimator: str | Estimator | None,
) -> Player:
    scenario, problem = task.scenario, actor.problem
    if scenario.has_data_step and estimator is not None:
        raise InputError("The rate objective takes no estimator: it scores the data beam.")
    codebook, chosen, resolved = seat(actor, problem, estimator)
    env = partial(
        ActiveSensingContinuousVectorEnv if codebook is None else ActiveSensingVectorEnv,
        scenario=truth or scenario,
        assumed_scenario=scenario,
        codebook=codebook,
        estimator=None if scenario.has_data_step else resolved,
        observation=actor.observation,
        split=split,
    )
    env(1)  # so that a mistake in its options shows now
    name = chosen if isinstance(chosen, str) else _describe(chosen)
    name = "none" if scenario.has_data_step else name
    if not actor.adaptive:  # only the data beams have to be sent
        bits = control_bits(scenario, codebook) // scenario.frame_steps * scenario.has_data_step
        return Player(actor, code, env, seed, "fixed schedule", name, bits)
    track: Track = "codebook-free"
    if codebook is not None:
        track = "shared codebook" if codebook is problem.codebook else "own codebook"
    return Player(actor, code, env, seed, track, name, control_bits(scenario, codebook))


def _check_solver(agent: AgentLike, task: Task, estimator: str | Estimator | None) -> None:
    if estimator is not None:
        raise InputError(f"Task {task.name!r} takes no estimator: its estimate is the best point.")
    solvers = [name for name, entry in AGENTS.items() if entry.solves]
    if agent in (*AGENTS, "genie") and agent not in solvers:
        raise UnsupportedTask(
            f"{agent} does not play task {task.name!r}. These do: {', '.join(solvers)}."
        )


def _solver(actor: Agent, code: UserCode, task: Task, split: str, seed: int) -> Player:
    problem = actor.problem
    options: dict[str, Any] = {"codebook": problem.codebook, "evaluations": task.evaluations}
    env = partial(NLoSSolverVectorEnv, scenario=task.scenario, split=split, **options)
    env(num_envs=1)  # so that a scenario which cannot be searched is refused now
    actor.setup(problem)
    if actor.codebook is not None or actor.estimator is not None:
        raise UnsupportedTask(
            f"On task {task.name!r} an agent proposes positions, and brings no codebook or "
            "estimator."
        )
    return Player(actor, code, env, seed, "solver", "best point", 0)


def control_bits(scenario: Scenario, codebook: Codebook | None) -> int:
    """T (K ⌈log₂ V⌉ + ⌈log₂ B⌉) with a codebook, and T (K N + M) b without one.

    T counts every step of the episode.
    """
    count = scenario.frames * scenario.frame_steps
    if codebook is None:
        phases = sum(map(math.prod, scenario.surface_shapes)) + scenario.probe_layout.bs_size
        return count * phases * (scenario.phase_bits or UNQUANTISED_BITS)
    bits = scenario.surface_count * (len(codebook.ris) - 1).bit_length()
    if codebook.bs is not None:
        bits += (len(codebook.bs) - 1).bit_length()
    return count * bits


def _describe(estimator: Estimator) -> str:
    """A function's name, or an optimiser with its settings."""
    if isinstance(estimator, Optimiser):
        return repr(estimator)
    return getattr(estimator, "__name__", "own")
