"""The networks: one that adapts its probes to the pilots, and one that plays a fixed schedule."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ris_agents.learned.layers import (
    AllowanceInput,
    ExactLinear,
    PilotFeatures,
    PositionHead,
    perceptron,
    probe_size,
    unit_modulus,
)
from ris_agents.learned.recipe import Recipe
from ris_agents.learned.spectrum import Spectrum
from ris_agents.learned.steering import Steering, centre_phases
from ris_agents.training.allowance import Allowance, flexible_pilots
from ris_gym.core.arrays import phasor
from ris_gym.physics.family import channel_model
from ris_gym.physics.listener import Listener
from ris_gym.physics.scenario import Scenario


class State(NamedTuple):
    """Before the first pilot the tensors have one row, which all episodes share."""

    allowance: Allowance
    listener: Listener
    pilots: list[Tensor]
    """As the listener has condensed them."""
    hidden: Tensor
    """What the sensing head reads: s in eq. 12."""
    memory: Tensor
    """c in eq. 12."""
    responses: tuple[Tensor, ...] = ()
    """Of this frame's probes in every direction, if the network has a `Spectrum`."""

    def with_pilot(self, pilot: Tensor) -> list[Tensor]:
        """`pilots` and one more, which the listener hears now."""
        pilot = pilot if pilot.is_complex() else pilot + 1e-6  # the root of 0 has no slope
        return [*self.pilots, self.listener.hear(pilot) + 0j]


class Network(nn.Module, ABC):
    """Proposes probes, absorbs pilots, and at the end says where the user is.

    With the rate objective, its proposal after the last pilot is the data beam.
    """

    features: PilotFeatures
    spectrum: Spectrum | None

    @torch.no_grad()
    def calibrate(self, scenario: Scenario) -> None:
        """Start a new network from the channel's scale and geometry. A stored one has them."""
        self.features.scale.fill_(channel_model(scenario).condensed_scale)
        self._aim(scenario)

    @abstractmethod
    def _aim(self, scenario: Scenario) -> None:
        """If the recipe steers, make the probes start near a beam at the area's centre."""

    @abstractmethod
    def start(self, allowance: Allowance) -> State:
        """The state before any pilot."""

    def next_frame(self, state: State) -> State:
        """The state before a moving user's next frame. By default, nothing is remembered."""
        return self.start(state.allowance)

    @abstractmethod
    def propose(self, state: State) -> Tensor:
        """The next probe, complex (batch or 1, probe size), before any quantisation."""

    @abstractmethod
    def update(self, state: State, pilot: Tensor) -> State:
        """The state after `pilot` (batch,) was heard."""

    @abstractmethod
    def locate(self, state: State) -> Tensor:
        """The position (batch, D) after the last pilot."""


class LstmCell(nn.Module):
    """Eq. 12. The position head reads its cell state."""

    def __init__(self, features: int, size: int) -> None:
        super().__init__()
        self.from_pilot = ExactLinear(features, 4 * size)
        self.from_state = nn.Linear(size, 4 * size, bias=False)

    def forward(self, features: Tensor, state: State) -> tuple[Tensor, Tensor]:
        gates = self.from_pilot(features) + self.from_state(state.hidden)
        write, keep, candidate, show = gates.chunk(4, dim=-1)
        memory = keep.sigmoid() * state.memory + write.sigmoid() * candidate.tanh()
        return show.sigmoid() * memory.tanh(), memory


class GatedCell(nn.Module):
    """Adds a gated product of the pilot and the state to a memory, which it then normalises.

    A pilot means something only together with the probe, which the state determines. This cell
    multiplies the two directly, and learns faster than an LSTM.
    """

    def __init__(self, features: int, size: int, pilots: int) -> None:
        super().__init__()
        self.from_pilot = ExactLinear(features, size)
        self.from_step = nn.Parameter(torch.zeros(pilots, size))
        self.mix = nn.Linear(2 * size, 2 * size)
        self.write = nn.Linear(size, size)

    def forward(self, features: Tensor, state: State) -> tuple[Tensor, Tensor]:
        step = self.from_step[min(len(state.pilots), len(self.from_step) - 1)]
        heard = functional.silu(self.from_pilot(features) + step)
        gate, value = self.mix(torch.cat([heard, state.hidden.expand_as(heard)], -1)).chunk(2, -1)
        memory = state.memory + self.write(functional.silu(gate) * value)
        return memory * torch.rsqrt(memory.square().mean(-1, keepdim=True) + 1e-6), memory


def _steered(outputs: Tensor, steering: Steering | None) -> Tensor:
    """A probe, from a layer's real parts, its imaginary parts, and its weights for `steering`."""
    size = len(steering.centre) if steering else outputs.shape[-1] // 2
    real, imaginary, slopes = outputs.float().split(
        [size, size, outputs.shape[-1] - 2 * size], dim=-1
    )
    probe = unit_modulus(real, imaginary)
    return probe * phasor(steering(slopes)) if steering else probe


def _start_aimed(layer: nn.Linear, steering: Steering | None, scenario: Scenario) -> None:
    """Make such a layer start with a beam at the area's centre."""
    if steering:
        size = len(steering.centre)
        layer.weight.mul_(0.3)
        layer.bias.normal_(0, 0.3)[2 * size :] = steering.aim(scenario)
        layer.bias[:size] += 0.5


class AdaptiveNetwork(Network):
    """The recurrent state, sensing head (eq. 13) and position head of `vqc` and `lstm`."""

    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        size, width = recipe.state_size, recipe.sensing_width
        self._size, self._lstm = probe_size(scenario), recipe.cell == "lstm"
        self.features = PilotFeatures(scenario, recipe)
        pilots = flexible_pilots(scenario)[-1] if recipe.flexible else scenario.pilots
        self.initial = nn.Parameter(0.1 * torch.randn(2, size))
        self.cell = (
            LstmCell(self.features.size, size)
            if self._lstm
            else GatedCell(self.features.size, size, pilots)
        )
        self.allowance = AllowanceInput(pilots, size) if recipe.flexible else None
        self.spectrum = Spectrum(scenario, size) if recipe.spectrum else None
        steers = recipe.steering and not recipe.spectrum
        self.steering = Steering(scenario, recipe.patterns) if steers else None
        self._slopes = len(self.steering.ramps) if self.steering else 0
        self.sensing = perceptron(size, width, recipe.sensing_layers, recipe.activation)
        self.probe = nn.Linear(width, 2 * self._size + self._slopes)
        self.position = PositionHead(size, scenario, recipe)

    def _aim(self, scenario: Scenario) -> None:
        _start_aimed(self.probe, self.steering, scenario)
        if self.spectrum:
            self.probe.weight.mul_(0.1)
            self.spectrum.calibrate(scenario)

    def start(self, allowance: Allowance) -> State:
        listener = self.features.listener()
        return self._told(State(allowance, listener, [], self.initial[:1], self.initial[1:]))

    def next_frame(self, state: State) -> State:
        """The gated cell's memory is normalised, or it would grow and stop taking anything in."""
        memory = state.memory if self._lstm else state.hidden
        return state._replace(
            listener=self.features.listener(), pilots=[], memory=memory, responses=()
        )

    def propose(self, state: State) -> Tensor:
        outputs = self.probe(self.sensing(state.hidden))
        if not self.spectrum:
            return _steered(outputs, self.steering)
        pilots = state.listener.coherent(len(state.pilots))
        nudge = torch.complex(*outputs.float().chunk(2, dim=-1))
        return self.spectrum(state.hidden, state.responses, pilots, nudge)

    def update(self, state: State, pilot: Tensor) -> State:
        pilots = state.with_pilot(pilot)
        features = self.features(state.listener, pilots)
        hidden, memory = self.cell(features.detach() if self.spectrum else features, state)
        return self._told(state._replace(pilots=pilots, hidden=hidden, memory=memory))

    def locate(self, state: State) -> Tensor:
        return self.position(state.memory if self._lstm else state.hidden)

    def _told(self, state: State) -> State:
        if self.allowance is None:
            return state
        return state._replace(
            hidden=state.hidden + self.allowance(state.allowance, len(state.pilots))
        )


class FixedNetwork(Network):
    """T probes, random or learned, and a perceptron on all the pilots."""

    def __init__(self, scenario: Scenario, recipe: Recipe) -> None:
        super().__init__()
        learned = recipe.agent == "dnn-learned"
        self.features = PilotFeatures(scenario, recipe)
        schedule = torch.randn(scenario.pilots, 2, probe_size(scenario))
        self._aimed = learned and recipe.steering
        self.schedule = nn.Parameter(schedule, requires_grad=learned)
        inputs = scenario.pilots * self.features.size
        self.position = PositionHead(inputs, scenario, recipe)
        self.position.hidden[0] = ExactLinear(inputs, recipe.position_width)
        self.beam = self.steering = self.spectrum = None
        if scenario.has_data_step:  # it reads the position head's hidden layers
            self.steering = Steering(scenario, recipe.patterns) if recipe.steering else None
            slopes = len(self.steering.ramps) if self.steering else 0
            self.beam = nn.Linear(recipe.position_width, 2 * probe_size(scenario) + slopes)

    def _aim(self, scenario: Scenario) -> None:
        if self.beam:
            _start_aimed(self.beam, self.steering, scenario)
        if self._aimed and scenario.has_position:
            phases = centre_phases(scenario)
            self.schedule.add_(torch.stack([phases.cos(), phases.sin()])).mul_(0.3)

    def start(self, allowance: Allowance) -> State:
        nothing = self.schedule.new_empty(1, 0)
        return State(allowance, self.features.listener(), [], nothing, nothing)

    def propose(self, state: State) -> Tensor:
        if self.beam and len(state.pilots) == len(self.schedule):
            return _steered(self.beam(self.position.hidden(state.memory)), self.steering)
        return unit_modulus(*self.schedule[len(state.pilots)])[None]

    def update(self, state: State, pilot: Tensor) -> State:
        pilots = state.with_pilot(pilot)
        features = self.features(state.listener, pilots)
        memory = torch.cat([state.memory.expand(len(pilot), -1), features], dim=-1)
        return state._replace(pilots=pilots, memory=memory)

    def locate(self, state: State) -> Tensor:
        return self.position(state.memory)
