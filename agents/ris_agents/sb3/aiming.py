"""A few numbers for each array in place of all its phases, which makes exploration useful."""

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

    def __init__(self, env: VecEnv) -> None:
        self._scenario: Scenario = env.get_attr("scenario", 0)[0]
        size = 4 * self._scenario.surface_count + 2 * bool(self._scenario.probe_layout.bs_size)
        super().__init__(env, action_space=spaces.Box(-1, 1, (size,), np.float32))

    def phases(self, actions: np.ndarray) -> np.ndarray:
        """Phases over π, from each surface's target x and y, defocus and offset, then the BS's."""
        scenario, parts = self._scenario, list[np.ndarray]()
        model = channel_model(scenario)
        for k, own in enumerate(np.split(actions, range(4, actions.shape[1], 4), axis=1)):
            ris, bs = model.aim(scenario.area.at(0.5 + own[:, :2] * (_REACH / 2)))
            if k == scenario.surface_count:
                parts.insert(0, np.angle(bs) / np.pi)
            else:
                shape, bowl = scenario.surface_shapes[k], np.zeros(scenario.elements)
                places = (np.indices(shape).reshape(2, -1).T + 0.5) / shape * 2 - 1
                bowl[: len(places)] = (places**2).sum(axis=1)
                parts.append(np.angle(ris[:, k]) / np.pi + own[:, 2:3] * bowl + own[:, 3:])
        return np.concatenate(parts, axis=1)

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self.phases(actions))

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()
