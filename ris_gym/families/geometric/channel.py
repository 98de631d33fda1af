"""The geometric channel. On tone i, at offset f_i from the carrier, pilot t is

    y_t[i] = Σ_l g_l A_l B_{l,t} exp(−j 2π (L_l / λ + f_i (L_l / c + τ))) + CN(0, 1)

over σ. Path l has the unknown gain g_l, the amplitude A_l and the length L_l, B_{l,t} is its beam
under probe t, and τ is the clock bias.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, constant, joined, matvec, phasor, power_of, unit_modulus
from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.geometric.listener import EchoListener, GeometricListener
from ris_gym.families.geometric.paths import delay_turns, paths_of, tone_indices
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.physics.channel import SINGLE_PRECISION_PEAK, ChannelModel, Episodes
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.hardware import round_phases
from ris_gym.physics.listener import Listener

SCATTERER_MARGIN_M, SCATTERER_HEIGHT_M = 3.0, 3.0
"""Scatterers lie in the area's bounding box grown by this margin, and up to this height."""
_USER_SHARE = 0.5
"""An aimed BS lights each surface, and the user too with this share of the amplitude."""


class RayChannel(NamedTuple):
    """Each path has J *rays*: the first to the user, and the others by way of each scatterer."""

    phasors: Array
    """Of every path's elements side by side, towards the end of each ray, (..., J, elements).

    With one antenna, they include the way from the BS, which saves a product in every pilot.
    """
    tones: Array
    """All else of each ray on each tone, (..., F, paths · J)."""
    noise: Array
    """(..., T), or (..., T, F) with several tones."""


class GeometricModel(ChannelModel):
    """Free-space paths with spherical wavefronts, and single bounces off point scatterers."""

    scenario: GeometricScenario

    def __init__(self, scenario: GeometricScenario) -> None:
        super().__init__(scenario)
        self.paths = paths_of(scenario)
        self.surfaces = self.paths[scenario.direct_link :]
        self._ends = np.cumsum([path.size for path in self.paths]).tolist()
        self._is_fed = scenario.antennas == 1
        users = scenario.area.in_space(scenario.area.spread(512))
        amplitudes = np.array([path.reach(users)[0] for path in self.paths])
        sizes = np.array([path.feed.size for path in self.paths], float)
        sizes[: scenario.direct_link] = scenario.antennas
        self.peak_amplitudes = amplitudes.max(axis=1) * sizes
        """Of each path, for the best-placed user and the best probe."""
        self._typical_powers = np.mean(amplitudes**2, axis=1) * sizes
        self.pilot_scale = math.sqrt(1 + self._typical_powers.sum())
        self.precision = precision_for(self.peak_amplitudes.sum())

    def draw(self, draws: EpisodeDraws, pinned: np.ndarray | None) -> Episodes:
        scenario, count = self.scenario, draws.episodes
        positions = self.positions(draws) if pinned is None else pinned
        users = scenario.area.in_space(positions)[:, None]
        luck = draws.lasting.uniform("scatterers", 3 * scenario.scatterers)
        luck = luck.reshape(count, scenario.scatterers, 3)
        ends = np.concatenate([users, self.scatterer_places(luck)], axis=1)
        onward, onward_m = self.onward(ends, users)
        onward[:, 0] = 1
        amplitudes, lengths_m = np.stack([path.reach(ends) for path in self.paths], axis=2)
        amplitudes, lengths_m = amplitudes * onward[:, None], lengths_m + onward_m[:, None]

        turns, delays = -lengths_m / scenario.wavelength_m, delay_turns(scenario, lengths_m)
        random_turns = draws.uniform("phase", turns[0].size).reshape(turns.shape)
        random_turns[..., 0] *= scenario.random_phase
        if scenario.clock_bias:
            delays += draws.uniform("clock", 1)[..., None]
        levels_db = draws.complex_normal("level", len(self.paths)).real * math.sqrt(2)
        amplitudes *= 10 ** (scenario.gain_spread_db / 20 * levels_db[..., None])
        turns = (turns + random_turns).reshape(count, 1, -1)
        turns = turns - tone_indices(scenario)[:, None] * delays.reshape(count, 1, -1)
        real = np.finfo(self.precision).dtype
        tones = phasor(2 * np.pi * (turns - np.rint(turns)).astype(real))
        tones *= amplitudes.reshape(count, 1, -1).astype(real)

        noise = draws.complex_normal("noise", scenario.pilots * scenario.subcarriers)
        noise = noise.reshape(count, scenario.pilots, *scenario.pilot_shape)
        return Episodes(positions, RayChannel(self._phasors(ends, draws), tones, noise))

    def signal(self, channel: RayChannel, reflected: Array, bs: Array | None) -> Array:
        size, beams = self.scenario.elements, []
        surfaces = [reflected[..., k * size : (k + 1) * size] for k in range(len(self.surfaces))]
        bs = constant(np.ones(1), reflected) if self._is_fed and bs is None else bs
        sent: list[Array] = [bs] * self.scenario.direct_link + surfaces
        sent = sent if self._is_fed else self.path_weights(surfaces, bs)
        for path, weights, end in zip(self.paths, sent, self._ends, strict=True):
            beam = matvec(channel.phasors[..., end - path.size : end], weights[..., : path.size])
            beams.append(beam * bs if self._is_fed and weights is not bs else beam)
        beam = array_namespace(reflected).concat(beams, axis=-1)
        signal = matvec(channel.tones, beam)
        return signal if self.scenario.subcarriers > 1 else signal[..., 0]

    def path_weights(self, surfaces: Sequence[Array], bs: Array) -> list[Array]:
        """What each path's elements send, (..., size), from what the surfaces reflect and `bs`."""
        weights = [bs] * self.scenario.direct_link
        for path, reflected in zip(self.surfaces, surfaces, strict=True):
            weights.append(reflected[..., : path.size] * (bs @ constant(path.feed, bs)))
        return weights

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The BS lights the surfaces, as the direct path is strong enough even in a side lobe."""
        scenario, points = self.scenario, self.scenario.area.in_space(targets)
        bs = sum(
            path.feed.conj() @ unit_modulus(path.feed[0]) / path.size for path in self.surfaces
        )
        if scenario.direct_link:
            bs = bs + _USER_SHARE * self.paths[0].phasors(points).conj()
        bs = np.broadcast_to(bs, (*targets.shape[:-1], scenario.antennas))
        bs = unit_modulus(bs * bs[..., :1].conj())
        ris = np.ones((*targets.shape[:-1], len(self.surfaces), scenario.elements), np.complex64)
        for k, path in enumerate(self.surfaces):
            fed = path.feed[0] if scenario.antennas == 1 else unit_modulus(bs @ path.feed)
            towards = path.phasors(points, np.complex64)
            towards *= fed.astype(np.complex64)
            np.conjugate(towards, out=ris[..., k, : path.size])
        return ris, bs

    def best_beam(self, channel: RayChannel) -> tuple[np.ndarray, np.ndarray | None]:
        """A lone ray from a lone antenna needs no rounds: its phases are simply undone."""
        scenario = self.scenario
        if channel.tones.shape[-1] > 1 or scenario.antennas > 1:
            return super().best_beam(channel)
        ris = channel.phasors[..., 0, :].conj()
        if scenario.scattered_share or scenario.failed_fraction:
            ris = unit_modulus(ris)
        return round_phases(scenario, ris), None

    def over_tones(self, channel: RayChannel, mix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scenario, leading = self.scenario, channel.tones.shape[:-2]
        rays = np.matvec(channel.tones.mT, mix).reshape(*leading, len(self.paths), -1)
        links = [
            np.matvec(phasors.mT, rays[..., index, :])
            for index, phasors in enumerate(np.split(channel.phasors, self._ends[:-1], axis=-1))
        ]
        shape = (*leading, scenario.antennas, len(self.surfaces), scenario.elements)
        cascade = np.zeros(shape, self.precision)
        for k, path in enumerate(self.surfaces):
            feed = 1 if self._is_fed else path.feed
            cascade[..., k, : path.size] = links[k + scenario.direct_link][..., None, :] * feed
        direct = links[0] if scenario.direct_link else np.zeros(shape[:-2], self.precision)
        return direct, cascade.reshape(*shape[:-2], -1)

    def condensed(self, pilot: Array, first: Array) -> Array:
        """For one tone: turned back by the first pilot's phase, and less any direct path."""
        pilot, first = map(self.receiver.amplitudes, (pilot, first))
        turned = pilot * (first.conj() / (abs(first) + 1e-20))
        return turned - abs(first) if self.scenario.direct_link else turned

    def listener(self) -> Listener:
        return (EchoListener if self.scenario.subcarriers > 1 else GeometricListener)(self)

    @cached_property
    def condensed_scale(self) -> float:
        reflected = self._typical_powers[self.scenario.direct_link :].sum()
        return 2 * math.sqrt(1 + self.scenario.subcarriers * reflected)

    def fingerprints(self, channel: RayChannel) -> np.ndarray:
        raise UnsupportedTask(
            "Each path of a geometric site has an unknown gain, which fingerprints cannot follow. "
            'Use the estimator "posterior".'
        )

    def scatterer_places(self, uniform: np.ndarray) -> np.ndarray:
        """Points (..., 3), from `uniform` draws (..., 3)."""
        area = self.scenario.area
        low = np.array([*area.low[:2] - SCATTERER_MARGIN_M, 0])
        return low + uniform * [*area.size[:2] + 2 * SCATTERER_MARGIN_M, SCATTERER_HEIGHT_M]

    def onward(self, scatterers: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of the amplitude that goes on from scatterers to users, and the distance."""
        distance_m = np.sqrt(power_of(scatterers - users).sum(axis=-1))
        strength = math.sqrt(self.scenario.scatterer_rcs_m2 / (4 * math.pi))
        return strength / np.maximum(distance_m, 1), distance_m

    def _noise(self, channel: RayChannel, t: int) -> Array:
        return channel.noise[..., t, :] if self.scenario.subcarriers > 1 else channel.noise[..., t]

    def _phasors(self, ends: np.ndarray, draws: EpisodeDraws) -> np.ndarray:
        """`RayChannel.phasors`, with the diffuse scatter and the failed elements."""
        scenario = self.scenario
        phasors = joined([path.phasors(ends, self.precision) for path in self.paths])
        if scenario.scattered_share:
            phasors[:, 0] *= math.sqrt(scenario.line_of_sight_share)
            diffuse = draws.complex_normal("fading", self._ends[-1])
            phasors[:, 0] += math.sqrt(scenario.scattered_share) * diffuse
        if scenario.failed_fraction:
            elements = phasors[..., scenario.antennas * scenario.direct_link :]
            luck = draws.lasting.uniform("failure", elements.shape[-1])
            elements *= (luck >= scenario.failed_fraction)[:, None]
        if self._is_fed:
            phasors *= np.hstack([path.feed[0] for path in self.paths], dtype=self.precision)
        return phasors


def precision_for(peak_amplitude: float) -> type[np.complexfloating]:
    """The narrowest type in which a pilot of this size is rounded by much less than the noise.

    Phases of up to a hundred radians cost a digit more than the sums alone would.
    """
    return np.complex64 if peak_amplitude < SINGLE_PRECISION_PEAK / 10 else np.complex128
