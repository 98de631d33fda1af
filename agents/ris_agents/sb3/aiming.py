"""A few numbers for each array in place of all its phases, which makes exploration useful."""

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_REACH = 1.5
"""Beams may be aimed this many half-sides from the centre: a beam's flank tells the most."""
_STEP = 0.25


class Aiming(VecEnvWrapper):
    """Wraps the continuous environment. An action is `phases`' input."""

    numbers = 4
    """For each surface."""

    def __init__(self, env: VecEnv) -> None:
        self.scenario: Scenario = env.get_attr("scenario", 0)[0]
        size = self.numbers * self.scenario.surface_count
        size += 2 * bool(self.scenario.probe_layout.bs_size)
        super().__init__(env, action_space=spaces.Box(-1, 1, (size,), np.float32))

    def phases(self, actions: np.ndarray, around: np.ndarray | None = None) -> np.ndarray:
        """Phases over π, from each surface's target x and y, defocus and offset, then the BS's.

        Targets are small steps from `around` (batch, D), if that is given. It is in half-sides of
        the area, from its centre.
        """
        scenario, parts = self.scenario, list[np.ndarray]()
        model, cuts = channel_model(scenario), range(self.numbers, actions.shape[1], self.numbers)
        for k, own in enumerate(np.split(actions, cuts, axis=1)):
            targets = own[:, :2] * _REACH
            if around is not None:
                targets = np.hstack([around[:, :2] + own[:, :2] * _STEP, around[:, 2:]])
            ris, bs = model.aim(scenario.area.at(0.5 + targets / 2))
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
