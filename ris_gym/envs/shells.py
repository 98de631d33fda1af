"""Gymnasium's single and vector interfaces over an episode core."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.errors import InputError, one_of, unknown_name, whole_number
from ris_gym.core.extras import require
from ris_gym.envs.cursor import Cursor
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario
from ris_gym.rendering.scene import Scene


class Core(Protocol):
    """Episode logic that runs on one episode, or on a batch that ends all at once."""

    scenario: Scenario
    assumed_scenario: Scenario
    """The one that observations and estimates are computed for."""
    codebook: Codebook | None
    cursor: Cursor
    steps: int
    """The length of an episode."""
    action_space: Any
    observation_space: Any

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> np.ndarray: ...

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, dict[str, Any]]: ...

    def measurements(self) -> Measurements: ...

    def scene(self, slot: int) -> Scene: ...


_METADATA = {"render_modes": ["rgb_array"], "render_fps": 2}


class _Shell:
    def __init__(self, core: Core, render_mode: str | None) -> None:
        if render_mode is not None:
            self.render_mode: str | None = one_of("render_mode", render_mode, ["rgb_array"])
        self.core = core
        self.scenario, self.codebook = core.scenario, core.codebook
        self.assumed_scenario, self.episode_steps = core.assumed_scenario, core.steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation = self.core.reset(seed, options)
        if seed is not None:
            super().reset(seed=int(seed))  # type: ignore[misc]
        return observation, {}

    @property
    def measurements(self) -> Measurements:
        """The probes and pilots so far, as `ris_gym.estimate` takes them."""
        return self.core.measurements()

    def frame(self, slot: int) -> np.ndarray:
        """A picture of one of the current episodes, uint8 (height, width, 3)."""
        require("plots", "Rendering")
        from ris_gym.rendering.painter import paint

        if self.core.cursor.first < 0:
            raise ResetNeeded("Expected reset() before render().")
        return paint(self.core.scene(slot))


class SingleEnv(_Shell, gymnasium.Env):
    """One episode at a time."""

    metadata = _METADATA

    def __init__(self, core: Core, render_mode: str | None = None) -> None:
        super().__init__(core, render_mode)
        self.action_space, self.observation_space = core.action_space, core.observation_space

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, done, info = self.core.step(action)
        return observation, float(reward), done, False, info

    def render(self) -> Any:
        return self.frame(0) if self.render_mode else None


class BatchedEnv(_Shell, VectorEnv):
    """Episodes in lockstep, with any of Gymnasium's three autoreset modes."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        core: Core,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        super().__init__(core, render_mode)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise unknown_name("autoreset_mode", autoreset_mode, modes) from None
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = core.cursor.count
        self.single_action_space = core.action_space
        self.single_observation_space = core.observation_space
        self.action_space = batch_space(core.action_space, self.num_envs)
        self.observation_space = batch_space(core.observation_space, self.num_envs)
        self._done = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        start = super().reset(seed=self._stream_seed(seed), options=options)
        self._done = False
        return start

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        count, rewards = self.num_envs, np.zeros(self.num_envs)
        if self._done and self.autoreset_mode is AutoresetMode.NEXT_STEP:
            observation, info = self.reset()
        else:
            observation, rewards[:], self._done, info = self.core.step(actions)
            info.update({f"_{key}": np.ones(count, bool) for key in info})
        terminated = np.full(count, self._done)
        if self._done and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = {"final_obs": np.fromiter(observation, object, count), "final_info": info}
            info.update({f"_{key}": np.ones(count, bool) for key in info})
            observation = self.reset()[0]
        return observation, rewards, terminated, np.zeros(count, bool), info

    def render(self) -> Any:
        return tuple(map(self.frame, range(self.num_envs))) if self.render_mode else None

    def _stream_seed(self, seed: Any) -> int | None:
        """The one seed of the slots' stream. Gymnasium also allows a list, one for each slot."""
        if seed is None or not (isinstance(seed, list | tuple) or np.ndim(seed)):
            return seed
        if len(seed) != self.num_envs or (len(seed) > 1 and any(s is not None for s in seed)):
            raise InputError(
                f"The slots share one stream of episodes, so expected one seed, got {len(seed)}. "
                'To seed each slot, give make_vec vectorization_mode="sync".'
            )
        return seed[0]


def batch_of(num_envs: int) -> tuple[int]:
    """The batch shape of a vector environment."""
    return (whole_number("num_envs", num_envs, 1),)
