"""The natively batched environments, as Stable-Baselines3 expects them."""

import time
from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from ris_gym.core.errors import InputError, one_of
from ris_gym.envs.shells import BatchedEnv


class SB3VecEnv(VecEnv):
    """Resets in the step that ends an episode, and reports episodes as `Monitor` would.

    The slots share one stream of episodes, which the first slot's seed names.
    """

    def __init__(self, env: BatchedEnv) -> None:
        if not isinstance(env, BatchedEnv) or env.autoreset_mode is not AutoresetMode.NEXT_STEP:
            raise InputError(
                "A VecEnv does its own batching and resetting, so it takes no vectorization_mode "
                "or autoreset_mode. For wrapped slots, use Stable-Baselines3's make_vec_env."
            )
        self.env, self._created = env, time.time()
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._returns, self._length = np.zeros(env.num_envs), 0

    def reset(self) -> np.ndarray:
        observation = self._restart(self._seeds[0], self._batch_options())
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observation, rewards, dones, _, info = self.env.step(self._actions)
        self._returns += rewards
        self._length += 1
        columns = {key: _rows(value) for key, value in info.items() if key[0] != "_"}
        if dones[0]:
            length, elapsed = self._length, round(time.time() - self._created, 6)
            columns["episode"] = [{"r": r, "l": length, "t": elapsed} for r in _rows(self._returns)]
            columns["terminal_observation"] = _rows(observation)
            observation = self._restart(None, None)
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(len(dones))]
        for key, values in columns.items():
            for slot, value in zip(infos, values, strict=True):
                slot[key] = value
        return observation, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        own = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return self._each(getattr(self.env, own), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self._shared(indices), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._each(getattr(self._shared(indices), method_name)(*args, **kwargs), indices)

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return self._each(wrapper_class is Monitor, indices)

    def _batch_options(self) -> dict[str, Any]:
        """The slots' reset options, as the batched environment takes them."""
        slots = [each or {} for each in self._options]
        if len(slots) != self.num_envs:
            raise InputError(f"Expected options for {self.num_envs} slots, got {len(slots)}.")
        episodes, places = ([each.get(key) for each in slots] for key in ("episode", "position"))
        if not _all_equal(episodes):
            raise InputError(
                'The slots play consecutive episodes: give set_options one "episode" for them all.'
            )
        return {"episode": episodes[0], "position": places[0] if _all_equal(places) else places}

    def _restart(self, seed: int | None, options: dict[str, Any] | None) -> np.ndarray:
        self._returns, self._length = np.zeros(self.num_envs), 0
        return self.env.reset(seed=seed, options=options)[0]

    def _each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        return [value for _ in self._get_indices(indices)]

    def _shared(self, indices: VecEnvIndices) -> BatchedEnv:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise InputError("The slots are one batched environment: expected indices=None.")
        return self.env


def make_sb3_env(
    env_id: str = "ris_gym/ActiveSensing-v0",
    n_envs: int = 1,
    seed: int | None = None,
    **options: Any,
) -> SB3VecEnv:
    """A natively batched `VecEnv`. `options` are those of `gym.make`."""
    ours = [name for name in gymnasium.registry if name.startswith("ris_gym/")]
    ours += [f"ris_gym:{name}" for name in ours] if ":" in str(env_id) else []
    batched = gymnasium.make_vec(one_of("environment", env_id, ours), n_envs, **options)
    env = SB3VecEnv(cast(BatchedEnv, batched))
    if seed is not None:
        env.seed(seed)
    return env


def _all_equal(values: list[Any]) -> bool:
    return all(np.array_equal(value, values[0]) for value in values)


def _rows(values: np.ndarray) -> list[Any]:
    return values.tolist() if values.ndim == 1 else list(values)
