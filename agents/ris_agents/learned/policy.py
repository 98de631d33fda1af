"""A network with its codebooks, and its way through a batch of episodes."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from ris_agents.learned.illumination import illumination
from ris_agents.learned.layers import probe_size
from ris_agents.learned.networks import AdaptiveNetwork, FixedNetwork, Network, State
from ris_agents.learned.recipe import Recipe
from ris_agents.learned.sharpness import squared_bounds
from ris_agents.training.allowance import Allowance
from ris_agents.training.precision import single_precision
from ris_agents.training.quantiser import Quantised, Quantiser
from ris_gym.codebooks.codebook import check_size
from ris_gym.differentiable import Batch
from ris_gym.physics.link import Link
from ris_gym.physics.scenario import Scenario

_POWER_BANDS = 4


class Choice(NamedTuple):
    """One pilot's probe. The keys are "ris" and, with several antennas, "bs"."""

    probe: dict[str, Tensor]
    picks: dict[str, Quantised]
    """Empty if the probe was not quantised."""

    def with_ris(self, ris: Tensor, indices: Tensor | None = None) -> "Choice":
        """This choice, with other codewords for the surfaces than the nearest."""
        pick = self.picks["ris"]
        pick = pick._replace(probe=ris, indices=pick.indices if indices is None else indices)
        return Choice(self.probe | {"ris": ris}, self.picks | {"ris": pick})


class Rollout(NamedTuple):
    """One finished frame of a batch of episodes."""

    estimates: Tensor
    choices: list[Choice]
    """The probes, and then any data beam."""
    state: State
    link: Link | None
    """What the data beam earned."""

    def probes(self) -> tuple[Tensor, Tensor]:
        """The pilots' `ris` (batch, T, K, N) and `bs` (batch, T, M)."""
        probes = [each.probe for each in self.choices[: self.state.allowance.pilots]]
        count, one = len(self.estimates), probes[0]["ris"].new_ones(1, 1)
        ris = torch.stack([each["ris"].expand(count, -1, -1) for each in probes], dim=1)
        return ris, torch.stack([each.get("bs", one).expand(count, -1) for each in probes], dim=1)


class PolicyBase(nn.Module):
    """What a checkpoint holds: a network, and for `vqc` a quantiser for each kind of array."""

    def __init__(self, scenario: Scenario, recipe: Recipe, network: Any) -> None:
        super().__init__()
        self.scenario, self.recipe, self.network = scenario, recipe, network
        sizes = {"ris": (recipe.codewords, scenario.elements)} if recipe.agent == "vqc" else {}
        if sizes and scenario.probe_layout.bs_size:
            sizes["bs"] = (recipe.bs_codewords, scenario.antennas)
        for size in sizes.values():
            check_size(*size)
        bits = {"ris": scenario.phase_bits}
        self.quantisers: dict[str, Quantiser] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Quantiser(*size, bits.get(name)) for name, size in sizes.items()}
        )

    @classmethod
    def untrained(cls, scenario: Scenario, recipe: Recipe) -> Self:
        """A policy drawn from the recipe's seed. Torch's global random state is left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            policy = cls(scenario, recipe)  # type: ignore[call-arg]
            policy.calibrate()
        return policy

    def calibrate(self) -> None:
        """Give a new network what it takes from the channel model. A stored one has that."""


class Policy(PolicyBase):
    """Figure 3 of Zhang and Yu (arXiv:2503.19046)."""

    network: Network

    @single_precision()
    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        network = (AdaptiveNetwork if recipe.adaptive else FixedNetwork)(scenario, recipe)
        super().__init__(scenario, recipe, network)
        self.feedback = None
        if self.quantisers and recipe.feedback:
            self.feedback = nn.Linear(2 * probe_size(scenario), recipe.state_size, bias=False)
            nn.init.zeros_(self.feedback.weight)

    def calibrate(self) -> None:
        self.network.calibrate(self.scenario)

    def split(self, probe: Tensor) -> dict[str, Tensor]:
        """A network's probe as "ris" (batch, K, N) and, with several antennas, "bs" (batch, M)."""
        shape = (self.scenario.surface_count, self.scenario.elements)
        if not self.scenario.probe_layout.bs_size:
            return {"ris": probe.unflatten(1, shape)}
        ris, bs = probe.split([shape[0] * shape[1], self.scenario.antennas], dim=1)
        return {"ris": ris.unflatten(1, shape), "bs": bs}

    def choose(self, state: State, quantise: bool) -> Choice:
        """The next probe: the network's proposal (eq. 13), or its nearest codeword (eq. 14)."""
        probe = self.split(self.network.propose(state))
        if not quantise:
            return Choice(probe, {})
        picks = {name: self.quantisers[name](part) for name, part in probe.items()}
        return Choice({name: pick.probe for name, pick in picks.items()}, picks)

    def hear(self, state: State, choice: Choice, pilot: Tensor) -> State:
        """The state after `pilot` was taken with `choice`."""
        if self.feedback is not None and choice.picks:
            misses = [(pick.probe - pick.proposal).flatten(1) for pick in choice.picks.values()]
            miss = torch.view_as_real(torch.cat(misses, dim=1).detach()).flatten(1)
            state = state._replace(hidden=state.hidden + self.feedback(miss))
        if spectrum := self.network.spectrum:
            response = spectrum.response(choice.probe["ris"][:, 0])
            state = state._replace(responses=(*state.responses, response))
        return self.network.update(state, pilot)

    def begin(self, allowance: Allowance | None, before: State | None) -> State:
        """The state at the start of an episode, or of the frame after one that ended `before`."""
        if before is not None:
            return self.network.next_frame(before)
        return self.network.start(allowance or Allowance(self.scenario.pilots))

    def rollout(
        self,
        batch: Batch,
        quantise: bool,
        allowance: Allowance | None = None,
        before: State | None = None,
    ) -> Rollout:
        """Algorithm 1's forward pass."""
        state, choices, link = self.begin(allowance, before), [], None
        for t in range(state.allowance.pilots):
            choices.append(choice := self.choose(state, quantise))
            with torch.set_grad_enabled(self.recipe.through_pilots and torch.is_grad_enabled()):
                pilot = batch.pilot(t, **choice.probe)
            state = self.hear(state, choice, pilot)
        if self.scenario.has_data_step:
            choices.append(choice := self.choose(state, quantise))
            link = batch.link(**choice.probe)
        return Rollout(self.network.locate(state), choices, state, link)

    def replay(self, pilots: Tensor, state: State, ris: np.ndarray) -> State:
        """`state` after `pilots` (T, batch) that were taken with this policy's own probes.

        With a `shortlist` the belief may have changed some, so `ris` (batch, T, K, N) is read.
        """
        for t, pilot in enumerate(pilots):
            choice = Choice({}, {}) if self.feedback is None else self.choose(state, True)
            if choice.picks and self.recipe.shortlist > 1 and t > 0:
                choice = choice.with_ris(torch.tensor(ris[:, t], dtype=torch.complex64))
            state = self.hear(state, choice, pilot)
        return state

    def task_loss(self, rollout: Rollout, batch: Batch) -> Tensor:
        """The position loss, or else the data beam's rate or gain over the genie's, negated."""
        if rollout.link is None:
            return self.position_loss((rollout.estimates - batch.positions).square().sum(-1))
        own, best = (getattr(x, self.recipe.link_loss) for x in (rollout.link, batch.genie_link))
        return -(self._importance(batch) * own / (best + 1e-20)).mean()

    def _importance(self, batch: Batch) -> Tensor:
        """How much each episode counts in the data beam's loss.

        A few strong channels would decide the mean gain, so for that they count by amplitude.
        """
        best = batch.genie_link
        weights = best.rate if self.recipe.link_loss == "rate" else best.gain.sqrt()
        return weights / (weights.mean() + 1e-20)

    def episode_losses(self, squared: Tensor) -> Tensor:
        """The first term of eq. 19 for `squared` errors, with the recipe's power and knee."""
        knee = self.recipe.loss_knee * self.scenario.area.guess_rmse_m
        return (squared + knee**2) ** (self.recipe.loss_power / 2)

    def position_loss(self, squared: Tensor) -> Tensor:
        """The mean of `episode_losses`.

        A flexible network's batch is in order of power. Each band of it counts by its logarithm,
        so that a gain of 1% is worth the same where errors are small as where they are large.
        """
        losses = self.episode_losses(squared)
        if not self.recipe.flexible:
            return losses.mean()
        return torch.stack([band.mean() for band in losses.chunk(_POWER_BANDS)]).log().mean()

    def aims(self, rollout: Rollout, batch: Batch) -> dict[str, Tensor]:
        """The terms of the loss that say how well the policy played."""
        terms: dict[str, Tensor] = {self.scenario.objective: self.task_loss(rollout, batch)}
        positions, state = batch.positions, rollout.state
        if (spectrum := self.network.spectrum) and (weight := self.recipe.direction_weight):
            pilots, best = state.listener.coherent(len(state.pilots)), batch.genie_beam[0][:, 0]
            surprise = spectrum.surprise(state.hidden, state.responses, pilots, best)
            terms["direction"] = weight * (self._importance(batch) * surprise).mean()
        if weight := self.recipe.illumination_weight:
            blind = self.scenario.area.guess_rmse_m**self.recipe.loss_power
            played = rollout.probes()[0]
            scale = 1 if self.recipe.flexible or rollout.link is not None else blind
            terms["illumination"] = -weight * scale * illumination(self.scenario, played, positions)
        if weight := self.recipe.bound_weight:
            users = positions.numpy(force=True).astype(float)
            noise = 10 ** (-torch.as_tensor(state.allowance.extra_db) / 10).reshape(-1, 1, 1)
            with torch.autocast(positions.device.type, enabled=False):
                bounds = squared_bounds(
                    self.scenario, *rollout.probes(), users, noise.to(positions)
                )
            terms["bound"] = weight * self.position_loss(bounds.float())
        return terms

    def losses(self, rollout: Rollout, batch: Batch) -> dict[str, Tensor]:
        """The terms of eq. 19, weighted, as means over the batch."""
        terms = self.aims(rollout, batch)
        for name, quantiser in self.quantisers.items() if rollout.choices[0].picks else ():
            weight = self.recipe.codebook_weight
            if self.recipe.codebook_terms == "means":
                weight /= quantiser.codewords.shape[1]
            picks = [each.picks[name] for each in rollout.choices]
            terms |= {f"{name}_{term}": weight * x for term, x in quantiser.losses(picks).items()}
        return terms
