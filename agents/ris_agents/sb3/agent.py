"""Any Stable-Baselines3 model as an agent."""

from typing import Any

import numpy as np
import torch
from gymnasium import ActionWrapper, ObservationWrapper, spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.distributions import (
    DiagGaussianDistribution,
    MultiCategoricalDistribution,
)
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
    unwrap_vec_wrapper,
)

from ris_agents.sb3.aiming import Aiming
from ris_agents.training.agent import codebook_digest
from ris_agents.training.hardware import one_thread
from ris_gym.agent import Agent, Problem, Step
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.envs.observations import OBSERVATIONS
from ris_gym.envs.sensing_core import SensingCore


class SB3Agent(Agent):
    """Plays `model`, which was trained on one of the three environments.

    A model that still has its environment brings along its `VecNormalize` and its codebook, and
    is refused on another scenario. For one that has not, pass `normaliser` and `codebook` here.
    `deterministic=False` samples the actions of an on-policy model, with `step.rng`.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        deterministic: bool = True,
        normaliser: VecNormalize | None = None,
        codebook: Any = None,
    ) -> None:
        if not deterministic and not hasattr(model.policy, "get_distribution"):
            raise InputError(f"{type(model).__name__} is played with deterministic=True only.")
        self.model, self.deterministic, self.codebook = model, deterministic, codebook
        self._normaliser = normaliser or model.get_vec_normalize_env()
        env = model.get_env()
        self._aiming = None if env is None else unwrap_vec_wrapper(env, Aiming)

    def setup(self, problem: Problem) -> None:
        env = self.model.get_env()
        if env is not None:
            _check_wrappers(env)
            trained, codebook = (env.get_attr(name, 0)[0] for name in ("scenario", "codebook"))
            changed = problem.scenario.differences(trained)
            self.transferred_from = trained.name if changed else None
            if changed and not problem.transfer:
                raise UnsupportedTask(
                    f"The model was trained on {trained.name!r}, with another "
                    f"{', '.join(changed)}. To run it all the same, pass transfer=True."
                )
            if isinstance(self.model.action_space, spaces.MultiDiscrete) and self.codebook is None:
                shared = codebook_digest(codebook) == codebook_digest(problem.codebook)
                self.codebook = None if shared else codebook
        self.match_spaces(problem)

    def match_spaces(self, problem: Problem) -> None:
        """Find the observation that the model takes, and check that its actions fit."""
        self.continuous = isinstance(self.model.action_space, spaces.Box)
        wanted = self.model.action_space if self._aiming is None else self._aiming.venv.action_space
        if problem.evaluations is not None:
            if wanted == problem.action_space:
                return
        else:
            codebook = None if self.continuous else self.codebook or problem.codebook
            far_field = problem.scenario.family == "far-field"
            for kind in (each for each in OBSERVATIONS if far_field or each != "belief"):
                options = {"codebook": codebook, "estimator": None, "observation": kind}
                core = SensingCore((), self.continuous, problem.scenario, **options)  # type: ignore[arg-type]
                if core.action_space != wanted:
                    break
                if core.observation_space.shape == self.model.observation_space.shape:
                    self.observation = kind
                    return
        raise UnsupportedTask(
            f"The model takes observations of shape {self.model.observation_space.shape} and "
            f"gives actions in {wanted}, which do not fit {problem.scenario.name!r}."
        )

    @one_thread()  # a search amplifies the last bit, and its result must not depend on the cores
    def act(self, step: Step) -> np.ndarray:
        observation: Any = step.observation
        if self._normaliser is not None:
            observation = self._normaliser.normalize_obs(observation)
        if step.t == 0:
            self._state: Any = None
        if self.deterministic:
            starts = np.full(len(observation), step.t == 0)
            action, self._state = self.model.predict(observation, self._state, starts, True)
        else:
            action = self._sample(observation, step.rng)
        return action if self._aiming is None else self._aiming.phases(action)

    @torch.inference_mode()
    def _sample(self, observation: np.ndarray, rng: EpisodeRandom) -> np.ndarray:
        policy: Any = self.model.policy
        policy.set_training_mode(False)
        seen = policy.obs_to_tensor(observation)[0]
        if hasattr(policy, "lstm_actor"):
            layers, _, width = policy.lstm_hidden_state_shape
            state = self._state or (seen.new_zeros(layers, len(seen), width),) * 2
            law, self._state = policy.get_distribution(seen, state, seen.new_zeros(len(seen)))
        else:
            law = policy.get_distribution(seen)
        if type(law) is MultiCategoricalDistribution:
            sums = [part.probs.cumsum(1)[:, :-1].cpu().numpy() for part in law.distribution]
            return np.column_stack([(each < rng.random(1)).sum(axis=1) for each in sums])
        if type(law) is not DiagGaussianDistribution:
            raise UnsupportedTask(f"Cannot sample a {type(law).__name__}. Use deterministic=True.")
        mean, spread = law.distribution.mean.cpu().numpy(), law.distribution.stddev.cpu().numpy()
        return (mean + spread * rng.normal(mean.shape[1])).clip(-1, 1)


def _check_wrappers(env: VecEnv) -> None:
    """Refuse a wrapper that changes what the model sees or does, since the evaluation has none."""
    kinds = (ObservationWrapper, ActionWrapper)
    found = [kind.__name__ for kind in kinds if any(env.env_is_wrapped(kind))]
    while isinstance(env, VecEnvWrapper):
        if not isinstance(env, VecNormalize | Aiming | VecMonitor | VecCheckNan | VecVideoRecorder):
            found.append(type(env).__name__)
        env = env.venv
    if found:
        raise UnsupportedTask(
            f"The model's environment has a wrapper ({found[0]}) that evaluate cannot repeat. Use "
            "VecNormalize instead, or write an Agent that does the same before model.predict."
        )
