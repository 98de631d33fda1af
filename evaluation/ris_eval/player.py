"""Running an agent in a sensing environment, while showing it only what the protocol allows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ris_eval.tasks import Task
from ris_gym.agent import Agent, Step
from ris_gym.codebooks import Codebook, load_codebook
from ris_gym.envs.active_sensing import ActiveSensingContinuousVectorEnv, ActiveSensingVectorEnv
from ris_gym.envs.shells import BatchedEnv
from ris_gym.errors import UnsupportedTask
from ris_gym.estimators import Estimator, load_estimator
from ris_gym.scenarios import Scenario
from ris_gym.search import Optimiser

UNQUANTISED_BITS = 8
"""What one phase is taken to cost on the control link when the scenario does not round it."""


class SensingPlayer:
    """Sets an agent up on a task, then plays batches of its episodes."""

    def __init__(
        self,
        agent: Agent,
        task: Task,
        truth: Scenario,
        split: str,
        seed: int,
        shared: Codebook,
        estimator: str | Estimator | None,
        transfer: bool,
    ) -> None:
        """`task` is what the agent is told, and `truth` is what makes the pilots."""
        scenario, self._agent, self._seed = task.scenario, agent, seed
        problem = agent.problem = task.problem(shared, transfer)
        agent.setup(problem)

        codebook = None
        if not agent.continuous:
            codebook = shared if agent.codebook is None else _own_codebook(agent, task)
        chosen = estimator or agent.estimator or scenario.default_estimator
        own = agent.estimators.get(chosen) if isinstance(chosen, str) else None
        self._options: dict[str, Any] = {
            "scenario": truth,
            "assumed_scenario": scenario,
            "codebook": codebook,
            "estimator": load_estimator(own or chosen, scenario),
            "observation": agent.observation,
            "split": split,
        }
        self._env = self._make_env(1)
        space = self._env.single_action_space
        agent.problem = replace(problem, codebook=codebook or shared, action_space=space)

        self.estimator = chosen if isinstance(chosen, str) else _describe(chosen)
        self.transferred_from = agent.transferred_from
        self.control_bits = control_bits(scenario, codebook) if agent.adaptive else 0
        if not agent.adaptive:
            self.track = "fixed schedule"
        elif codebook is None:
            self.track = "codebook-free"
        else:
            self.track = "shared codebook" if codebook is shared else "own codebook"

    def play(
        self, first: int, count: int, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true and the estimated positions of `count` episodes."""
        if self._env.num_envs != count:
            self._env = self._make_env(count)
        env = self._env
        observation, _ = env.reset(seed=self._seed, options={"episode": first, "position": pinned})
        rng = env.core.cursor.randomness("agent")
        for t in range(env.scenario.pilots):
            action = self._agent.act(Step(t, observation, env.measurements, rng))
            observation, _, _, _, info = env.step(action)
        return info["position"], info["estimate"]

    def _make_env(self, count: int) -> BatchedEnv:
        continuous = self._options["codebook"] is None
        kind = ActiveSensingContinuousVectorEnv if continuous else ActiveSensingVectorEnv
        return kind(count, **self._options)


def control_bits(scenario: Scenario, codebook: Codebook | None) -> int:
    """T (K ⌈log₂ V⌉ + ⌈log₂ B⌉) with a codebook, and T (K N + M) b without one."""
    if codebook is None:
        antennas = scenario.antennas if scenario.antennas > 1 else 0
        phases = scenario.surface_count * scenario.elements + antennas
        return scenario.pilots * phases * (scenario.phase_bits or UNQUANTISED_BITS)
    bits = scenario.surface_count * (len(codebook.ris) - 1).bit_length()
    if codebook.bs is not None:
        bits += (len(codebook.bs) - 1).bit_length()
    return scenario.pilots * bits


def _describe(estimator: Estimator) -> str:
    """A function's name, or an optimiser with its settings."""
    if isinstance(estimator, Optimiser):
        return repr(estimator)
    return getattr(estimator, "__name__", "own")


def _own_codebook(agent: Agent, task: Task) -> Codebook:
    codebook = load_codebook(agent.codebook, task.scenario)
    tables = {"RIS": (codebook.ris, task.max_codewords), "BS": (codebook.bs, task.max_bs_codewords)}
    for name, (table, limit) in tables.items():
        if table is not None and limit is not None and len(table) > limit:
            raise UnsupportedTask(
                f"Task {task.name!r} allows at most {limit:,} {name} codewords, "
                f"and the agent brings {len(table):,}."
            )
    return codebook
