"""Running an agent in a vector environment, while showing it only what the protocol allows."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from ris_gym.agent import Agent, Step
from ris_gym.envs.shells import BatchedEnv
from ris_gym.envs.solver_core import SolverCore


def steps(
    agent: Agent, env: BatchedEnv, seed: int, first: int = 0, pinned: np.ndarray | None = None
) -> Iterator[dict[str, Any]]:
    """Play the episodes from `first` on, and yield the `info` of the reset and of each step."""
    observation, info = env.reset(seed=seed, options={"episode": first, "position": pinned})
    rng, t = env.core.cursor.randomness("agent"), 0
    yield info
    while "position" not in info:
        heard: Any = None if isinstance(env.core, SolverCore) else env.measurements
        action = agent.act(Step(t, observation, heard, rng, info.get("costs")))
        observation, _, _, _, info = env.step(action)
        t += 1
        yield info


def play(
    agent: Agent, env: BatchedEnv, seed: int, first: int = 0, pinned: np.ndarray | None = None
) -> dict[str, Any]:
    """The last `info` of `steps`."""
    return deque(steps(agent, env, seed, first, pinned), maxlen=1).pop()
