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
from ris_gym.core.arrays import chunks, power_of
from ris_gym.envs.sensing_core import SensingCore
from ris_gym.families.loading import load_scenario
from ris_gym.inference.tracking import episode_belief
from ris_gym.physics.family import channel_model
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_REUSE = 4
"""How often an outlook is learned from, on average."""
_KEPT_COEFFICIENTS = 2**25
_FLEXIBLE_POWERS = 4
_FRAMES = 4
"""Of a walk. The belief does the remembering, so later frames would teach nothing new."""
_USERS_A_CODEWORD, _FITTED_COEFFICIENTS, _WEAK_SHARE = 16, 2**23, 0.15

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
        updates *= min(self.scenario.frames, _FRAMES)
        for update in range(steps_done * updates, (steps_done + 1) * updates):
            loss = self._loss(chance.choice(self._lessons), update)
            self._updates.step(loss, update, progress)
        return float(np.mean(errors_m**2))

    @torch.no_grad()
    @single_precision()
    def finish_building(self, spent: float, episodes_left: int, seconds: float = math.inf) -> bool:
        """Fit the codebooks to the channels of users all over the area, if the recipe says so."""
        recipe, policy, deadline = self.recipe, self.policy, time.monotonic() + seconds
        if spent < recipe.codebook_free_share:
            return False
        if recipe.codebook_start == "k-means":
            each = self.scenario.probe_layout.coefficients * min(4, self.scenario.tones)
            count = min(_USERS_A_CODEWORD * recipe.codewords, _FITTED_COEFFICIENTS // each)
            channels = _weak_channels(self.scenario, count, self.device)
            for name, quantiser in policy.quantisers.items():
                pairs = zip(policy.slot_names, channels, strict=True)
                quantiser.focus(torch.cat([part for own, part in pairs if own == name]), deadline)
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
        """Play some episodes, and add their outlooks to `lessons`. Returns the rough errors.

        The belief also gives any data beam, so this policy only ever learns to locate.
        """
        scenario = load_scenario(scenario, objective="position")
        env = SensingCore(
            (count,), True, scenario, estimator=None, observation="pilot", split=split
        )
        env.reset(self.recipe.seed if split == "train" else 0, {"episode": first})
        belief, rng = episode_belief(scenario), env.cursor.randomness("agent")

        def samples(heard: Measurements) -> np.ndarray:
            shifts = rng.random(1 + scenario.area.dimensions)
            return belief.update(heard).sample(2 * SAMPLES, shifts)

        for frame, _ in np.ndindex(min(scenario.frames, _FRAMES), scenario.pilots):
            heard = env.measurements()
            if frame > heard.frame:
                belief.update(heard)
                heard = Measurements.before_any_pilot(scenario, count, frame)
            both = samples(heard)
            seen = Outlook.of(heard, both[:, ::2], self.device)
            if lessons is not None:
                lessons.append((seen, Outlook.of(heard, both[:, 1::2], self.device)))
            with torch.no_grad():
                slots = policy.network(seen)
                if self.quantised and policy is self.policy:
                    slots = policy.codewords(policy.pick(seen, slots))
                phases = torch.cat(slots, dim=-1)[:, 0].angle().numpy(force=True)
            info = env.step(phases / np.pi)[3]
        estimates = np.median(samples(env.measurements()), axis=1)
        return np.linalg.norm(estimates - info["position"], axis=1)


def _weak_channels(scenario: Scenario, count: int, device: torch.device) -> list[Tensor]:
    """What each slot's coefficients multiply (n, size), for some of `count` users in the area.

    The weakest users all stay, and the others are thinned out: any codeword finds a strong one.
    """
    users, layout, parts = scenario.area.spread(count), scenario.probe_layout, []
    for rows in chunks(count, layout.coefficients):
        places = users[rows, None]
        nothing = Measurements.before_any_pilot(scenario, len(places))
        ris, bs = channel_model(scenario).aim(places)
        slots = [
            torch.tensor(each, dtype=torch.complex64, device=device, requires_grad=True)
            for each in layout.slots(list(np.moveaxis(ris, 2, 0)), bs)
        ]
        with torch.enable_grad():
            pilots = Outlook.of(nothing, places, device).forecast(slots)[0]
            parts.append(torch.autograd.grad(pilots.real.sum(), slots))
    channels = [torch.cat(slot)[:, 0].conj_physical() for slot in zip(*parts, strict=True)]
    power = power_of(torch.cat(channels, dim=1)).sum(dim=1)
    luck = torch.rand(count, generator=torch.Generator().manual_seed(0), dtype=power.dtype)
    kept = luck.to(device) * power**1.5 <= power.quantile(_WEAK_SHARE) ** 1.5
    return [each[kept] for each in channels]
