"""An angular spectrum inside the network, for a link that is about one plane wave off one surface.

A recurrent state takes hours to learn that pilots should be matched against steering vectors. This
layer does that by FFT, with no position and no law. For each direction, with s_t the response of
probe t there, it has z = Σ conj(s_t) y_t and E = Σ |s_t|². The network says how much to trust
them, which gives each direction a probability p. A beam θ is then turned towards the likely ones:

    θ ← phase(Σ p a aᴴ θ + keep · θ),    summed over the directions' aimed beams a.

The prior, the trust, the θ that each probe starts from, and `keep` are all learned.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ris_agents.learned.layers import ExactLinear, unit_modulus
from ris_agents.learned.steering import centre_phases
from ris_gym.core.arrays import phasor, power_of
from ris_gym.core.errors import InputError
from ris_gym.differentiable import Simulator
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_DIRECTIONS_A_BEAM, _FEWEST_DIRECTIONS = 2, 24
"""Along each side of the surface."""
_PRIOR_SPEED = 20.0
"""The prior's logarithm must move by several units, in the small steps of the other weights."""
_DATA_ROUNDS = 2
_CALIBRATING_PHASES = 2**19


class Spectrum(nn.Module):
    centre: Tensor
    scale: Tensor
    """The size of a typical pilot."""

    def __init__(self, scenario: Scenario, state_size: int) -> None:
        super().__init__()
        if not (scenario.has_data_step and scenario.has_one_path):
            raise InputError(
                "A spectrum needs the rate objective, one antenna, one surface and no direct link."
            )
        self.register_buffer("scale", torch.tensor(1.0))
        self._shape = scenario.surface_shape
        self._grid = [max(_FEWEST_DIRECTIONS, _DIRECTIONS_A_BEAM * side) for side in self._shape]
        self.register_buffer("centre", torch.zeros(scenario.elements))
        self.prior = nn.Parameter(torch.zeros(math.prod(self._grid)))
        self.starts = nn.Parameter(0.3 * torch.randn(scenario.pilots, 2, scenario.elements))
        self.knobs = ExactLinear(state_size, 7)
        for weight in self.knobs.parameters():
            nn.init.zeros_(weight)

    def calibrate(self, scenario: Scenario) -> None:
        """Start the prior from where the genie's beams point in some training episodes."""
        self.scale.fill_(channel_model(scenario).condensed_scale)
        count = max(64, _CALIBRATING_PHASES // scenario.elements)
        best_beams = Simulator(scenario).draw(count).genie_beam[0][:, 0].to(torch.complex64)
        if scenario.has_position:
            self.centre.copy_(centre_phases(scenario))
        shares = power_of(self.response(best_beams)).square().mean(dim=0)
        self.prior.copy_(torch.log(shares / shares.max() + 1e-4) / _PRIOR_SPEED)

    def response(self, probes: Tensor) -> Tensor:
        """s (batch, directions) of `probes` (batch, N). Random phases give it a power of 1."""
        return self._spread(probes * phasor(-self.centre))

    def forward(
        self, hidden: Tensor, responses: Sequence[Tensor], pilots: list[Tensor], nudge: Tensor
    ) -> Tensor:
        """The next probe (batch, N) or, after the last pilot, the data beam.

        `nudge` is the network's own change to the θ that a probe starts from.
        """
        knobs = self.knobs(hidden)[:, :, None]
        if len(pilots) == len(self.starts):
            return self.beam(self.shares(responses, pilots, knobs), knobs[:, -1], _DATA_ROUNDS)
        # Slopes would explode along a chain of probes. So each answers only to the data beam.
        shares = self.shares([s.detach() for s in responses], [y.detach() for y in pilots], knobs)
        return self.beam(shares, knobs[:, -1], 1, torch.complex(*self.starts[len(pilots)]) + nudge)

    def beam(
        self, shares: Tensor, keep: Tensor | float, rounds: int, start: Tensor | float = 1.0
    ) -> Tensor:
        """θ (batch, N) after some `rounds`, from `start` times the narrow beam at the peak."""
        turns = self.peak(shares)[:, :, None] * torch.arange(max(self._shape), device=shares.device)
        rows, columns = phasor(2 * math.pi * turns).unbind(dim=1)
        beam = (rows[:, : self._shape[0], None] * columns[:, None, : self._shape[1]]).flatten(1)
        beam = beam * start
        for _ in range(rounds):
            beam = unit_modulus(beam.real, beam.imag)
            pull = self._gathered(shares * self._spread(beam))
            beam = pull * torch.rsqrt(power_of(pull).mean(-1, keepdim=True) + 1e-20) + keep * beam
        return unit_modulus(beam.real, beam.imag) * phasor(self.centre)

    def shares(self, responses: Sequence[Tensor], pilots: list[Tensor], knobs: Tensor) -> Tensor:
        """p (batch or 1, directions). `knobs` (batch or 1, 7, 1) are zero for the usual trust."""
        logits = _PRIOR_SPEED * self.prior[None]
        if pilots:
            logits = logits + _evidence(responses, pilots, self.scale, *knobs[:, :-1].unbind(1))
        return logits.softmax(dim=-1)

    def surprise(
        self, hidden: Tensor, responses: Sequence[Tensor], pilots: list[Tensor], best: Tensor
    ) -> Tensor:
        """−log (batch,) of the probability that lies near the direction of the beams `best`.

        The data beam has no slope towards another peak. This loss has.
        """
        shares = self.shares(responses, pilots, self.knobs(hidden)[:, :, None])
        near = power_of(self.response(best.to(torch.complex64))) / best.shape[1]
        return -torch.log((shares * near.square()).sum(dim=-1) + 1e-3)

    def peak(self, shares: Tensor) -> Tensor:
        """The likeliest direction (batch, 2), in turns of phase a row and a column."""
        best = shares.argmax(dim=-1)
        return torch.stack([best // self._grid[1], best % self._grid[1]], 1) / best.new_tensor(
            self._grid
        )

    def _spread(self, beams: Tensor) -> Tensor:
        field = torch.fft.fft2(beams.unflatten(1, self._shape), s=self._grid)
        return field.flatten(1) / beams.shape[1] ** 0.5

    def _gathered(self, field: Tensor) -> Tensor:
        rows, columns = self._shape
        return torch.fft.ifft2(field.unflatten(1, self._grid))[:, :rows, :columns].flatten(1)


def _evidence(
    responses: Sequence[Tensor], pilots: list[Tensor], scale: Tensor, *trust: Tensor
) -> Tensor:
    """About the log-likelihood of each direction, for a gain and a noise level that are unknown."""
    sharpness, floor, shrinkage, spent, level, known = trust
    z = sum(s * y[:, None].conj() for s, y in zip(responses, pilots, strict=True))
    energy = sum(map(power_of, responses)) + (shrinkage.exp() * 4 / scale.square())
    heard = power_of(torch.stack(pilots)).sum(dim=0)[:, None]
    explained = power_of(z) / energy
    residual = (heard - explained).clamp(min=0) + floor.exp() * (4 + 0.03 * heard)
    gain = torch.log(explained / energy / scale.square() + 0.01)
    fit = -(len(pilots) + 2) * sharpness.exp() * residual.log() - (1 + spent) * energy.log()
    return fit + gain * (level - known * gain)
