"""`Aiming` for the data beam and for users who move: beams of any width, and a memory."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from ris_agents.learned.spectrum import Spectrum
from ris_agents.sb3.aiming import Aiming
from ris_agents.training.precision import single_precision
from ris_gym.core.arrays import phasor
from ris_gym.envs.observations import believed_mean
from ris_gym.physics.family import channel_model

_NUDGE = 0.25
"""An action of 1 turns a beam by this much from the spectrum's peak, as a direction cosine."""


class Shaping(Aiming):
    """A surface's beam can be widened along its columns and along its rows, up to all directions.

    The observation gains the pilots and the actions of the frame so far. If it `has_belief`,
    beams are aimed near the belief's mean. Where the data has only one path, they are instead
    turned from the peak of an untrained `Spectrum`.
    """

    numbers = 5

    def __init__(self, env: VecEnv, has_belief: bool) -> None:
        super().__init__(env)
        self.has_belief = has_belief
        self.spectrum, scenario = None, self.scenario
        if scenario.has_data_step and scenario.has_one_path:
            with single_precision(), torch.random.fork_rng(devices=[]), torch.no_grad():
                self.spectrum = Spectrum(scenario, 1)
                self.spectrum.calibrate(scenario)
        self._memory = self.memory()
        size = self.venv.observation_space.shape[0] + self._memory.size  # type: ignore[index]
        self.observation_space = spaces.Box(-1, 1, (size,), np.float32)

    def memory(self) -> "Memory":
        """A new one, for whoever plays a batch of episodes."""
        return Memory(self) if self.spectrum is None else PeakMemory(self, self.spectrum)

    def bends(self, shape: tuple[int, int]) -> np.ndarray:
        """Parabolas whose phase steps by π from one element to the next at the surface's edges."""
        return (_places(shape) ** 2 / shape).T

    def reset(self) -> VecEnvObs:
        return self._memory.start(self.venv.reset())

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._memory.phases(actions))

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, dones, infos = self.venv.step_wait()
        pilots = np.array([each.get("pilot", 0) for each in infos])
        if not dones[0]:
            return self._memory.after(observation, pilots), rewards, dones, infos
        ends = self._memory.after(np.array([x["terminal_observation"] for x in infos]), pilots)
        for info, end in zip(infos, ends, strict=True):
            info["terminal_observation"] = end
        return self._memory.start(observation), rewards, dones, infos


class Memory:
    """Turns a batch's actions into phases, and appends what it remembers to the observations."""

    def __init__(self, shaping: Shaping) -> None:
        self._shaping, self._scenario = shaping, shaping.scenario
        self._shape = (self._scenario.pilots, 2 + shaping.action_space.shape[0])  # type: ignore[index]
        self.size = math.prod(self._shape)

    def start(self, observation: Any) -> np.ndarray:
        self._steps, self._slots = 0, np.zeros((len(observation), *self._shape), np.float32)
        return self._extended(observation)

    def phases(self, actions: np.ndarray) -> np.ndarray:
        self._actions = actions
        return self._shaping.phases(actions, self._mean if self._shaping.has_belief else None)

    def after(self, observation: Any, pilots: np.ndarray) -> np.ndarray:
        """`pilots` are what the last step heard, unless it was a data step."""
        t, self._steps = self._steps % self._scenario.frame_steps, self._steps + 1
        if t < self._scenario.pilots:
            self._slots[:, t] = np.hstack([observation[:, :2], self._actions])
        return self._extended(observation)

    def _extended(self, observation: np.ndarray) -> np.ndarray:
        self._mean = believed_mean(observation, self._scenario.area)
        return np.hstack([observation, self._slots.reshape(len(observation), -1)])


class PeakMemory(Memory):
    """It also shows the direction of the spectrum's peak, and how sure that is."""

    def __init__(self, shaping: Shaping, spectrum: Spectrum) -> None:
        super().__init__(shaping)
        self.size, self._spectrum = self.size + 6, spectrum
        self._model, shape = channel_model(self._scenario), self._scenario.surface_shape
        patterns = [_NUDGE * _places(shape).T, shaping.bends(shape), np.ones(math.prod(shape))]
        self._patterns = np.vstack(patterns, dtype=np.float32)

    def start(self, observation: Any) -> np.ndarray:
        self._forget()
        return super().start(observation)

    def phases(self, actions: np.ndarray) -> np.ndarray:
        self._actions, self._phases = actions, self._peak + actions @ self._patterns
        return self._phases

    @torch.no_grad()
    def after(self, observation: Any, pilots: np.ndarray) -> np.ndarray:
        if len(self._responses) == self._scenario.pilots:
            self._forget()
        else:
            self._listener.hear(pilots)
            probes = phasor(torch.tensor(np.pi * self._phases, dtype=torch.float32))
            self._responses.append(self._spectrum.response(probes))
        return super().after(observation, pilots)

    def _forget(self) -> None:
        self._listener, self._responses = self._model.listener(), list[torch.Tensor]()

    @torch.no_grad()
    def _extended(self, observation: np.ndarray) -> np.ndarray:
        spectrum, heard = self._spectrum, self._listener.coherent(len(self._responses))
        pilots = [torch.tensor(each, dtype=torch.complex64) for each in heard]
        shares = spectrum.shares(self._responses, pilots, spectrum.knobs.bias[None, :, None])
        turns = spectrum.peak(shares).numpy() * 2
        self._peak = np.angle(spectrum.beam(shares, 0.0, 1).numpy()) / np.pi
        sureness = [shares.amax(dim=-1).sqrt(), shares.norm(dim=-1)]
        clues = np.column_stack([np.cos(np.pi * turns), np.sin(np.pi * turns), *sureness])
        clues = np.broadcast_to(clues, (len(observation), clues.shape[1]))
        return np.hstack([super()._extended(observation), clues])


def _places(shape: tuple[int, int]) -> np.ndarray:
    """Each element's row and column (N, 2), from the surface's centre."""
    return np.indices(shape).reshape(2, -1).T - (np.array(shape) - 1) / 2
