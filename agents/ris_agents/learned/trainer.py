"""The steps of training: one update, the switch to a codebook, and validation."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ris_agents.learned.hardware import matrix_precision
from ris_agents.learned.optimisers import Optimisers
from ris_agents.learned.policy import Policy, Rollout
from ris_gym.differentiable import Batch, Simulator

SAMPLES_PER_CODEWORD = 16
_BATCH_COEFFICIENTS = 2**19


class Validation(NamedTuple):
    """How the position head does on the validation split."""

    loss: float
    rmse_m: float
    median_m: float
    codewords_used: dict[str, int]


class Trainer:
    """Trains a policy end to end, through the channel, on the train split of its seed."""

    def __init__(self, policy: Policy, device: torch.device) -> None:
        self.policy, self._device = policy.to(device), device
        self._precision = matrix_precision(device)
        training = policy.scenario.for_training()
        self.simulator = Simulator(training, "train", policy.recipe.seed, device)
        self.optimisers = Optimisers(policy, self._precision)
        self.quantised = False
        """Whether pilots are now taken with codewords."""
        scenario = policy.scenario
        size = scenario.antennas * scenario.surface_count * scenario.elements
        self._chunk = min(2048, max(1, _BATCH_COEFFICIENTS // size))

    def rollout(self, batch: Batch) -> Rollout:
        with self._autocast():
            return self.policy.rollout(batch, self.quantised)

    def step(self, count: int, steps_done: int, progress: float) -> float:
        """One update on `count` new episodes. Returns their mean squared error."""
        batch = self.simulator.draw(count)
        rollout = self.rollout(batch)
        loss = torch.stack([*self.policy.losses(rollout, batch.positions).values()]).sum()
        self.optimisers.step(loss, steps_done, progress)
        return (rollout.estimates.detach() - batch.positions).square().sum(-1).mean().item()

    @torch.no_grad()
    def start_quantising(self, most_episodes: int) -> None:
        """Fit the codebooks to the probes that the policy plays now, if the recipe says so."""
        policy = self.policy
        if policy.recipe.codebook_start == "k-means":
            each = policy.scenario.pilots * policy.scenario.surface_count
            wanted = max(4096, SAMPLES_PER_CODEWORD * policy.recipe.codewords // each)
            samples: dict[str, list[Tensor]] = {name: [] for name in policy.quantisers}
            for count in self._counts(max(1, min(wanted, most_episodes))):
                for choice in self.rollout(self.simulator.draw(count)).choices:
                    for name, part in choice.probe.items():
                        samples[name].append(part.expand(count, *part.shape[1:]).flatten(0, -2))
            generator = torch.Generator().manual_seed(policy.recipe.seed)
            with self._autocast():
                for name, quantiser in policy.quantisers.items():
                    quantiser.fit(torch.cat(samples[name]), generator)
        self.quantised = True

    @torch.no_grad()
    def validate(self, episodes: int) -> Validation:
        """Always the same episodes, so that successive results compare."""
        simulator = Simulator(self.policy.scenario, "validation", 0, self._device)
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

    def _counts(self, episodes: int) -> list[int]:
        return [min(self._chunk, episodes - done) for done in range(0, episodes, self._chunk)]

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, self._precision == torch.bfloat16)
