"""Channel models: how an episode's channel is drawn, and how a pilot is taken through it."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.arrays import Array, chunks, matvec, phasor, power_of, unit_modulus
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.randomness import Tape, derive_key
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.hardware import round_phases, with_amplitude
from ris_gym.physics.listener import Listener
from ris_gym.physics.scenario import Scenario

SPLITS = ("train", "validation", "test")
SINGLE_PRECISION_PEAK = 1e4
"""The largest pilot, over σ, at which float32 rounding stays below a few percent of σ."""

ALIGNMENTS = 8
"""How often the genie of the data beam lines up the surfaces, and then the BS."""

_SURVEY_POSITIONS, _SURVEY_COEFFICIENTS = 4096, 2**23


class Channel(NamedTuple):
    """A narrowband channel and its noise, in units of σ. `...` is one batch axis, or none."""

    direct: Array
    """h_d, (..., M)."""
    cascade: Array
    """G_k diag(h_k) for all the surfaces side by side, (..., M, K·N)."""
    noise: Array
    """(..., T)."""


class Episodes(NamedTuple):
    """The hidden truth of a batch of episodes."""

    positions: np.ndarray
    """(batch, D), in metres."""
    channel: Any
    """A `Channel`, or a model's own named tuple of arrays that each start with the batch axis."""


class ChannelModel(ABC):
    """The channel of one scenario. Amplitudes include sqrt(P) / σ, so the noise has unit power.

    Most models are easier to write as a `FadingModel` or a `RicianModel`.
    """

    precision: type[np.complexfloating] = np.complex128
    """The narrowest type whose rounding stays far below the noise."""
    has_steerable_beams = True
    """Whether a few numbers can point and widen a beam. If not, networks read the belief."""
    has_linear_fingerprints = True
    """If false, `knn` cannot predict pilots from `fingerprints`, and matches by the belief."""
    configuration_labels: tuple[str, ...] | None = None
    """The names of the scenario's `fixed_configurations`, if they have any."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario: Any = scenario
        self.receiver = scenario.receiver

    @property
    def is_built_in(self) -> bool:
        """A user's model may keep state while it draws, so only ours draw on several threads."""
        return type(self).__module__.startswith("ris_gym.")

    @abstractmethod
    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        """Some episodes, with their users at `pinned` (episodes, D) if that is given."""

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` if what a subclass wrote gives arrays that do not fit the scenario."""

    def positions(self, draws: EpisodeDraws) -> np.ndarray:
        """Where the users of some episodes are, (episodes, D)."""
        area = self.scenario.area
        return area.uniform(draws.uniform("position", area.dimensions))

    def signal(self, channel: Any, reflected: Array, bs: Array | None) -> Array:
        """The noiseless pilot wᵀ (h_d + Σ_k G_k diag(h_k) θ_k), on NumPy or torch.

        `reflected` is θ, (..., K·N). `bs` is w, (..., M), or None with one antenna.
        """
        heard = matvec(channel.cascade, reflected) + channel.direct
        if bs is not None:
            heard = matvec(heard[..., None, :], bs)
        return heard.T[0]  # a scalar for a lone episode, which is faster

    def measure(self, channel: Any, t: int, ris: Array, bs: Array | None) -> Array:
        """Pilot t over σ, as the receiver reports it. `ris` is as `round_phases` leaves it."""
        if self.scenario.element_amplitude is not None:
            ris = with_amplitude(self.scenario, ris)
        return self.receiver.hear(self.signal(channel, ris, bs) + self._noise(channel, t))

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The RIS (..., K, N) and BS (..., M) coefficients that focus on `targets` (..., D)."""
        raise UnsupportedTask(f"The channel model of {self.scenario.name!r} cannot aim a beam.")

    def data_power(self, channel: Any, ris: Array, bs: Array | None) -> Array:
        """|z|² of the noiseless pilot z under a data beam, which is given as to `measure`."""
        return power_of(self.signal(channel, with_amplitude(self.scenario, ris), bs))

    def best_beam(self, channel: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The genie's data beam, as `measure` takes it: `ris` (..., K·N), and `bs` or None.

        It raises the power summed over the tones, by lining up the phases of the surfaces and of
        the BS in turn. With one antenna and one tone, the first round finds the optimum.
        """
        scenario, steered = self.scenario, self.scenario.probe_layout.steered
        mix = np.arange(scenario.tones) == scenario.tones // 2
        direct, cascade = self.over_tones(channel, mix.astype(self.precision))
        bs = unit_modulus(np.matvec(cascade.conj(), cascade[..., 0, :]))  # near the strongest mode
        for turn in range(1 if scenario.antennas == scenario.tones == 1 else ALIGNMENTS):
            direct_phase = unit_modulus(np.matvec(direct[..., None, :], bs))
            ris = unit_modulus(np.matvec(cascade.mT, bs).conj()) * direct_phase
            if scenario.probe_layout.bs_size:
                bs = unit_modulus((direct + np.matvec(cascade, ris)).conj())
            if scenario.tones > 1 and turn < ALIGNMENTS - 1:
                mix = self.signal(channel, ris, steered(bs)).conj()
                direct, cascade = self.over_tones(channel, mix)
        return round_phases(scenario, ris), steered(bs)

    def over_tones(self, channel: Any, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The direct path (..., M) and cascade (..., M, K·N) of the sum of the tones times `mix`.

        `mix` is (..., F). Only a model that has several tones needs to write this.
        """
        return channel.direct, channel.cascade

    def matched(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `aim`, but a model may give less modulus to elements that hardly reach a target."""
        return self.aim(targets)

    @cached_property
    def pilot_scale(self) -> float:
        """The RMS size of a pilot under random phases, noise included, for a typical user."""
        direct, cascade, _ = self.draw(EpisodeDraws(_fixed_tape, "train", 0, 16), None).channel
        return math.sqrt(1 + (power_of(direct).sum() + power_of(cascade).sum()) / len(direct))

    def condensed(self, pilot: Array, first: Array) -> Array:
        """One number that stands for `pilot` in an observation or a network, on NumPy or torch.

        `first` is the episode's first pilot, which a model may take as a reference.
        """
        return self.receiver.amplitudes(pilot)

    def listener(self) -> Listener:
        """A new listener, for one episode or one batch. By default it gives `condensed`."""
        return Listener(self)

    @cached_property
    def condensed_scale(self) -> float:
        """The typical size of what `condensed` gives."""
        return self.pilot_scale

    def survey_positions(self) -> np.ndarray:
        """Where fingerprints may be taken, (n, D): a square lattice, coarser for large arrays."""
        area, size = self.scenario.area, self.scenario.probe_layout.coefficients
        count = min(_SURVEY_POSITIONS, max(64, _SURVEY_COEFFICIENTS // size))
        if area.dimensions == 3 or area.polygon:
            return area.spread(count)
        along_x = min(count, max(1, round(math.sqrt(count * np.divide(*area.size)))))
        return area.lattice(along_x, count // along_x)

    def fingerprints(self, channel: Any) -> np.ndarray:
        """The direct path and the cascade of drawn episodes in one array, (n, M, 1 + K·N)."""
        return np.concatenate([channel.direct[..., None], channel.cascade], axis=-1, dtype=complex)

    def configuration_named(self, label: str) -> int | None:
        """The number of the configuration with this one of the `configuration_labels`, or None."""
        return None

    def random_codewords(self, generator: np.random.Generator, count: int, size: int) -> np.ndarray:
        """The `"random"` RIS codebook (count, size)."""
        codewords = np.empty((count, size), complex)
        for rows in chunks(count, size):
            codewords[rows] = np.exp(2j * np.pi * generator.random(codewords[rows].shape))
        return codewords

    def _noise(self, channel: Any, t: int) -> Array:
        return channel.noise.T[t]

    def impaired(self, direct: np.ndarray, cascade: np.ndarray, draws: EpisodeDraws) -> Channel:
        """The channel with its failed elements, its unknown phase and its noise."""
        scenario = self.scenario
        direct, cascade = np.asarray(direct, self.precision), np.asarray(cascade, self.precision)
        if scenario.failed_fraction:
            luck = draws.lasting.uniform("failure", cascade.shape[-1])
            cascade = cascade * (luck >= scenario.failed_fraction)[:, None]
        if scenario.random_phase:
            turn = phasor(2 * np.pi * draws.uniform("phase", 1)).astype(self.precision)
            direct, cascade = direct * turn, cascade * turn[..., None]
        return Channel(direct, cascade, draws.complex_normal("noise", scenario.pilots))


class FadingModel(ChannelModel):
    """A narrowband channel that is a function of the position and of some Gaussian numbers."""

    fading_size: int
    """How many CN(0, 1) numbers one episode's fading takes."""

    @abstractmethod
    def paths(self, positions: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The direct path (..., M) and the cascade (..., M, K·N).

        `positions` is (..., D) in metres, and `fading` (..., fading_size).
        """

    def check(self) -> None:
        positions = self.scenario.area.spread(3)
        paths = self.paths(positions, np.zeros((3, self.fading_size), self.precision))
        self._check_paths("paths", positions, paths)

    def _check_paths(self, method: str, positions: np.ndarray, paths: Any) -> None:
        layout, name = self.scenario.probe_layout, f"{type(self).__name__}.{method}"
        direct = (*positions.shape[:-1], layout.antennas)
        expected = [direct, (*direct, layout.surfaces * layout.elements)]
        if (shapes := [np.shape(part) for part in paths]) != expected:
            raise InputError(
                f"Expected {name} to give a direct path {expected[0]} and a cascade {expected[1]} "
                f"for positions {positions.shape}, got {' and '.join(map(str, shapes[:3]))}."
            )
        if not all(np.isfinite(part).all() for part in paths):
            raise InputError(f"Expected {name} to give finite numbers, got NaN or infinity.")

    def fading(self, draws: EpisodeDraws) -> np.ndarray:
        """The fading of some episodes, (episodes, fading_size)."""
        return draws.complex_normal("fading", self.fading_size).astype(self.precision, copy=False)

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        positions = self.positions(draws) if pinned is None else pinned
        direct, cascade = self.paths(positions, self.fading(draws))
        return Episodes(positions, self.impaired(direct, cascade, draws))


class RicianModel(FadingModel):
    """A line of sight, with independent scatter on each coefficient. Write `line_of_sight`.

    With the scenario's Rician shares a and q, a coefficient h becomes sqrt(a) h + sqrt(q) |h| ξ,
    where ξ is CN(0, 1). The law of the pilots, and with it the belief, then follows.
    """

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.fading_size = scenario.probe_layout.coefficients
        self.fading_size += scenario.antennas * scenario.direct_link

    @abstractmethod
    def line_of_sight(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The direct path (..., M) and the cascade (..., M, K·N) at `positions` (..., D).

        They are over σ: multiply the amplitude gains by `scenario.gain`.
        """

    def check(self) -> None:
        positions = self.scenario.area.spread(15).reshape(3, 5, -1)
        self._check_paths("line_of_sight", positions, self.line_of_sight(positions))

    def paths(self, positions: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scenario, (direct, cascade) = self.scenario, self.line_of_sight(positions)
        direct, size = direct * scenario.direct_link, scenario.probe_layout.coefficients
        if scenario.scattered_share:
            steady, spread = scenario.line_of_sight_share**0.5, scenario.scattered_share**0.5
            scatter = fading[..., :size].reshape(cascade.shape)
            cascade = steady * cascade + spread * abs(cascade) * scatter
            if scenario.direct_link:
                direct = steady * direct + spread * abs(direct) * fading[..., size:]
        return direct, cascade

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return focused(self.line_of_sight(targets)[1], self.scenario.surface_count)

    @cached_property
    def pilot_scale(self) -> float:
        direct, cascade = self.line_of_sight(self.scenario.area.centre)
        direct_power = power_of(direct).sum() * self.scenario.direct_link
        return math.sqrt(1 + direct_power + power_of(cascade).sum())


def focused(cascade: np.ndarray, surfaces: int) -> tuple[np.ndarray, np.ndarray]:
    """The RIS (..., K, N) and BS (..., M) coefficients that pass the most power through `cascade`.

    `cascade` is (..., M, K·N), and `surfaces` is K. The BS takes the phases of its strongest mode.
    """
    bs = np.ones(cascade.shape[:-1], complex)
    if cascade.shape[-2] > 1:
        strongest = np.linalg.eigh(cascade @ cascade.conj().mT)[1][..., -1]
        bs = phasor(np.angle(strongest[..., :1]) - np.angle(strongest))
    ris = unit_modulus(np.matvec(cascade.mT, bs).conj())
    return ris.reshape(*cascade.shape[:-2], surfaces, -1), bs


def _fixed_tape(quantity: str) -> Tape:
    return Tape(derive_key("typical", quantity))
