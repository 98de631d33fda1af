"""The likelihood of geometric pilots, with each path's gain and the clock bias averaged out."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ris_gym.core.arrays import phasor, power_of, unit_modulus
from ris_gym.families.geometric import kernel
from ris_gym.families.geometric.echoes import delay_profile, strongest_arrival
from ris_gym.families.geometric.levels import level_evidence, level_shape
from ris_gym.families.geometric.paths import delay_turns, tone_indices, tones_of
from ris_gym.physics.law import Likelihood
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, PowerReceiver, with_noise
from ris_gym.physics.rounding import rounding_noise

if TYPE_CHECKING:
    from ris_gym.families.geometric.law import GeometricLaw

_CLEAR_ENERGY, _CLEAR_RATIO = 100.0, 6.0
"""The strongest arrival is the direct path if it has this much energy, and this many times the
most that the surfaces could have sent."""


class Evidence(NamedTuple):
    """What a batch of episodes heard, in the form that the likelihood and the scan need."""

    weights: list[np.ndarray]
    """For each path, what its elements sent, (batch, t, size)."""
    pilots: np.ndarray
    """Amplitudes (batch, t, F). If `anchored`, they are delayed so that the direct path is at 0."""
    anchored: np.ndarray
    """Whether the direct path stands out clearly enough to set the clock by, (batch,)."""
    clutter: np.ndarray
    """The covariance over the pilots of what scatterers add to each tone, (batch, t, t)."""

    @classmethod
    def of(cls, law: "GeometricLaw", heard: Measurements) -> "Evidence":
        scenario, model, (count, steps) = law.scenario, law.model, heard.pilots.shape[:2]
        weights = law.path_weights(heard.ris, heard.bs)
        pilots = law.receiver.amplitudes(heard.pilots).reshape(count, steps, scenario.tones) + 0j
        anchored = np.zeros(count, bool)
        if scenario.direct_link and scenario.tones > 1 and steps:
            arrival = strongest_arrival(scenario, pilots)
            delayed = pilots * phasor(2 * np.pi * arrival[:, None, None] * tone_indices(scenario))
            energy = power_of(delayed.sum(axis=-1)).sum(axis=-1) / scenario.tones
            rival = steps * scenario.tones * law.gain_power * model.peak_amplitudes[1:].max() ** 2
            anchored = energy > _CLEAR_ENERGY + _CLEAR_RATIO * rival / law.gain_power**0.5
            if scenario.antennas == 1:  # it has no side lobes to hide in
                ratio = model.peak_amplitudes[0] / model.peak_amplitudes[1:].sum()
                anchored |= (energy > _CLEAR_ENERGY) & (ratio > _CLEAR_RATIO)
            if scenario.clock_bias:
                pilots = np.where(anchored[:, None, None], delayed, pilots)
        return cls(weights, pilots, anchored, law.clutter(weights))


class Paths(NamedTuple):
    """The paths that best explain the pilots, for each of (m, S) positions."""

    fit: Fit
    gains: np.ndarray
    """Each with its likeliest phase and its RMS size, over that of the prior, (m, S, paths)."""
    delays: np.ndarray
    """In turns, with the clock bias, as in `Evidence.pilots`, (m, S, paths)."""


class GeometricLikelihood(Likelihood):
    """Scatterers count as Gaussian noise, and diffuse scatter as further unknown gains."""

    def __init__(self, law: "GeometricLaw", heard: Measurements) -> None:
        self._law, self.evidence = law, Evidence.of(law, heard)
        weights, pilots, _, clutter = self.evidence
        covariance, tones = with_noise(clutter), law.scenario.tones
        if law.receiver.is_complex and law.scenario.scatterers:
            whiten = np.linalg.inv(np.linalg.cholesky(covariance))
            weights, pilots = [whiten @ each for each in weights], whiten @ pilots
        self._pilots, self._noise = pilots, np.linalg.diagonal(covariance).real
        self._rounding = rounding_noise(heard)
        self._energy = power_of(pilots).sum(axis=(1, 2))
        self._log_determinant = tones * np.linalg.slogdet(covariance)[1]
        self._level_shape = level_shape(law.scenario) if law.receiver.knows_level else 1
        self._diffuse = law.diffuse_beams(weights)
        self._weights = [
            np.ascontiguousarray(each.mT, precision)
            for each, precision in zip(weights, law.precisions, strict=True)
        ]
        gains = len(weights) + sum(each.shape[1] for each in self._diffuse)
        each_gain = tones * (4 if law.receiver.is_complex else pilots.shape[1] * len(weights))
        self.entries = sum(each.shape[-1] for each in weights) + gains * each_gain // 2

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        return self.paths(positions, episodes, with_gains=False).fit

    def paths(
        self, positions: np.ndarray, episodes: np.ndarray, with_gains: bool, exact: bool = False
    ) -> Paths:
        """For `positions` (m, S, D) in these `episodes` (m,). Slopes need it to be `exact`."""
        law, scenario = self._law, self._law.scenario
        points, beams, reaches = scenario.area.in_space(positions), [], []
        for path, weights in zip(law.model.paths, self._weights, strict=True):
            precision = np.complex128 if exact else weights.dtype.type
            beams.append(path.phasors(points, precision) @ weights[episodes])
            reaches.append(path.reach(points))
        amplitudes, lengths_m = np.stack(reaches, axis=-1)
        amplitudes *= law.gain_power**0.5
        beam = np.stack(beams, axis=2) * (amplitudes * law.steady_shares)[..., None]
        delays = delay_turns(scenario, lengths_m)
        if scenario.clock_bias:
            delays = delays - delays[..., :1]
        diffuse = [
            amplitudes[..., index, None, None] * each[episodes, None]
            for index, each in enumerate(self._diffuse)
        ]
        if isinstance(law.receiver, PowerReceiver):
            return self._from_powers(law.receiver, beam, diffuse, delays, episodes)
        return self._from_signal(beam, diffuse, delays, episodes, with_gains)

    def _from_signal(
        self,
        beam: np.ndarray,
        diffuse: list[np.ndarray],
        delays: np.ndarray,
        episodes: np.ndarray,
        with_gains: bool,
    ) -> Paths:
        scenario, (count, samples, paths, steps) = self._law.scenario, beam.shape
        own_path = np.repeat(np.arange(len(diffuse)), [each.shape[2] for each in diffuse])
        all_delays = delays[..., np.concatenate([np.arange(paths), own_path])]
        beam, gains = np.concatenate([beam, *diffuse], axis=2), all_delays.shape[-1]
        overlaps = beam.conj().reshape(count, samples * gains, steps) @ self._pilots[episodes]
        overlaps = overlaps.reshape(count * samples, gains, scenario.tones)
        factors = np.zeros((len(overlaps), gains, gains), complex)
        flat_beam = beam.reshape(len(overlaps), gains, steps)
        kernel.decorrelate(flat_beam, all_delays.reshape(-1, gains).copy(), overlaps, factors)
        best = self._best_clock(overlaps, np.repeat(self.evidence.anchored[episodes], samples))
        clock, explained, correction = best.T.reshape(3, count, samples)
        volume = 2 * np.log(np.linalg.diagonal(factors).real).sum(axis=-1).reshape(count, samples)
        misfit = np.maximum(self._energy[episodes, None] - explained, 0)
        if self._level_shape > 1:
            evidence = level_evidence(overlaps, clock.ravel(), factors, paths, self._level_shape)
            correction = correction + evidence.reshape(count, samples)
        fit = Fit(correction - misfit - volume - self._log_determinant[episodes, None], misfit)
        found = np.empty((count, samples, 0))
        if with_gains:
            tones = phasor(2 * np.pi * best[:, :1] * tone_indices(scenario))
            root = np.linalg.inv(factors).conj().mT[:, :paths]  # of the gains' covariance
            mean = np.matvec(root, np.matvec(overlaps, tones))
            found = unit_modulus(mean) * np.sqrt(power_of(mean) + power_of(root).sum(axis=-1))
            found = found.reshape(count, samples, paths)
        return Paths(fit, found, delays + clock[..., None])

    def _best_clock(self, overlaps: np.ndarray, anchored: np.ndarray) -> np.ndarray:
        """`kernel.average_over_clock`, with a search of all clock biases where it is needed."""
        best = np.zeros((len(overlaps), 3))
        if not self._law.scenario.has_unknown_clock:
            best[:, 1] = power_of(overlaps.sum(axis=-1)).sum(axis=-1)
            return best
        if anchored.any():
            kernel.average_over_clock(overlaps, np.empty((len(best), 0), np.float32), best)
        if not anchored.all():
            free, found = overlaps[~anchored], best[~anchored]
            profile = power_of(delay_profile(free.astype(np.complex64))).sum(axis=1)
            kernel.average_over_clock(free, profile, found)
            best[~anchored] = found
        return best

    def _from_powers(
        self,
        receiver: PowerReceiver,
        beam: np.ndarray,
        diffuse: list[np.ndarray],
        delays: np.ndarray,
        episodes: np.ndarray,
    ) -> Paths:
        """Scatter of either kind only adds to each pilot's noise here, and so does rounding."""
        scenario, (count, samples, paths, steps) = self._law.scenario, beam.shape
        size, rounding = steps * scenario.tones, self._rounding[episodes]
        noise = (self._noise[episodes] + rounding)[:, None]
        noise = noise + sum(power_of(each).sum(axis=2) for each in diffuse)
        tones = tones_of(scenario, delays)
        signals = (beam[..., None] * tones[..., None, :]).reshape(count, samples, paths, size)
        powers = (power_of(self._pilots[episodes]) + rounding[..., None]).reshape(count, 1, size)
        noise = np.repeat(noise, scenario.tones, axis=-1)[:, :, None]
        return Paths(*receiver.fit_paths(powers, signals, noise), delays)
