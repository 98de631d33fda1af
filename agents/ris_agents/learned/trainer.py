"""The steps of training: one update, the switch to a codebook, and validation."""

import math
import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from ris_agents.learned.checkpoint import load_checkpoint, save_checkpoint
from ris_agents.learned.networks import State
from ris_agents.learned.optimisers import Optimisers
from ris_agents.learned.policy import Policy, Rollout
from ris_agents.learned.recipe import TRAINED_FRAMES, Recipe, has_bound
from ris_agents.training.allowance import (
    LEAST_EXTRA_DB,
    MOST_EXTRA_DB,
    Allowance,
    allowance_of,
    flexible_pilots,
)
from ris_agents.training.hardware import matrix_precision
from ris_agents.training.header import Provenance
from ris_agents.training.trainer import Trainer, Validation
from ris_gym.core.errors import InputError
from ris_gym.differentiable import Batch, Simulator
from ris_gym.physics.family import pilot_law
from ris_gym.physics.scenario import Scenario

SAMPLES_PER_CODEWORD = 16
_BATCH_COEFFICIENTS = 2**19
_SAMPLED_PHASES = 2**24
"""The most phases that a codebook is fitted to, which is 130 MB."""


def _check_guidance(scenario: Scenario, recipe: Recipe) -> None:
    """Refuse, before any training, what would need more of the channel model than it has."""
    if recipe.bound_weight and not has_bound(scenario):
        raise InputError(
            "bound_weight needs a model of a narrowband channel, and pilots with a phase. "
            f"{scenario.name!r} has no such pilots."
        )
    if recipe.shortlist > 1:
        pilot_law(scenario)  # which refuses a family that has no posterior
        if scenario.frames > 1:
            raise InputError("A shortlist is for a user who stands still. Set shortlist=1.")


class PolicyTrainer(Trainer):
    """Trains a policy end to end, through the channel, on the train split of its seed."""

    recipe: Recipe

    def __init__(self, scenario: Scenario, recipe: Recipe, device: torch.device) -> None:
        _check_guidance(scenario, recipe)
        self.scenario, self.recipe, self.device = scenario, recipe, device
        self.policy = self.weights = Policy.untrained(scenario, recipe).to(device)
        self._precision = matrix_precision(device)
        self._lengths = flexible_pilots(scenario) if recipe.flexible else [scenario.pilots]
        self.simulator = self._simulator(scenario.for_training(), "train", recipe.seed)
        self._updates = Optimisers(self.policy, self._precision)
        self.optimisers, self.complete = self._updates.parts, recipe.agent != "vqc"
        size = scenario.probe_layout.coefficients
        self._frame_count = min(scenario.frames, TRAINED_FRAMES)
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

    def rollout(self, batch: Batch, turn: int = 0, before: State | None = None) -> Rollout:
        """A flexible network takes each number of pilots in turn, and all powers in each batch."""
        allowance = Allowance(self._lengths[turn % len(self._lengths)])
        if self.recipe.flexible:
            noise = batch.channel.noise
            extra_db = torch.linspace(LEAST_EXTRA_DB, MOST_EXTRA_DB, len(noise), device=self.device)
            # Pilots are scaled to the scenario's power, so more power is the same as less noise.
            noise = noise * 10 ** (-extra_db / 20).reshape(-1, *[1] * (noise.ndim - 1))
            batch = replace(batch, channel=batch.channel._replace(noise=noise))
            allowance = allowance._replace(extra_db=extra_db)
        with self._autocast():
            return self.policy.rollout(batch, self.quantised, allowance, before)

    def _frames(
        self, simulator: Simulator, count: int, turn: int
    ) -> Iterator[tuple[Batch, Rollout]]:
        """Each frame of the next `count` episodes. The network's state runs through them all."""
        before = None
        for batch in islice(simulator.draw_frames(count), self._frame_count):
            yield batch, (rollout := self.rollout(batch, turn, before))
            before = rollout.state

    def step(self, episodes_left: int, steps_done: int, progress: float) -> float:
        count, losses = min(self.recipe.batch_size, episodes_left), []
        turn = random.Random(steps_done).getrandbits(30)
        for batch, rollout in self._frames(self.simulator, count, turn):
            losses.append(torch.stack([*self.policy.losses(rollout, batch).values()]).sum())
        self._updates.step(torch.stack(losses).mean(), steps_done, progress)
        if rollout.link is not None:
            return rollout.link.rate.mean().item()
        return (rollout.estimates.detach() - batch.positions).square().sum(-1).mean().item()

    @torch.no_grad()
    def finish_building(self, spent: float, episodes_left: int, seconds: float = math.inf) -> bool:
        """Fit the codebooks to the probes that the policy plays now, if the recipe says so."""
        policy, start = self.policy, time.monotonic()
        if spent < self.recipe.codebook_free_share:
            return False
        if policy.recipe.codebook_start == "k-means":
            each = policy.scenario.frame_steps * policy.scenario.surface_count * self._frame_count
            wanted = max(4096, SAMPLES_PER_CODEWORD * policy.recipe.codewords // each)
            wanted = min(wanted, _SAMPLED_PHASES // (each * policy.scenario.elements))
            samples: dict[str, list[Tensor]] = {name: [] for name in policy.quantisers}
            episodes = max(1, min(wanted, episodes_left // 4))
            for batch, rollout in self._rollouts(self.simulator, episodes):
                count = len(batch.positions)
                for choice in rollout.choices:
                    for name, part in choice.probe.items():
                        samples[name].append(part.expand(count, *part.shape[1:]).flatten(0, -2))
                if time.monotonic() > start + seconds / 4:
                    break
            generator = torch.Generator().manual_seed(policy.recipe.seed)
            with self._autocast():
                for name, quantiser in policy.quantisers.items():
                    quantiser.fit(torch.cat(samples.pop(name)), generator, start + seconds)
        self.complete = True
        return True

    @torch.no_grad()
    def validate(self, episodes: int) -> Validation:
        simulator = self._simulator(self.scenario, "validation", 0)
        outcomes, episodes = [], math.ceil(episodes / self._frame_count**0.5)
        terms: dict[str, float] = defaultdict(float)
        used: dict[str, set[int]] = {name: set() for name in self.policy.quantisers}
        for batch, rollout in self._rollouts(simulator, episodes):
            share = len(batch.positions) / (episodes * self._frame_count)
            errors_m = (rollout.estimates - batch.positions).norm(dim=-1)
            outcomes.append(errors_m if rollout.link is None else rollout.link.rate)
            for name, term in self.policy.aims(rollout, batch).items():
                terms[name] += share * float(term)
            for choice in rollout.choices:
                for name, pick in choice.picks.items():
                    used[name].update(pick.indices.flatten().tolist())
        # Without gradients through the pilots, the probes learn from the illumination alone.
        guides = ["bound"] + ["illumination"] * (not self.recipe.through_pilots)
        objective, outcome = terms[self.scenario.objective], torch.cat(outcomes)
        loss = objective + sum(terms[name] for name in guides)
        counts = {name: len(indices) for name, indices in used.items() if self.quantised}
        if self.scenario.has_data_step:
            result = Validation.of_rate(loss, outcome.mean().item(), counts)
        else:
            rmse_m = math.sqrt(outcome.square().mean())
            result = Validation(loss, rmse_m, outcome.median().item(), counts)
        return result._replace(margin=self._margin(objective, outcome))

    def _margin(self, objective: float, outcome: Tensor) -> float:
        """About two standard errors of the `objective`, from each episode's error or rate.

        While the learning rate falls, a later policy is nearly always the better one. An earlier
        one that leads by less than this has most likely been lucky on the validation episodes.
        """
        if self.recipe.schedule == "constant":
            return 0.0
        terms = outcome if self.scenario.has_data_step else self.policy.episode_losses(outcome**2)
        relative = float(2 * terms.std() / (terms.mean() + 1e-20)) / len(terms) ** 0.5
        is_logarithm = self.recipe.flexible and not self.scenario.has_data_step
        return relative if is_logarithm else relative * abs(objective)

    def save(self, path: str | os.PathLike[str], provenance: Provenance) -> None:
        save_checkpoint(path, self.policy, provenance)

    def take_weights(self, path: str | os.PathLike[str]) -> None:
        source, policy = load_checkpoint(path)[0], self.policy
        own, weights = policy.network.state_dict(), source.network.state_dict()
        if (steps := weights.get("cell.from_step")) is not None and "cell.from_step" in own:
            rows = torch.arange(len(own["cell.from_step"])).clamp(max=len(steps) - 1)
            weights["cell.from_step"] = steps[rows]
        extra_db = allowance_of(self.scenario, source.scenario).extra_db
        weights["features.scale"] = weights["features.scale"] * 10 ** (extra_db / 20)
        if policy.recipe.flexible != source.recipe.flexible:
            weights = {name: each for name, each in weights.items() if "allowance." not in name}
            weights |= {name: each for name, each in own.items() if "allowance." in name}
        policy.network.load_state_dict(weights)
        if policy.feedback is not None and source.feedback is not None:
            policy.feedback.load_state_dict(source.feedback.state_dict())
        ours, theirs = (
            (each.recipe.flexible, [part.table.shape for part in each.quantisers.values()])
            for each in (policy, source)
        )
        goes_on = ours == theirs and not self.scenario.differences(source.scenario)
        if goes_on and not policy.recipe.codebook_free_share:
            for name, quantiser in policy.quantisers.items():
                quantiser.load_state_dict(source.quantisers[name].state_dict())
            self.complete = True

    def _simulator(self, scenario: Scenario, split: str, seed: int) -> Simulator:
        return Simulator(scenario, split, seed, self.device, pilots=self._lengths[-1])

    def _rollouts(self, simulator: Simulator, episodes: int) -> Iterator[tuple[Batch, Rollout]]:
        """Some episodes, in batches that fit the memory and cover every number of pilots."""
        size = min(self._chunk, math.ceil(episodes / len(self._lengths)))
        for turn, done in enumerate(range(0, episodes, size)):
            yield from self._frames(simulator, min(size, episodes - done), turn)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._precision == torch.bfloat16)
