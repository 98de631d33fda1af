"""A checkpoint of `ris-gym train ppo` and its kin, as an agent."""

import os
from typing import Any

import numpy as np
import torch

from ris_agents.sb3.agent import SB3Agent
from ris_agents.sb3.models import Weights, make_env, make_model
from ris_agents.sb3.recipe import SB3Recipe
from ris_agents.training.agent import TrainedAgent
from ris_agents.training.header import CHECKPOINT, checked
from ris_agents.training.tensor_files import read_tensors
from ris_gym.agent import Problem, Step
from ris_gym.codebooks.codebook import Codebook, check_size
from ris_gym.core.errors import InputError


class SB3Checkpoint(TrainedAgent):
    """Rebuilds the model from its recipe, so that nothing is unpickled."""

    def load(self, path: str | os.PathLike[str]) -> None:
        recipe = checked(path, SB3Recipe, self.header.recipe)
        scenario, options = (
            self.trained_on,
            dict[str, Any](estimator=None, codebook=None, codebook_size=None),
        )
        if (sizes := self.header.codebook_sizes) and self.header.evaluations is None:
            check_size(max(sizes[0], sizes[1] or 1), scenario.elements)
            bs = None if sizes[1] is None else np.ones((sizes[1], scenario.antennas))
            options["codebook"] = Codebook(
                np.ones((sizes[0], scenario.elements)), bs
            )  # for its shape
        env = make_env(recipe, scenario, self.header.evaluations, 2, **options)
        with torch.random.fork_rng(devices=[]):
            self.model = make_model(recipe, env, torch.device("cpu"))
        try:
            Weights(self.model).load_state_dict(read_tensors(path, CHECKPOINT)[1])
        except RuntimeError as error:
            raise InputError(f"{path}: its tensors do not fit its configuration.") from error
        self._player = SB3Agent(self.model, self.header.deterministic)

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        self._player.match_spaces(problem)
        self.continuous, self.observation = self._player.continuous, self._player.observation

    def act(self, step: Step) -> np.ndarray:
        return self._player.act(step)
