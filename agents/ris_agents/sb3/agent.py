"""Any Stable-Baselines3 model as an agent."""

import math
import threading
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.distributions import (
    CategoricalDistribution,
    DiagGaussianDistribution,
    MultiCategoricalDistribution,
)
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize, unwrap_vec_wrapper

from ris_agents.sb3.aiming import Aiming
from ris_agents.sb3.conditions import Conditions, read_conditions
from ris_agents.sb3.shaping import Shaping
from ris_agents.training.agent import codebook_digest
from ris_agents.training.hardware import one_thread
from ris_agents.training.precision import single_precision
from ris_gym.agent import Agent, Problem, Step
from ris_gym.codebooks.actions import split_action
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.envs.observations import OBSERVATIONS
from ris_gym.envs.sensing_core import SensingCore
from ris_gym.families.loading import ScenarioLike, load_scenario

_UNSTATED: Any = object()
"""The default of an argument for which None is a statement."""
_PREDICTING = threading.RLock()
"""A policy keeps its latest distribution, so batches that are played side by side take turns."""


class SB3Agent(Agent):
    """Plays `model`, which was trained on one of the three environments, as it was trained.

    A model that still has its environment brings along its `VecNormalize`, scenario and codebook.
    One that has not is refused until all three are stated: `normaliser=None` says that there was
    none, and `codebook=None` that it was the scenario's default. Phases need no codebook.
    `deterministic=False` samples the actions of an on-policy model, with `step.rng`.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        deterministic: bool = True,
        normaliser: VecNormalize | None = _UNSTATED,
        codebook: Any = _UNSTATED,
        scenario: ScenarioLike | None = None,
    ) -> None:
        if not deterministic and not hasattr(model.policy, "get_distribution"):
            raise InputError(f"{type(model).__name__} is played with deterministic=True only.")
        self.model, self.deterministic = model, deterministic
        self._stated = {"normaliser": normaliser, "codebook": codebook}
        self._stated["scenario"] = _UNSTATED if scenario is None else load_scenario(scenario)
        if normaliser is _UNSTATED or normaliser is None:
            normaliser = model.get_vec_normalize_env()
        elif not isinstance(normaliser, VecNormalize):
            raise InputError(f"Expected normaliser to be a VecNormalize or None: {normaliser!r}.")
        elif normaliser.observation_space.shape != model.observation_space.shape:
            raise InputError(
                f"The normaliser is for observations of shape {normaliser.observation_space.shape}"
                f", but the model takes {model.observation_space.shape}."
            )
        self._normaliser, env = normaliser, model.get_env()
        self._aiming = None if env is None else unwrap_vec_wrapper(env, Aiming)
        self._index_sizes: list[int] | None = None
        """If the model's action is one `Discrete` number: the ranges of the indices in it."""

    def setup(self, problem: Problem) -> None:
        solving = problem.evaluations is not None
        picks = not isinstance(self.model.action_space, spaces.Box)
        trained = self._conditions(needs_codebook=picks or solving)
        differences = [problem.scenario.differences(each) for each in trained.scenarios]
        changed = list(dict.fromkeys(name for names in differences for name in names))
        codebook = trained.codebook or problem.codebook
        shared = codebook_digest(codebook) == codebook_digest(problem.codebook)
        self.codebook = codebook if picks and not shared else None
        if problem.evaluations is not None and self.model.action_space == problem.action_space:
            steps = problem.evaluations // (problem.action_space.shape[0] // 2)
            changed += ["codebook"] * (not shared)
            changed += ["number of evaluations"] * (trained.episode_steps not in (None, steps))
        name, self.chooses_beam = trained.scenarios[0].name, trained.scenarios[0].has_data_step
        self.transferred_from = name if changed else None
        if changed and not problem.transfer:
            raise UnsupportedTask(
                f"The model was trained on {name!r}, with another {', '.join(changed)}. "
                "To run it all the same, pass transfer=True."
            )
        self.match_spaces(problem)

    def _conditions(self, needs_codebook: bool) -> Conditions:
        """How the model was trained: what the user has stated, and else what its env shows."""
        env, stated = self.model.get_env(), self._stated
        unstated = [name for name, value in stated.items() if value is _UNSTATED]
        if env is not None and not getattr(env.unwrapped, "closed", False):
            trained = read_conditions(env)
            if "normaliser" in unstated and self._has_lost_its_statistics():
                raise InputError(
                    "The model was trained with a VecNormalize whose statistics its environment "
                    "does not have. Load them with VecNormalize.load, and pass the result to "
                    "SB3Agent(model, normaliser=…)."
                )
        elif missing := [name for name in unstated if needs_codebook or name != "codebook"]:
            raise InputError(
                f"The model has no open environment, so state the {', '.join(missing)} that it was "
                "trained with: ris_agents.SB3Agent(model, normaliser=…, scenario=…, codebook=…). "
                "None stands for no VecNormalize, and for the scenario's default codebook."
            )
        else:
            trained = Conditions([], None, None)
        if "scenario" not in unstated:
            trained = trained._replace(scenarios=[stated["scenario"]])
        named = None if "codebook" in unstated else stated["codebook"]
        if needs_codebook and (named is not None or trained.codebook is None):
            trained = trained._replace(codebook=load_codebook(named, trained.scenarios[0]))
        return trained

    def _has_lost_its_statistics(self) -> bool:
        """Whether a trained model was loaded into an env without its `VecNormalize`'s figures."""
        normaliser: Any = self._normaliser
        if normaliser is None:
            # An on-policy model keeps this under a VecNormalize only, and is saved with it.
            original = self.model._last_original_obs
            return isinstance(self.model, OnPolicyAlgorithm) and original is not None
        unused = normaliser.norm_obs and normaliser.obs_rms.count < 1
        return unused and normaliser.training and self.model.num_timesteps > 0

    def match_spaces(self, problem: Problem) -> None:
        """Find the observation that the model takes, and check that its actions fit."""
        self.continuous = isinstance(self.model.action_space, spaces.Box)
        inner: Any = self.model if self._aiming is None else self._aiming.venv
        wanted = inner.action_space
        if problem.evaluations is not None:
            if wanted == problem.action_space:
                return
        else:
            codebook = None if self.continuous else self.codebook or problem.codebook
            for kind in OBSERVATIONS:
                options: dict[str, Any] = {"codebook": codebook, "observation": kind}
                try:
                    core = SensingCore(
                        (), self.continuous, problem.scenario, estimator=None, **options
                    )
                except UnsupportedTask:  # this scenario has no such observation
                    continue
                fits = core.action_space == wanted
                if isinstance(wanted, spaces.Discrete):
                    self._index_sizes = sizes = core.action_space.nvec.tolist()
                    fits = math.prod(sizes) == int(wanted.n)
                if not fits:
                    break
                if core.observation_space.shape == inner.observation_space.shape:
                    self.observation = kind
                    return
        raise UnsupportedTask(
            f"The model takes observations of shape {self.model.observation_space.shape} and "
            f"gives actions in {wanted}, which do not fit {problem.scenario.name!r}."
        )

    @one_thread()  # a search amplifies the last bit, and its result must not depend on the cores
    @single_precision()
    def act(self, step: Step) -> np.ndarray:
        observation: Any = step.observation
        is_first = step.t == step.frame == 0
        if isinstance(self._aiming, Shaping) and is_first:
            self._memory = self._aiming.memory()
            observation = self._memory.start(observation)
        elif isinstance(self._aiming, Shaping):
            heard = step.last_frame if step.t == 0 and step.last_frame else step.measurements
            observation = self._memory.after(observation, heard.pilots[:, -1])
        if self._normaliser is not None:
            observation = self._normaliser.normalize_obs(observation)
        if is_first:
            self._state: Any = None
        with _PREDICTING:
            if self.deterministic:
                starts = np.full(len(observation), is_first)
                action, self._state = self.model.predict(observation, self._state, starts, True)
            else:
                action = self._sample(observation, step.rng)
        if isinstance(self._aiming, Shaping):
            return self._memory.phases(action)
        if self._index_sizes is not None:
            return split_action(action, self._index_sizes)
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
        if type(law) is CategoricalDistribution:
            return _draw_index(law.distribution.probs, rng)
        if type(law) is MultiCategoricalDistribution:
            return np.column_stack([_draw_index(part.probs, rng) for part in law.distribution])
        if type(law) is not DiagGaussianDistribution:
            raise UnsupportedTask(f"Cannot sample a {type(law).__name__}. Use deterministic=True.")
        mean, spread = law.distribution.mean.cpu().numpy(), law.distribution.stddev.cpu().numpy()
        return (mean + spread * rng.normal(mean.shape[1])).clip(-1, 1)


def _draw_index(probabilities: torch.Tensor, rng: EpisodeRandom) -> np.ndarray:
    """One index (batch,) from each row of `probabilities` (batch, choices)."""
    return (probabilities.cumsum(1)[:, :-1].cpu().numpy() < rng.random(1)).sum(axis=1)
