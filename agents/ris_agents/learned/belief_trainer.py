"""Training a policy that reads the belief.

A belief costs far more than a gradient. So episodes are played once, their outlooks are kept, and
each is learned from several times. The loss looks one pilot ahead, on samples of the belief that
the network has not seen.
"""

import math
import os
import random
import time
from collections import deque
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ris_agents.learned.belief_policy import SAMPLES, BeliefPolicy, Outlook, on_circle
from ris_agents.learned.checkpoint import load_checkpoint, save_checkpoint
from ris_agents.learned.optimisers import Optimisers
from ris_agents.learned.recipe import Recipe
from ris_agents.training.allowance import LEAST_EXTRA_DB, MOST_EXTRA_DB, flexible_pilots
from ris_agents.training.header import Provenance
from ris_agents.training.precision import single_precision
from ris_agents.training.trainer import Trainer, Validation
from ris_gym.envs.sensing_core import SensingCore
from ris_gym.families.loading import load_scenario
from ris_gym.inference.belief import belief_of
from ris_gym.physics.scenario import Scenario

_REUSE = 4
"""How often an outlook is learned from, on average."""
_KEPT_COEFFICIENTS = 2**25
_FLEXIBLE_POWERS = 4

Lesson = tuple[Outlook, Outlook]
"""The same beliefs twice: samples for the network, and others for the loss."""


class BeliefTrainer(Trainer):
    """Plays the train split of its seed. The outlooks that it keeps are lost on resuming."""

    recipe: Recipe

    def __init__(self, scenario: Scenario, recipe: Recipe, device: torch.device) -> None:
        self.scenario, self.recipe, self.device, self.episode = scenario, recipe, device, 0
        self.policy = self.weights = BeliefPolicy.untrained(scenario, recipe).to(device)
        self._updates = Optimisers(self.policy, torch.float32)
        self.optimisers, self.complete = self._updates.parts, recipe.agent != "vqc"
        each = 2 * SAMPLES * recipe.batch_size * scenario.probe_layout.coefficients
        each *= min(4, scenario.tones)
        self._lessons = deque[Lesson](maxlen=max(1, _KEPT_COEFFICIENTS // each))

    @property
    def quantised(self) -> bool:
        return self.complete and self.recipe.agent == "vqc"

    @single_precision()
    def step(self, episodes_left: int, steps_done: int, progress: float) -> float:
        errors_m = self._play_on(min(self.recipe.batch_size, episodes_left))
        chance, updates = random.Random(steps_done), _REUSE * self.scenario.pilots
        for update in range(steps_done * updates, (steps_done + 1) * updates):
            loss = self._loss(chance.choice(self._lessons), update)
            self._updates.step(loss, update, progress)
        return float(np.mean(errors_m**2))

    @torch.no_grad()
    @single_precision()
    def finish_building(self, spent: float, episodes_left: int, seconds: float = math.inf) -> bool:
        """Fit the codebooks to the probes that the policy proposes, if the recipe says so."""
        recipe, policy, start = self.recipe, self.policy, time.monotonic()
        if spent < recipe.codebook_free_share:
            return False
        if recipe.codebook_start == "k-means":
            samples: dict[str, list[Tensor]] = {name: [] for name in policy.quantisers}
            each = self.scenario.pilots * self.scenario.surface_count
            last = self.episode + min(episodes_left // 2, 2 * recipe.codewords // each)
            while not samples["ris"] or (
                self.episode < last and time.monotonic() < start + seconds / 2
            ):
                self._lessons.clear()
                self._play_on(recipe.batch_size)
                for seen, _ in self._lessons:
                    for name, pull in zip(policy.slot_names, policy.network(seen), strict=True):
                        samples[name].append(on_circle(pull[:, 0]))
            generator = torch.Generator().manual_seed(recipe.seed)
            for name, quantiser in policy.quantisers.items():
                proposals = torch.cat(samples[name])
                quantiser.fit(proposals, generator, start + seconds, len(proposals) // 2)
        self.complete = True
        return True

    @torch.no_grad()
    @single_precision()
    def validate(self, episodes: int) -> Validation:
        """The loss on fixed outlooks, and the error of the rough belief in one batch."""
        losses = [self._loss(lesson, 0).item() for lesson in self._examination]
        errors_m = self._play(self.policy, self.scenario, "validation", 0, self.recipe.batch_size)
        rmse_m = math.sqrt(np.mean(errors_m**2))
        return Validation(float(np.mean(losses)), rmse_m, float(np.median(errors_m)), {})

    def save(self, path: str | os.PathLike[str], provenance: Provenance) -> None:
        save_checkpoint(path, self.policy, provenance)

    def take_weights(self, path: str | os.PathLike[str]) -> None:
        self.policy.network.load_state_dict(load_checkpoint(path)[0].network.state_dict())

    @cached_property
    def _examination(self) -> deque[Lesson]:
        """Outlooks that an untrained policy meets in validation, so the same after resuming."""
        recipe = self.recipe.model_copy(update={"agent": "lstm"})
        novice = BeliefPolicy.untrained(self.scenario, recipe).to(self.device)
        lessons = deque[Lesson](maxlen=self._lessons.maxlen)
        for first in range(0, 4 * recipe.batch_size, recipe.batch_size):
            self._play(novice, self.scenario, "validation", first, recipe.batch_size, lessons)
        return lessons

    def _loss(self, lesson: Lesson, seed: int) -> Tensor:
        """The network answers for its own probe, and the codebook for the codeword picked."""
        (seen, unseen), area, policy = lesson, self.scenario.area, self.policy
        knee, pulls = self.scenario.error_scale_m / area.guess_rmse_m, policy.network(seen)
        loss = unseen.expected_loss(list(map(on_circle, pulls)), knee, seed)
        if self.quantised:
            loss = loss + unseen.expected_loss(
                policy.codewords(policy.pick(seen, pulls)), knee, seed
            )
        return loss

    def _play_on(self, count: int) -> np.ndarray:
        """The next training episodes. A flexible policy draws their pilots and their power."""
        scenario, first = self.scenario.for_training(), self.episode
        if self.recipe.flexible:
            chance = random.Random(first)
            extra_db = chance.choice(
                np.linspace(LEAST_EXTRA_DB, MOST_EXTRA_DB, _FLEXIBLE_POWERS).tolist()
            )
            pilots = chance.choice(flexible_pilots(scenario))
            scenario = load_scenario(
                scenario, pilots=pilots, power_dbm=scenario.power_dbm + extra_db
            )
        self.episode += count
        return self._play(self.policy, scenario, "train", first, count, self._lessons)

    def _play(
        self,
        policy: BeliefPolicy,
        scenario: Scenario,
        split: str,
        first: int,
        count: int,
        lessons: deque[Lesson] | None = None,
    ) -> np.ndarray:
        """Play some episodes, and add their outlooks to `lessons`. Returns the rough errors."""
        env = SensingCore(
            (count,), True, scenario, estimator=None, observation="pilot", split=split
        )
        env.reset(self.recipe.seed if split == "train" else 0, {"episode": first})
        belief, rng = belief_of(scenario), env.cursor.randomness("agent")

        def samples() -> np.ndarray:
            shifts = rng.random(1 + scenario.area.dimensions)
            return belief.update(env.measurements()).sample(2 * SAMPLES, shifts)

        for _ in range(scenario.pilots):
            both = samples()
            seen = Outlook.of(env.measurements(), both[:, ::2], self.device)
            if lessons is not None:
                lessons.append((seen, Outlook.of(env.measurements(), both[:, 1::2], self.device)))
            with torch.no_grad():
                slots = policy.network(seen)
                if self.quantised and policy is self.policy:
                    slots = policy.codewords(policy.pick(seen, slots))
                phases = torch.cat(slots, dim=-1)[:, 0].angle().numpy(force=True)
            info = env.step(phases / np.pi)[3]
        return np.linalg.norm(np.median(samples(), axis=1) - info["position"], axis=1)
