"""Running an agent in the solver environment, while showing it nothing but costs."""

from typing import Any, cast

import numpy as np

from ris_eval.tasks import Task
from ris_gym.agent import Agent, Problem, Step
from ris_gym.codebooks import Codebook
from ris_gym.envs.solver import NLoSSolverVectorEnv
from ris_gym.errors import UnsupportedTask
from ris_gym.measurements import Measurements

_NO_MEASUREMENTS = cast(Measurements, None)


class SolverPlayer:
    """Sets an agent up on a solver task, then plays batches of its episodes."""

    track, estimator, control_bits = "solver", "best point", 0

    def __init__(
        self, agent: Agent, task: Task, split: str, seed: int, shared: Codebook, transfer: bool
    ) -> None:
        self._agent, self._seed = agent, seed
        self._options: dict[str, Any] = {
            "scenario": task.scenario,
            "codebook": shared,
            "evaluations": task.evaluations,
            "split": split,
        }
        self._env = NLoSSolverVectorEnv(1, **self._options)
        agent.problem = Problem(
            task.scenario,
            shared,
            self._env.single_action_space,
            transfer=transfer,
            evaluations=task.evaluations,
        )
        agent.setup(agent.problem)
        if agent.codebook is not None or agent.estimator is not None:
            raise UnsupportedTask(
                f"On task {task.name!r} an agent proposes positions, and brings no codebook or "
                "estimator."
            )
        self.transferred_from = agent.transferred_from

    def play(
        self, first: int, count: int, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true and the estimated positions of `count` episodes."""
        if self._env.num_envs != count:
            self._env = NLoSSolverVectorEnv(count, **self._options)
        env, start, t = self._env, {"episode": first, "position": pinned}, 0
        observation, info = env.reset(seed=self._seed, options=start)
        rng = env.core.cursor.randomness("agent")
        while "estimate" not in info:
            step = Step(t, observation, _NO_MEASUREMENTS, rng, info.get("costs"))
            observation, _, _, _, info = env.step(self._agent.act(step))
            t += 1
        return info["position"], info["estimate"]
