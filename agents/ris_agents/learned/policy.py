"""A network with its codebooks, and its way through a batch of episodes."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ris_agents.learned.networks import AdaptiveNetwork, FixedNetwork
from ris_agents.learned.quantiser import Quantised, Quantiser
from ris_agents.learned.recipe import Recipe
from ris_gym.codebooks.codebook import check_size
from ris_gym.differentiable import Batch
from ris_gym.scenarios import Scenario


class Rollout(NamedTuple):
    """The lists have an entry a pilot, with the keys "ris" and, for several antennas, "bs"."""

    estimates: Tensor
    probes: list[dict[str, Tensor]]
    """What was played."""
    choices: list[dict[str, Quantised]]
    """Empty if the probes were not quantised."""


class Policy(nn.Module):
    """Figure 3 of Zhang and Yu (arXiv:2503.19046). Only `vqc` has quantisers."""

    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        self.scenario, self.recipe = scenario, recipe
        self.network = (AdaptiveNetwork if recipe.adaptive else FixedNetwork)(scenario, recipe)
        sizes = {"ris": (recipe.codewords, scenario.elements)} if recipe.agent == "vqc" else {}
        if sizes and scenario.antennas > 1:
            sizes["bs"] = (recipe.bs_codewords, scenario.antennas)
        for size in sizes.values():
            check_size(*size)
        self.quantisers: dict[str, Quantiser] = nn.ModuleDict(  # type: ignore[assignment]
            {name: Quantiser(*size) for name, size in sizes.items()}
        )

    def split(self, probe: Tensor) -> dict[str, Tensor]:
        """A network's probe as "ris" (batch, K, N) and, with several antennas, "bs" (batch, M)."""
        shape = (self.scenario.surface_count, self.scenario.elements)
        if self.scenario.antennas == 1:
            return {"ris": probe.unflatten(1, shape)}
        ris, bs = probe.split([shape[0] * shape[1], self.scenario.antennas], dim=1)
        return {"ris": ris.unflatten(1, shape), "bs": bs}

    def rollout(self, batch: Batch, quantise: bool) -> Rollout:
        """Algorithm 1's forward pass."""
        state, probes, choices = self.network.start(), [], []
        for t in range(self.scenario.pilots):
            probe = self.split(self.network.propose(state))
            if quantise:
                choices.append({name: self.quantisers[name](part) for name, part in probe.items()})
                probe = {name: choice.probe for name, choice in choices[-1].items()}
            probes.append(probe)
            state = self.network.update(state, batch.pilot(t, **probe))
        return Rollout(self.network.locate(state), probes, choices)

    def replay(self, pilots: Iterable[Tensor]) -> Tensor:
        """The position head's answer to pilots that were taken with this policy's own probes."""
        state = self.network.start()
        for pilot in pilots:
            state = self.network.update(state, pilot)
        return self.network.locate(state)

    def position_loss(self, rollout: Rollout, positions: Tensor) -> Tensor:
        """The first term of eq. 19, with the recipe's power and knee."""
        knee = self.recipe.loss_knee * self.scenario.area.guess_rmse_m
        squared = (rollout.estimates - positions).square().sum(-1)
        return torch.mean((squared + knee**2) ** (self.recipe.loss_power / 2))

    def losses(self, rollout: Rollout, positions: Tensor) -> dict[str, Tensor]:
        """The terms of eq. 19, weighted, as means over the batch."""
        terms = {"position": self.position_loss(rollout, positions)}
        for name, quantiser in self.quantisers.items() if rollout.choices else ():
            for term, value in quantiser.losses([step[name] for step in rollout.choices]).items():
                terms[f"{name}_{term}"] = self.recipe.codebook_weight * value
        return terms
