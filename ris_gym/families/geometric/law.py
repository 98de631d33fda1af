"""The law of geometric pilots. Each path's complex gain is unknown, and so is the clock bias."""

from functools import cached_property

import numpy as np

from ris_gym.core.arrays import even_points, joined, phasor, power_of
from ris_gym.families.geometric.channel import GeometricModel, precision_for
from ris_gym.families.geometric.forecast import PathForecast
from ris_gym.families.geometric.likelihood import GeometricLikelihood
from ris_gym.families.geometric.paths import delay_turns, tone_indices, tones_of
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.physics.hardware import reflection
from ris_gym.physics.law import (
    FORECAST_PILOTS,
    STEP_M,
    DataGains,
    Forecast,
    PilotLaw,
    narrowed,
)
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Receiver, central_slopes, central_stencil

_UNKNOWN_LEVEL_POWER = 6.0
"""If the level is unknown, a gain's prior power is this many times what the scenario says."""
_CLUTTER_MARGIN = 2.2
"""A few scatterers have heavier tails than the Gaussian that stands for them, so it is widened."""
_CLUTTER_PLACES = 64


class GeometricLaw(PilotLaw):
    """Every gain has a complex Gaussian prior, so there is never a phase reference."""

    model: GeometricModel
    scenario: GeometricScenario

    def __init__(self, model: GeometricModel, receiver: Receiver) -> None:
        super().__init__(model, receiver.unreferenced())
        scenario = self.scenario
        spread = scenario.gain_spread_db * np.log(10) / 20
        self.gain_power = np.exp(2 * spread**2) * (
            1 if receiver.knows_level else _UNKNOWN_LEVEL_POWER
        )
        """The mean of |g|² under the prior."""
        working = np.full(len(model.paths), 1 - scenario.failed_fraction)
        working[: scenario.direct_link] = 1
        self.steady_shares = working * scenario.line_of_sight_share**0.5
        """The mean of an element's phasor, over what it would be with no scatter and no failure."""
        self._diffuse_shares = np.sqrt(working - self.steady_shares**2)
        self.precisions = [
            precision_for(peak * self.gain_power**0.5) for peak in model.peak_amplitudes
        ]
        self.precisions[: scenario.direct_link] = [np.complex128] * scenario.direct_link
        self.misfit_slack = 1.5 if scenario.scatterers else 1.05

    def likelihood(self, heard: Measurements) -> GeometricLikelihood:
        return GeometricLikelihood(self, heard)

    def path_weights(self, ris: np.ndarray, bs: np.ndarray) -> list[np.ndarray]:
        """What each path's elements send (..., T, size), when the hardware is asked for these."""
        reflected = reflection(self.scenario, ris.astype(complex, copy=False))
        return self.model.path_weights(list(np.moveaxis(reflected, -2, 0)), bs.astype(complex))

    def diffuse_beams(self, weights: list[np.ndarray]) -> list[np.ndarray]:
        """For each path, at most T beams (batch, n, T) whose random sum is its diffuse part.

        The list is empty if the scenario has no diffuse scatter and no failed elements.
        """
        if not self._diffuse_shares.any():
            return []
        pairs = zip(self._diffuse_shares, weights, strict=True)
        return [share * np.linalg.qr(each.mT, mode="r") for share, each in pairs]

    def clutter(self, weights: list[np.ndarray]) -> np.ndarray:
        """The covariance (batch, T, T) of the scatterers' echoes on a tone, wherever they are."""
        count, steps, _ = weights[0].shape
        total = np.zeros((count, steps, steps), complex)
        for each, lit in zip(weights, self._lit_scatterers, strict=False):
            echoes = each @ lit
            total += echoes @ echoes.conj().mT
        return total

    def constant_power(self) -> float:
        """About the power on a tone, for each antenna, of what does not depend on the surfaces."""
        scenario = self.scenario
        if not scenario.direct_link:
            return 0.0
        if scenario.tones == 1:
            return self.gain_power * (self.model.peak_amplitudes[0] / scenario.antennas) ** 2
        return sum(power_of(lit[0]).sum() for lit in self._lit_scatterers[:1])

    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """At gains of 1, and with no scatterers. Diffuse scatter is an unknown with a prior."""
        scenario, weights = self.scenario, self.path_weights(ris, bs)
        stencil = scenario.area.in_space(central_stencil(positions, STEP_M))
        amplitudes, lengths_m = np.stack(
            [path.reach(stencil) for path in self.model.paths], axis=-1
        )
        pairs = zip(self.model.paths, weights, strict=True)
        beams = np.stack([path.phasors(stencil) @ each.mT for path, each in pairs], axis=2)
        carriers = phasor(-2 * np.pi * lengths_m[:, :1] / scenario.wavelength_m)
        beams *= (amplitudes * self.steady_shares * carriers)[..., None]
        delays = delay_turns(scenario, lengths_m)
        tones = tones_of(self.scenario, delays[:, 0])
        by_delay = -2j * np.pi * tone_indices(scenario) * tones
        if self.receiver.is_complex:  # any number of tones then spans at most 2 L dimensions
            basis = np.linalg.qr(np.concatenate([tones, by_delay], axis=1).mT)[0].conj()
            tones, by_delay = tones @ basis, by_delay @ basis

        def outer(over_pilots: np.ndarray, over_tones: np.ndarray) -> np.ndarray:
            product = over_pilots[..., None] * over_tones[..., None, :]
            return product.reshape(*product.shape[:-2], -1)

        of_paths, of_delays = outer(beams[:, 0], tones), outer(beams[:, 0], by_delay)
        of_position = outer(central_slopes(beams, STEP_M, 1), tones[:, None]).sum(axis=2)
        of_position += central_slopes(delays, STEP_M, 1) @ of_delays
        unknown = [of_paths, 1j * of_paths]
        unknown += [of_delays.sum(axis=1, keepdims=True)] * scenario.has_unknown_clock
        diffuse = [
            outer(amplitudes[:, :1, index, None] * each, tones[:, index, None]) * turn
            for index, each in enumerate(self.diffuse_beams(weights))
            for turn in (1, 1j)
        ]
        slopes = np.concatenate([of_position, *unknown, *diffuse], axis=1)
        rows = self.receiver.informative_slopes(of_paths.sum(axis=1), slopes)
        with_prior = sum(each.shape[1] for each in diffuse)
        prior = np.eye(rows.shape[1], with_prior, with_prior - rows.shape[1])
        return _eliminated(joined([rows, prior]), positions.shape[-1])

    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        latest = heard.latest(FORECAST_PILOTS)
        return narrowed(PathForecast.of(self, latest, positions, slopes), self.model)

    def data_gains(self, heard: Measurements, positions: np.ndarray) -> DataGains:
        """A data beam also gains from the direct path, so this cannot rest on the forecast."""
        reflected, scenario = super().data_gains(heard, positions), self.scenario
        if not scenario.direct_link:
            return reflected
        path, points = self.model.paths[0], scenario.area.in_space(positions)
        direct = (path.phasors(points) * path.reach(points)[0][..., None]).mT
        arrays = scenario.probe_layout.arrays
        return lambda slots: reflected(slots) + power_of(arrays(slots)[1] @ direct)

    def signatures(self, positions: np.ndarray) -> list[np.ndarray]:
        """Each array's phasors, and the tones of each delay that the receiver can tell."""
        points = self.scenario.area.in_space(positions)
        signatures = [path.phasors(points) for path in self.model.paths]
        return signatures + list(
            np.moveaxis(tones_of(self.scenario, self.observable_delays(points)), -2, 0)
        )

    def observable_delays(self, points: np.ndarray) -> np.ndarray:
        """Each path's delay (..., paths) in turns; after the first path's if the clock is off."""
        lengths_m = np.stack([path.reach(points)[1] for path in self.model.paths], axis=-1)
        return delay_turns(self.scenario, lengths_m - lengths_m[..., :1] * self.scenario.clock_bias)

    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Summed over the tones. The surfaces' paths have unrelated phases, so powers add."""
        points, surfaces = self.scenario.area.in_space(positions), self.model.surfaces
        weights = self.model.path_weights(list(ris.swapaxes(0, 1)), bs)[-len(surfaces) :]
        powers = [
            power_of(each @ path.phasors(points).T * path.reach(points)[0])
            for path, each in zip(surfaces, weights, strict=True)
        ]
        return self.scenario.tones * np.sum(powers, axis=0)

    @cached_property
    def _lit_scatterers(self) -> list[np.ndarray]:
        """For each path, its elements' coefficients (size, places) by way of typical scatterers."""
        scenario, model = self.scenario, self.model
        if not scenario.scatterers:
            return []
        places = model.scatterer_places(even_points(_CLUTTER_PLACES, 3))
        users = scenario.area.in_space(scenario.area.spread(256))
        onward, onward_m = model.onward(places[:, None], users)
        power = self.gain_power * scenario.scatterers * np.mean(onward**2, axis=1) / len(places)
        lit = []
        for path in model.paths:
            amplitudes, lengths_m = path.reach(places)
            later = delay_turns(scenario, lengths_m[:, None] + onward_m - path.reach(users)[1])
            bunching = _bunching(scenario.tones, later, (amplitudes[:, None] * onward) ** 2)
            strength = amplitudes * np.sqrt(_CLUTTER_MARGIN * bunching * power)
            lit.append(path.phasors(places).T * strength)
        return lit


def _bunching(tones: int, later: np.ndarray, powers: np.ndarray) -> float:
    """How many times stronger echoes are at the user's own delay than on average over all delays.

    They have these `powers`, and come `later` than the user's path by so many turns.
    """
    from scipy.special import diric

    overlap = np.sum(powers * diric(2 * np.pi * later, tones) ** 2) / (powers.sum() + 1e-300)
    return max(1.0, tones * overlap)


def _eliminated(rows: np.ndarray, kept: int) -> np.ndarray:
    """The Fisher matrix of the first `kept` of P unknowns, with the others eliminated.

    `rows` (n, P, samples) has each unknown's slopes R, so that the whole matrix is 2 R Rᵀ.
    """
    own, others = rows[:, :kept], rows[:, kept:]
    others = others / (np.linalg.norm(others, axis=-1, keepdims=True) + 1e-300)
    _, strengths, directions = np.linalg.svd(others, full_matrices=False)
    directions = directions * (strengths > 1e-9)[..., None]
    left = own - (own @ directions.mT) @ directions
    left = left * (np.abs(left).max(axis=(1, 2), keepdims=True) > 1e-9 * np.abs(own).max())
    return 2 * left @ left.mT
