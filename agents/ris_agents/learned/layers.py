"""The parts that the adaptive and the fixed networks share."""

import torch
from torch import Tensor, nn

from ris_agents.learned.recipe import Recipe
from ris_agents.training.allowance import LEAST_EXTRA_DB, MOST_EXTRA_DB, Allowance
from ris_gym.core.arrays import power_of
from ris_gym.physics.family import channel_model
from ris_gym.physics.listener import Listener
from ris_gym.physics.scenario import Scenario

_MOST_COMPARED = 6
ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}


def perceptron(inputs: int, width: int, layers: int, activation: str) -> nn.Sequential:
    """Hidden layers, each followed by its activation."""
    stack: list[nn.Module] = []
    for size in [inputs] + [width] * (layers - 1):
        stack += [nn.Linear(size, width), ACTIVATIONS[activation]()]
    return nn.Sequential(*stack)


def unit_modulus(real: Tensor, imaginary: Tensor) -> Tensor:
    """Eq. 11: each complex entry over its own modulus."""
    scale = torch.rsqrt(real * real + imaginary * imaginary + 1e-12)
    return torch.complex(real * scale, imaginary * scale)


def probe_size(scenario: Scenario) -> int:
    """The length of a probe: every surface's coefficients, then the BS's if it has several."""
    return sum(scenario.probe_layout.sizes)


class ExactLinear(nn.Linear):
    """A layer that stays in float32: pilots and positions need more digits than bfloat16 has."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


class PilotFeatures(nn.Module):
    """Turns the latest pilot into inputs of order one.

    The direct link can dwarf the surfaces' share of a pilot, and it cancels in differences. So
    the rich features also hold the change from the previous pilot and from the first.
    """

    scale: Tensor

    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        self._rich = recipe.features == "rich"
        self.scenario, receiver = scenario, scenario.receiver
        self._derotate = self._rich and receiver.is_complex and not receiver.has_reference
        self.size = (21 if self._rich else 2) + (
            self.listener().clue_count if scenario.tones > 1 else 0
        )
        self._compared = min(scenario.pilots, _MOST_COMPARED) if recipe.ratios else 0
        self.size += 3 * self._compared
        self.register_buffer("scale", torch.tensor(1.0))

    def listener(self) -> Listener:
        return channel_model(self.scenario).listener()

    def forward(self, listener: Listener, pilots: list[Tensor]) -> Tensor:
        """(batch, size), from the numbers that `listener` has made of the pilots so far."""
        features = self._of_pilots(pilots, self._derotate and not listener.is_relative)
        if self._compared:
            features = torch.cat([features, self._ratios(listener)], dim=1)
        if self.size == features.shape[1]:
            return features
        return torch.cat([features, features.new_tensor(listener.clues())], dim=1)

    def _ratios(self, listener: Listener) -> Tensor:
        """The latest pilot times each recent one's conjugate, and each one's power, as shares.

        The level and the phase of the path cancel in these, and what is left depends on direction.
        """
        values = torch.stack(listener.coherent(self._compared)[::-1], dim=1) + 0j
        powers = power_of(values)
        energy = 1 + powers.sum(dim=1, keepdim=True)
        products = values[:, :1] * values.conj() * torch.rsqrt((1 + powers[:, :1]) * energy)
        parts = torch.stack([products.real, products.imag, (powers / energy + 1e-4).sqrt()], dim=1)
        return 2 * nn.functional.pad(parts, (0, self._compared - values.shape[1])).flatten(1)

    def _of_pilots(self, pilots: list[Tensor], derotate: bool) -> Tensor:
        previous = pilots[-2] if len(pilots) > 1 else torch.zeros_like(pilots[0])
        values = torch.stack([pilots[-1], previous, pilots[0]])
        if derotate:
            values = values * unit_modulus(values[2].real + 1e-12, -values[2].imag)
        parts = torch.stack([values.real, values.imag]) / self.scale
        if not self._rich:
            return parts[:, 0].T
        parts = torch.cat([parts[:, :1], parts[:, :1] - parts[:, 1:]], dim=1)
        inverse = torch.rsqrt(parts.square().sum(0, keepdim=True) + 1e-3)
        level = torch.log1p(4 / inverse)
        forms = [
            parts,
            parts * (inverse * level),
            parts * (inverse / (1 + inverse / 10)),
            level - 1.5,
        ]
        return torch.cat(forms).flatten(0, 1).T


class AllowanceInput(nn.Module):
    """Tells a flexible network its power, its number of pilots, and how many are left.

    It starts at zero, so that a specialised network is a valid start.
    """

    def __init__(self, most_pilots: int, size: int) -> None:
        super().__init__()
        self.by_total = nn.Parameter(torch.zeros(most_pilots + 1, 3, size))
        self.by_left = nn.Parameter(torch.zeros(most_pilots + 1, 3, size))
        self.always = nn.Parameter(torch.zeros(3, size))

    def forward(self, allowance: Allowance, heard: int) -> Tensor:
        """What to add to the state after `heard` pilots: a quadratic in the extra power."""
        most = len(self.by_total) - 1
        left = min(max(allowance.pilots - heard, 0), most)
        terms = self.always + self.by_total[min(allowance.pilots, most)] + self.by_left[left]
        extra_db = torch.as_tensor(allowance.extra_db, dtype=terms.dtype, device=terms.device)
        x = extra_db.clamp(LEAST_EXTRA_DB, MOST_EXTRA_DB).reshape(-1, 1) / 10
        with torch.autocast(x.device.type, enabled=False):
            return torch.cat([torch.ones_like(x), x, x * (x - 1)], dim=1) @ terms


class PositionHead(nn.Module):
    """ℓ_p of eq. 16, in metres."""

    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        width = recipe.position_width
        self.hidden = perceptron(inputs, width, recipe.position_layers, recipe.activation)
        self.output = ExactLinear(width, scenario.area.dimensions)
        self.register_buffer("centre", torch.tensor(scenario.area.centre).float())
        self.register_buffer("spread", torch.tensor(scenario.area.guess_rmse_m))

    def forward(self, state: Tensor) -> Tensor:
        return self.centre + self.spread * self.output(self.hidden(state))
