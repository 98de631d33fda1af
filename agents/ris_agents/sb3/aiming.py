"""A few numbers for each array in place of all its phases, which makes exploration useful."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_REACH = 1.5
"""Beams may be aimed this many half-sides from the centre: a beam's flank tells the most."""


class Aiming(VecEnvWrapper):
    """Wraps the continuous environment. An action is `phases`' input."""

    numbers = 4
    """For each surface."""

    def __init__(self, env: VecEnv) -> None:
        self._scenario: Scenario = env.get_attr("scenario", 0)[0]
        size = self.numbers * self._scenario.surface_count
        size += 2 * bool(self._scenario.probe_layout.bs_size)
        super().__init__(env, action_space=spaces.Box(-1, 1, (size,), np.float32))

    def phases(self, actions: np.ndarray) -> np.ndarray:
        """Phases over π, from each surface's target x and y, defocus and offset, then the BS's."""
        scenario, parts = self._scenario, list[np.ndarray]()
        model, cuts = channel_model(scenario), range(self.numbers, actions.shape[1], self.numbers)
        for k, own in enumerate(np.split(actions, cuts, axis=1)):
            ris, bs = model.aim(scenario.area.at(0.5 + own[:, :2] * (_REACH / 2)))
            if k == scenario.surface_count:
                parts.insert(0, np.angle(bs) / np.pi)
            else:
                bends, phases = self.bends(scenario.surface_shapes[k]), np.angle(ris[:, k]) / np.pi
                phases[:, : bends.shape[1]] += own[:, 2:-1] @ bends.astype(phases.dtype)
                parts.append(phases + own[:, -1:])
        return np.concatenate(parts, axis=1)

    def bends(self, shape: tuple[int, int]) -> np.ndarray:
        """The phases over π (n, elements) that defocus a surface: here one bowl."""
        places = (np.indices(shape).reshape(2, -1).T + 0.5) / shape * 2 - 1
        return (places**2).sum(axis=1)[None]

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self.phases(actions))

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()


class Shaping(Aiming):
    """`Aiming` for the data beam and for users who move.

    Each surface's beam can be widened along its columns and along its rows apart, up to all
    directions. The observation gains the pilots and the actions of the frame so far.
    """

    numbers = 5

    def __init__(self, env: VecEnv) -> None:
        super().__init__(env)
        self._memory = self.memory()
        size = self.venv.observation_space.shape[0] + self._memory.size  # type: ignore[index]
        self.observation_space = spaces.Box(-1, 1, (size,), np.float32)

    def memory(self) -> "Memory":
        return Memory(self._scenario, self.action_space.shape[0])  # type: ignore[index]

    def bends(self, shape: tuple[int, int]) -> np.ndarray:
        """Parabolas whose phase steps by π from one element to the next at the surface's edges."""
        places = np.indices(shape).reshape(2, -1).T - (np.array(shape) - 1) / 2
        return (places**2 / shape).T

    def reset(self) -> VecEnvObs:
        return self._memory.start(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions
        super().step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, infos = self.venv.step_wait()
        if not dones[0]:
            return self._memory.after(self._actions, observation), rewards, dones, infos
        ends = self._memory.after(
            self._actions, np.array([x["terminal_observation"] for x in infos])
        )
        for info, end in zip(infos, ends, strict=True):
            info["terminal_observation"] = end
        return self._memory.start(observation), rewards, dones, infos


class Memory:
    """Appends each pilot of the frame, and the few numbers of its action, to the observation."""

    def __init__(self, scenario: Scenario, action_size: int) -> None:
        self._scenario, self._shape = scenario, (scenario.pilots, 2 + action_size)
        self.size = math.prod(self._shape)

    def start(self, observation: Any) -> np.ndarray:
        self._steps, self._slots = 0, np.zeros((len(observation), *self._shape), np.float32)
        return np.hstack([observation, self._slots.reshape(len(observation), -1)])

    def after(self, actions: np.ndarray, observation: Any) -> np.ndarray:
        t, self._steps = self._steps % self._scenario.frame_steps, self._steps + 1
        if t < self._scenario.pilots:
            self._slots[:, t] = np.hstack([observation[:, :2], actions])
        return np.hstack([observation, self._slots.reshape(len(observation), -1)])
