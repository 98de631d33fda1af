"""A policy whose state is the belief, for sites whose pilots a recurrent network cannot decode.

In a room, a beam is a spot of a few centimetres, and there are tens of thousands of spots. So the
belief does the decoding, and the network only decides which parts of it to light.

With z_s the next pilot as forecast for sample s of the belief, a probe θ is improved in rounds:

    θ ← phase(Σ_s w_s (z_s − b_s z̄) ∂z_s*/∂θ* + γ θ)

With w = b = 1 and γ = 0, this is the power method for the variance of z over the belief. The
network gives each sample its own w and b, from how well lit it is and from where the others lie.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ris_agents.learned.layers import perceptron, unit_modulus
from ris_agents.learned.policy import PolicyBase
from ris_agents.learned.recipe import Recipe
from ris_agents.training.precision import single_precision
from ris_gym.core.arrays import map_arrays, phasor, power_of
from ris_gym.physics.family import pilot_law
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

SAMPLES = 128
_ROUNDS = 3
_SHORTLIST = 256
_NEIGHBOURHOODS = (0.01, 0.04, 0.16)
"""Radii within which a sample's neighbours are counted, over the RMSE of a blind guess."""


class Outlook(NamedTuple):
    """All that is known before a pilot: S samples of each belief, and what each would hear."""

    positions: Tensor
    """(batch, S, D), over the RMSE of a blind guess."""
    forecast: Any
    uses_phase: bool
    heard: int
    left: int

    @classmethod
    def of(cls, heard: Measurements, samples: np.ndarray, device: Any = "cpu") -> "Outlook":
        def tensor(array: np.ndarray) -> Tensor:
            kind = torch.complex64 if np.iscomplexobj(array) else torch.float32
            return torch.tensor(array, dtype=kind, device=device)

        scenario, t = heard.scenario, heard.pilots.shape[1]
        law, area = pilot_law(scenario), scenario.area
        forecast = map_arrays(tensor, law.forecast(heard, samples, slopes=False))
        positions = tensor((samples - area.centre) / area.guess_rmse_m)
        return cls(positions, forecast, law.receiver.uses_phase(t), t, scenario.pilots - t)

    def pilots(self, slots: Sequence[Tensor]) -> Tensor:
        """z (batch, C, R, S) for C probes, over the deviation of all that disturbs it."""
        mean, scatter = self.forecast(slots)
        pilots = mean * torch.rsqrt(1 + scatter.detach().clamp(min=0))[:, :, None]
        return pilots if self.uses_phase else torch.sqrt(power_of(pilots) + 0.5) + 0j

    def expected_loss(self, slots: Sequence[Tensor], knee: float, seed: int) -> Tensor:
        """The mean of log(1 + distance / knee) from the user to a sample of the next belief.

        Each sample in turn is the user, and the others are weighted by Bayes' rule.
        """
        z = torch.view_as_real(self.pilots(slots)[:, 0]).transpose(1, 2).flatten(2)
        z = z - z.mean(dim=1, keepdim=True)
        noise = torch.randn(z.shape, generator=torch.Generator().manual_seed(seed), dtype=z.dtype)
        heard = z + noise.to(z.device) * math.sqrt(0.5)
        weights = torch.softmax(2 * heard @ z.mT - z.square().sum(-1)[:, None], dim=-1)
        costs = torch.log1p(torch.cdist(self.positions, self.positions) / knee)
        return (weights * costs).sum(-1).mean()


class _Weighing(nn.Module):
    """One round's w and b, from each sample's features and from the mean over the samples."""

    def __init__(self, features: int, recipe: Recipe) -> None:
        super().__init__()
        width = recipe.sensing_width
        self.alone = perceptron(features, width, recipe.sensing_layers, recipe.activation)
        self.together = perceptron(2 * width, width, 1, recipe.activation)
        self.output = nn.Linear(width, 3)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """w and b, each (batch, 1, 1, S), and γ (batch, 1, 1)."""
        own = self.alone(features)
        both = torch.cat([own, own.mean(1, keepdim=True).expand_as(own)], dim=-1)
        weight, centring, keep = self.output(self.together(both))[:, None, None].unbind(-1)
        return weight.softmax(-1), 1 + centring, keep.mean(-1)


class BeliefNetwork(nn.Module):
    """Turns an outlook into a probe."""

    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        self._sizes = scenario.probe_layout.sizes
        self.rounds = nn.ModuleList(
            _Weighing(len(_NEIGHBOURHOODS) + 6, recipe) for _ in range(_ROUNDS)
        )

    def forward(self, outlook: Outlook) -> list[Tensor]:
        """For each slot (batch, 1, size): the probe's phases, with moduli that say what matters."""
        places, learning = self._places(outlook), torch.is_grad_enabled()
        start = np.random.default_rng(outlook.heard).uniform(0, 2 * np.pi, sum(self._sizes))
        probe = phasor(places.new_tensor(start)).expand(len(places), 1, -1)
        pulls = list(probe.split(self._sizes, dim=-1))
        for weighing in self.rounds:
            with torch.enable_grad():
                slots = [on_circle(pull).requires_grad_() for pull in pulls]
                z = outlook.pilots(slots)
            mean = z.mean(dim=-1, keepdim=True)
            light = power_of(z - mean).sum(dim=(1, 2))
            shares = light / (light.mean(dim=-1, keepdim=True) + 1e-12)
            lit = torch.stack([torch.log(light + 0.01), torch.log(shares + 0.01)], dim=-1) / 2
            weight, centring, keep = weighing(torch.cat([places, lit], dim=-1))
            slopes = torch.autograd.grad(
                z, slots, weight * (z - centring * mean), create_graph=learning
            )
            pulls = [
                slope * torch.rsqrt(power_of(slope).mean(-1, keepdim=True) + 1e-20) + keep * slot
                for slope, slot in zip(slopes, slots, strict=True)
            ]
        return pulls

    def _places(self, outlook: Outlook) -> Tensor:
        """What does not depend on the probe, (batch, S, features)."""
        squares = torch.cdist(outlook.positions, outlook.positions).square()
        crowds = [torch.log((1 + squares / r**2).pow(-2).mean(-1)) / 2 + 1 for r in _NEIGHBOURHOODS]
        far = torch.log(squares.mean(-1) + 1e-6) / 4
        when = (
            1 / (1 + outlook.heard),
            1 / outlook.left,
            outlook.left / (outlook.left + outlook.heard),
        )
        return torch.stack([*crowds, far, *(torch.full_like(far, each) for each in when)], dim=-1)


class BeliefPolicy(PolicyBase):
    """`lstm` plays the network's probe. `vqc` plays the best of the codewords nearest to it."""

    @single_precision()
    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__(scenario, recipe, BeliefNetwork(scenario, recipe))
        self.slot_names = scenario.probe_layout.slots(["ris"] * scenario.surface_count, "bs")

    @torch.no_grad()
    def pick(self, outlook: Outlook, pulls: Sequence[Tensor]) -> list[Tensor]:
        """Each slot's codeword (batch,): the near one whose pilot varies most over the belief.

        The logarithm prefers lighting many samples a little to lighting one a lot.
        """
        slots, picks = [on_circle(pull) for pull in pulls], []
        for slot, name in enumerate(self.slot_names):
            table = self.quantisers[name].codewords
            likeness = power_of(pulls[slot][:, 0].conj() @ table.T)
            near = likeness.topk(min(_SHORTLIST, len(table))).indices
            z = outlook.pilots([*slots[:slot], table[near], *slots[slot + 1 :]])
            light = power_of(z - z.mean(dim=-1, keepdim=True)).sum(dim=2)
            best = torch.log1p(light / 4).mean(dim=-1).argmax(dim=1, keepdim=True)
            picks.append(near.gather(1, best)[:, 0])
            slots[slot] = table[picks[-1], None]
        return picks

    @torch.no_grad()
    def act(self, outlook: Outlook, quantise: bool) -> np.ndarray:
        """The environment's actions: indices, or else phases over π."""
        pulls = self.network(outlook)
        if quantise:
            return torch.stack(self.pick(outlook, pulls), dim=1).numpy(force=True)
        return torch.cat(pulls, dim=-1)[:, 0].angle().numpy(force=True) / np.pi

    def codewords(self, picks: Sequence[Tensor]) -> list[Tensor]:
        """The slots (batch, 1, size) that `picks` stand for."""
        pairs = zip(self.slot_names, picks, strict=True)
        return [self.quantisers[name].codewords[each, None] for name, each in pairs]


def on_circle(values: Tensor) -> Tensor:
    return unit_modulus(values.real, values.imag)
