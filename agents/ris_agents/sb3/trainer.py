"""Training a Stable-Baselines3 model, one update at a time."""

import math
import os
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import set_random_seed

from ris_agents.sb3.agent import SB3Agent
from ris_agents.sb3.models import Weights, make_env, make_model
from ris_agents.sb3.recipe import SB3Recipe
from ris_agents.training.agent import codebook_digest
from ris_agents.training.header import CHECKPOINT, Header, Provenance
from ris_agents.training.precision import single_precision
from ris_agents.training.tensor_files import read_tensors, write_tensors
from ris_agents.training.trainer import Trainer, Validation
from ris_gym.core.randomness import derive_key
from ris_gym.envs.playing import steps
from ris_gym.envs.rewards import score
from ris_gym.envs.shells import BatchedEnv
from ris_gym.physics.scenario import Scenario


class SB3Trainer(Trainer):
    """Learns from the environment's own reward, on the train split of the recipe's seed."""

    recipe: SB3Recipe

    def __init__(
        self, scenario: Scenario, recipe: SB3Recipe, evaluations: int | None, device: torch.device
    ) -> None:
        self.scenario, self.recipe, self.device, self.episode = scenario, recipe, device, 0
        self._evaluations, self._deterministic, self._started = evaluations, True, False
        reward = {} if evaluations else {"reward": recipe.reward}
        self._env = make_env(recipe, scenario, evaluations, recipe.n_envs, **reward)
        self._held_out: BatchedEnv | None = None
        self._seed_libraries()
        self.model = model = make_model(recipe, self._env, device)
        self.weights, self.optimisers = Weights(model), {}
        if recipe.agent == "sac":
            self.optimisers = {"actor": model.actor.optimizer, "critic": model.critic.optimizer}
            self.optimisers["entropy"] = model.ent_coef_optimizer
        else:
            self.optimisers = {"policy": model.policy.optimizer}

    @single_precision()
    def step(self, episodes_left: int, steps_done: int, progress: float) -> float:
        model, recipe, outcomes = self.model, self.recipe, list[float]()
        key = "rate" if self.scenario.has_data_step else "error_m"

        def note_outcomes(variables: dict[str, Any], _: Any) -> bool:
            if key in variables["infos"][0]:
                outcomes.extend(info[key] for info in variables["infos"])
            return True

        if not self._started:
            self._seed_libraries()
            model.env.seed(recipe.seed)
            model.env.set_options({"episode": self.episode})
            self._started = True
        model.lr_schedule = lambda _: recipe.learning_rate * (1 - progress)
        model.learn(1, note_outcomes, log_interval=None, reset_num_timesteps=False)
        self.episode = self._env.core.cursor.first
        return float(np.mean(outcomes if key == "rate" else np.square(outcomes)))

    def validate(self, episodes: int) -> Validation:
        """Tries the most likely actions and sampled ones, and keeps the way with more reward."""
        if self._held_out is None:
            count = min(episodes, self.recipe.validation_episodes)
            self._held_out = make_env(
                self.recipe, self.scenario, self._evaluations, count, split="validation"
            )
        modes = (True,) if self.recipe.agent == "sac" else (True, False)
        results = {mode: self._examined(mode, self._held_out) for mode in modes}
        self._deterministic = min(modes, key=lambda mode: results[mode].loss)
        return results[self._deterministic]

    def _examined(self, deterministic: bool, env: BatchedEnv) -> Validation:
        scenario, key = self.scenario, "rate" if self.scenario.has_data_step else "error_m"
        infos = steps(SB3Agent(self.model, deterministic), env, 0)
        outcomes = np.array([info[key] for info in infos if key in info])
        outcomes = outcomes[scenario.scored_frames.start :]
        if scenario.has_data_step:
            return Validation.of_rate(-float(outcomes.mean()), float(outcomes.mean()), {})
        loss, rmse_m = -float(score(scenario, outcomes).mean()), math.sqrt(np.mean(outcomes**2))
        return Validation(loss, rmse_m, float(np.median(outcomes)), {})

    def save(self, path: str | os.PathLike[str], provenance: Provenance) -> None:
        codebook = self._env.codebook
        sizes = None
        if codebook and (self.recipe.codebook or self.recipe.codebook_size):
            sizes = len(codebook.ris), None if codebook.bs is None else len(codebook.bs)
        header = Header(
            scenario=self.scenario.model_dump(mode="json"),
            recipe=self.recipe.model_dump(mode="json"),
            provenance=provenance,
            evaluations=self._evaluations,
            codebook_sha256=codebook_digest(codebook) if codebook else None,
            codebook_sizes=sizes,
            deterministic=self._deterministic,
        )
        write_tensors(path, CHECKPOINT, header.model_dump(mode="json"), self.weights.state_dict())

    def take_weights(self, path: str | os.PathLike[str]) -> None:
        self.weights.load_state_dict(read_tensors(path, CHECKPOINT)[1])

    def _seed_libraries(self) -> None:
        """Stable-Baselines3 draws from the global generators."""
        set_random_seed(derive_key(self.recipe.seed, self.episode) % 2**32)
