"""What observations and networks are shown of geometric pilots.

The direct path can be 50 dB stronger than a surface's, and the clock and the phases are random. So
the direct path is removed, and delays are counted from it. A surface's echo is often below the
noise in one pilot, but it has the same delay in all of them. So their energies are added up for
each delay, and every pilot is read where that sum peaks.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ris_gym.core.arrays import Array, constant, phasor, power_of
from ris_gym.families.geometric.echoes import delay_profile
from ris_gym.families.geometric.paths import delay_turns, tone_indices
from ris_gym.physics.listener import Listener

_BINS_A_TONE = 2
_MOST_ECHOES = 3
_NOISE_POWER = 1.5
"""A pilot of less power than this, over σ², says nothing of where its beam pointed."""


class GeometricListener(Listener):
    """With one tone. A pilot is taken relative to the first, by the model's `condensed`.

    The bearings are where each surface pointed in the loud pilots: the mean phase step from column
    to column and from row to row, as a complex number. Its angle is the beam's direction from the
    area's centre, and its modulus is near 1 for a narrow beam.
    """

    is_relative = True
    echoes = 1

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.bearing_count = 4 * len(model.surfaces) * self.echoes
        self._steps: list[np.ndarray] = []
        self._numbers: list[Array] = []

    def hear(self, pilot: Array) -> Array:
        self._numbers.append(super().hear(pilot))
        return self._numbers[-1]

    def powers(self) -> np.ndarray:
        """Of each echo in each pilot so far, over σ², (t, ..., echoes)."""
        return power_of(np.array(self._numbers))[..., None]

    def bearings(self, ris: np.ndarray, bs: np.ndarray | None) -> np.ndarray:
        self._steps.append(_phase_steps(self.model, ris) * _to_centre(self.model))
        weights = np.maximum(self.powers() - _NOISE_POWER, 0)
        weights /= weights.sum(axis=0) + _NOISE_POWER
        mean = np.einsum("t...e,t...k->...ek", weights, np.array(self._steps))
        mean = mean.reshape(*mean.shape[:-2], -1)
        return np.concatenate([mean.real, mean.imag], axis=-1)


class EchoListener(GeometricListener):
    """With several tones. It follows one echo for each surface, the strongest first.

    A pilot's number has the strongest echo's amplitude as its modulus, and an angle that grows from
    −45° to 45° with that echo's delay. Each echo has five clues: its delay, the cosine and sine of
    that, how far its energy stands above the noise's, and its largest amplitude in any pilot.
    """

    def __init__(self, model: Any) -> None:
        self.echoes = min(len(model.surfaces), _MOST_ECHOES)
        super().__init__(model)
        self.clue_count, self._scenario = 5 * self.echoes, model.scenario
        self._heard, self._bins = 0, _echo_bins(model)

    def hear(self, pilot: Array) -> Array:
        tones, count = self.model.receiver.amplitudes(pilot), self._scenario.tones
        tones = tones if self.model.receiver.is_complex else tones + 0j
        tones = self._without_direct(tones) if self._scenario.direct_link else tones
        profile = delay_profile(tones, _BINS_A_TONE * count)[..., self._bins]
        power = np.abs(profile if isinstance(pilot, np.ndarray) else profile.numpy(force=True))
        power *= power  # twice as quick as `power_of` in float32
        power *= 1 / count
        if self._heard == 0:
            self._powers = np.empty((self._scenario.pilots, *power.shape), power.dtype)
            self._energy = np.zeros_like(power)
        elif self._heard == len(self._powers):  # a flexible network may take more pilots
            self._powers = np.concatenate([self._powers, self._powers])
        self._powers[self._heard] = power
        self._energy += power
        self._heard += 1
        self._pilots.append(profile)
        self._find_peaks()
        loudest = power_of(profile.reshape(-1)[self._cells[..., 0].reshape(-1)]) / count
        angles = np.asarray((self._delays[..., 0] - 0.5) * (np.pi / 2))
        return (loudest.reshape(angles.shape) + 1e-6) ** 0.5 * constant(phasor(angles), profile)

    def coherent(self, most: int) -> list[Array]:
        """Each pilot is read again, at the delay where the strongest echo now seems to be."""
        if not self._pilots:
            return []
        cells, scale = self._cells[..., 0].reshape(-1), self._scenario.tones**-0.5
        return [profile.reshape(-1)[cells] * scale for profile in self._pilots[-most:]]

    def powers(self) -> np.ndarray:
        return self._at_peaks

    def clues(self) -> np.ndarray:
        powers, turns = self.powers(), 2 * np.pi * self._delays
        excess = np.maximum(powers.sum(axis=0) - self._heard, 0) / self._heard**0.5
        loudest = np.sqrt(powers.max(axis=0))
        levels = [excess / (excess + 8), loudest / (loudest + 4)]
        parts = [2 * each - 1 for each in (self._delays, *levels)]
        return np.concatenate([*parts, np.cos(turns), np.sin(turns)], axis=-1)

    def _without_direct(self, tones: Array) -> Array:
        """The tones less the direct path, with the clock set so that it would have had no delay."""
        scenario, indices = self._scenario, tone_indices(self._scenario)
        if self._heard == 0:
            first = tones if isinstance(tones, np.ndarray) else tones.numpy(force=True)
            lag = np.angle(np.vecdot(first[..., :-1], first[..., 1:]))
            self._turn = constant(phasor(-lag[..., None] * indices.astype(lag.dtype)), tones)
            self._shapes = constant(_flat_and_tilted(scenario.tones), tones)
            self._total: Any = 0
        if scenario.scatterers:  # what they get from the BS is the same in every pilot
            past, self._total = self._total / max(self._heard, 1), self._total + tones
            tones = (tones - past) * (self._heard / (self._heard + 1)) ** 0.5
        tones = tones * self._turn
        return tones - (tones @ self._shapes) @ self._shapes.mT

    def _find_peaks(self) -> None:
        """Each echo's delay, from 0 to 1 over the bins, and its place in a flattened profile."""
        energy, size = self._energy, self._energy.shape[-1]
        peaks = [energy.argmax(axis=-1)[..., None]]
        for _ in range(1, self.echoes):
            apart = abs((np.arange(size) - peaks[-1] + size // 2) % size - size // 2)
            energy = energy * (apart > _BINS_A_TONE)
            peaks.append(energy.argmax(axis=-1)[..., None])
        bins = np.concatenate(peaks, axis=-1)
        self._cells = bins + np.arange(0, energy.size, size).reshape(*bins.shape[:-1], 1)
        self._at_peaks = self._powers[: self._heard].reshape(self._heard, -1).take(self._cells, 1)
        if self._scenario.clock_bias and not self._scenario.direct_link:
            bins = (bins - bins[..., :1] + size // 2) % size  # only differences mean anything
        self._delays = (bins.astype(np.float32) + 0.5) / size


@lru_cache(maxsize=8)
def _echo_bins(model: Any) -> slice:
    """The bins of a delay profile in which a surface's echo can lie."""
    scenario, size = model.scenario, _BINS_A_TONE * model.scenario.tones
    if not scenario.direct_link:
        return slice(size)
    users = scenario.area.in_space(scenario.area.spread(512))
    lengths_m = np.array([path.reach(users)[1] for path in model.paths])
    bins = delay_turns(scenario, lengths_m[1:] - lengths_m[0]) * size
    if bins.max() >= size:
        return slice(size)
    return slice(max(0, int(bins.min()) - 1), min(size, int(bins.max()) + 3))


@lru_cache(maxsize=8)
def _flat_and_tilted(tones: int) -> np.ndarray:
    """Orthonormal shapes (tones, 2 or 1) of a path with no delay, or with a very slight one."""
    return np.linalg.qr(np.vander(np.arange(tones), min(2, tones - 1)))[0]


def _phase_steps(model: Any, ris: np.ndarray) -> np.ndarray:
    """Each surface's mean step to the next element and to the next row, (..., 2 K)."""
    steps, size = [], model.scenario.elements
    for k, path in enumerate(model.surfaces):
        own = ris[..., k * size : k * size + path.size]
        for lag in (1, len(path.columns)):
            steps.append(np.vecdot(own[..., :-lag], own[..., lag:]) / max(1, path.size - lag))
    return np.stack(steps, axis=-1)


@lru_cache(maxsize=8)
def _to_centre(model: Any) -> np.ndarray:
    """Turns the phase steps of a beam at the area's centre to an angle of 0."""
    ris = model.aim(model.scenario.area.centre)[0].ravel()
    return phasor(-np.angle(_phase_steps(model, ris)))
