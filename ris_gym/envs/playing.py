"""Running an agent in a vector environment, while showing it only what the protocol allows."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from ris_gym.agent import Agent, Step
from ris_gym.envs.shells import BatchedEnv
from ris_gym.envs.solver_core import SolverCore
from ris_gym.physics.measurements import Measurements


def steps(
    agent: Agent, env: BatchedEnv, seed: int, first: int = 0, pinned: np.ndarray | None = None
) -> Iterator[dict[str, Any]]:
    """Play the episodes from `first` on, and yield the `info` of the reset and of each step."""
    observation, info = env.reset(seed=seed, options={"episode": first, "position": pinned})
    rng, frames, last_frame = env.core.cursor.randomness("agent"), env.scenario.frames, None
    yield info
    for frame, t in np.ndindex(frames, env.episode_steps // frames):
        heard: Any = None if isinstance(env.core, SolverCore) else env.measurements
        if frame and t == 0:  # the environment still shows the frame that has ended
            last_frame = heard
            heard = Measurements.before_any_pilot(heard.scenario, len(heard), frame)
        action = agent.act(Step(t, observation, heard, rng, info.get("costs"), last_frame))
        observation, _, _, _, info = env.step(action)
        yield info


def play(
    agent: Agent, env: BatchedEnv, seed: int, first: int = 0, pinned: np.ndarray | None = None
) -> dict[str, Any]:
    """The last `info` of `steps`."""
    return deque(steps(agent, env, seed, first, pinned), maxlen=1).pop()
