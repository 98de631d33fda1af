"""The steps of training: one update, the switch to a codebook, and validation."""

import math
import os

import torch
from torch import Tensor

from ris_agents.learned.checkpoint import load_checkpoint, save_checkpoint
from ris_agents.learned.optimisers import Optimisers
from ris_agents.learned.policy import Policy, Rollout
from ris_agents.learned.recipe import Recipe
from ris_agents.training.hardware import matrix_precision
from ris_agents.training.header import Provenance
from ris_agents.training.trainer import Trainer, Validation
from ris_gym.differentiable import Batch, Simulator
from ris_gym.physics.scenario import Scenario

SAMPLES_PER_CODEWORD = 16
_BATCH_COEFFICIENTS = 2**19


class PolicyTrainer(Trainer):
    """Trains a policy end to end, through the channel, on the train split of its seed."""

    recipe: Recipe

    def __init__(self, scenario: Scenario, recipe: Recipe, device: torch.device) -> None:
        self.scenario, self.recipe, self.device = scenario, recipe, device
        self.policy = self.weights = Policy.untrained(scenario, recipe).to(device)
        self._precision = matrix_precision(device)
        self.simulator = Simulator(scenario.for_training(), "train", recipe.seed, device)
        self._updates = Optimisers(self.policy, self._precision)
        self.optimisers, self.complete = self._updates.parts, recipe.agent != "vqc"
        size = scenario.probe_layout.coefficients
        self._chunk = min(2048, max(1, _BATCH_COEFFICIENTS // size))

    @property
    def episode(self) -> int:
        return self.simulator.episode

    @episode.setter
    def episode(self, index: int) -> None:
        self.simulator.episode = index

    @property
    def quantised(self) -> bool:
        """Whether pilots are now taken with codewords."""
        return self.complete and self.recipe.agent == "vqc"

    def rollout(self, batch: Batch) -> Rollout:
        with self._autocast():
            return self.policy.rollout(batch, self.quantised)

    def step(self, episodes_left: int, steps_done: int, progress: float) -> float:
        batch = self.simulator.draw(min(self.recipe.batch_size, episodes_left))
        rollout = self.rollout(batch)
        loss = torch.stack([*self.policy.losses(rollout, batch.positions).values()]).sum()
        self._updates.step(loss, steps_done, progress)
        return (rollout.estimates.detach() - batch.positions).square().sum(-1).mean().item()

    @torch.no_grad()
    def finish_building(self, spent: float, episodes_left: int) -> bool:
        """Fit the codebooks to the probes that the policy plays now, if the recipe says so."""
        policy = self.policy
        if spent < self.recipe.codebook_free_share:
            return False
        if policy.recipe.codebook_start == "k-means":
            each = policy.scenario.pilots * policy.scenario.surface_count
            wanted = max(4096, SAMPLES_PER_CODEWORD * policy.recipe.codewords // each)
            samples: dict[str, list[Tensor]] = {name: [] for name in policy.quantisers}
            for count in self._counts(max(1, min(wanted, episodes_left // 4))):
                for choice in self.rollout(self.simulator.draw(count)).choices:
                    for name, part in choice.probe.items():
                        samples[name].append(part.expand(count, *part.shape[1:]).flatten(0, -2))
            generator = torch.Generator().manual_seed(policy.recipe.seed)
            with self._autocast():
                for name, quantiser in policy.quantisers.items():
                    quantiser.fit(torch.cat(samples[name]), generator)
        self.complete = True
        return True

    @torch.no_grad()
    def validate(self, episodes: int) -> Validation:
        simulator = Simulator(self.policy.scenario, "validation", 0, self.device)
        errors, loss = [], 0.0
        used: dict[str, set[int]] = {name: set() for name in self.policy.quantisers}
        for count in self._counts(episodes):
            batch = simulator.draw(count)
            rollout = self.rollout(batch)
            errors.append((rollout.estimates - batch.positions).norm(dim=-1))
            loss += self.policy.position_loss(rollout, batch.positions).item() * count / episodes
            for choice in rollout.choices:
                for name, pick in choice.picks.items():
                    used[name].update(pick.indices.flatten().tolist())
        error = torch.cat(errors)
        counts = {name: len(indices) for name, indices in used.items() if self.quantised}
        return Validation(loss, math.sqrt(error.square().mean()), error.median().item(), counts)

    def save(self, path: str | os.PathLike[str], provenance: Provenance) -> None:
        save_checkpoint(path, self.policy, provenance)

    def take_weights(self, path: str | os.PathLike[str]) -> None:
        source, policy = load_checkpoint(path)[0], self.policy
        policy.network.load_state_dict(source.network.state_dict())
        if policy.feedback is not None and source.feedback is not None:
            policy.feedback.load_state_dict(source.feedback.state_dict())

    def _counts(self, episodes: int) -> list[int]:
        return [min(self._chunk, episodes - done) for done in range(0, episodes, self._chunk)]

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._precision == torch.bfloat16)
