"""The law of narrowband pilots that are jointly Gaussian, given the position."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.arrays import Array, constant, inverse_root, joined, power_of
from ris_gym.physics.gaussian_likelihood import gaussian_likelihood
from ris_gym.physics.hardware import reflection
from ris_gym.physics.law import (
    FORECAST_PILOTS,
    STEP_M,
    Forecast,
    Likelihood,
    PilotLaw,
    forward_stencil,
    narrowed,
    take_slopes,
)
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import central_stencil, with_noise

MOST_EXACT_PILOTS = 64
"""Beyond this, a covariance for each position costs too much, and one serves all near the peak."""


class GaussianLaw(PilotLaw):
    """Narrowband pilots that are jointly Gaussian. Write `response`.

    A pilot is the product of X *weights*, which depend on the probe alone, with X *channel
    coefficients*, which depend on the position and the fading. The fading is the same in all of an
    episode's pilots, so they are correlated.
    """

    most_exact_pilots = MOST_EXACT_PILOTS
    """Up to this many pilots, each position has a covariance of its own."""

    def weights(self, surfaces: Sequence[Array], bs: Array) -> Array:
        """The weights (..., X), from each surface's coefficients (..., N) and the BS's (..., M).

        By default they go with a `response` that is laid out by `coefficients`. A law with fewer
        coefficients may write its own. That must run on NumPy and torch, broadcast the leading
        axes, and give the direct path's M weights first.
        """
        return cascade_weights(surfaces, bs)

    @abstractmethod
    def response(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The coefficients' means (..., X), and their variances unless they are all zero."""

    def scatter(self, surfaces: Sequence[Array], bs: Array, positions: np.ndarray) -> Array:
        """The fading's covariance (batch, T, T) at `positions` (batch, D), on NumPy or torch."""
        weights, variance = self.weights(surfaces, bs), self.response(positions[:, None])[1]
        scaled = weights * (0 if variance is None else constant(variance, weights))
        return scaled @ weights.conj().mT

    def probe_weights(self, ris: np.ndarray, bs: np.ndarray) -> np.ndarray:
        """`weights` (..., T, X), when the hardware is asked for `ris` (..., T, K, N) and `bs`."""
        reflected = reflection(self.scenario, ris.astype(complex, copy=False))
        return self.weights(list(np.moveaxis(reflected, -2, 0)), bs.astype(complex, copy=False))

    def prepare(self, ris: np.ndarray, bs: np.ndarray) -> tuple[np.ndarray, ...]:
        """What `moments` needs of the probes (batch, T, …), as arrays with the batch first."""
        return (self.probe_weights(ris, bs),)

    def moments(
        self, probes: Sequence[np.ndarray], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The mean (batch, S, T) and scatter (batch, S, T, T) at `positions` (batch, S, D)."""
        (weights,), (mean, variance) = probes, self.response(positions)
        if variance is None:
            return mean @ weights.mT, None
        scaled = weights[:, None] * variance[..., None, :]
        scatter = (
            scaled.reshape(len(scaled), math.prod(scaled.shape[1:3]), mean.shape[-1])
            @ weights.conj().mT
        )
        return mean @ weights.mT, scatter.reshape(*scaled.shape[:-1], weights.shape[1])

    def likelihood(self, heard: Measurements) -> Likelihood:
        return gaussian_likelihood(self, heard)

    def moments_at(
        self, heard: Measurements, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`moments` of the pilots `heard`, for a caller that asks only once."""
        return self.moments(self.prepare(heard.ris, heard.bs), positions)

    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        means, scatters = self.moments(self.prepare(ris, bs), central_stencil(positions, STEP_M))
        return self.receiver.information(means, scatters, STEP_M)

    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        """Conditions the coefficients on the pilots, with one covariance for all the positions."""
        heard = heard.latest(FORECAST_PILOTS)
        places = forward_stencil(positions) if slopes else positions
        weights, (channel, variance) = (
            self.probe_weights(heard.ris, heard.bs),
            self.response(places),
        )
        variance = np.zeros(channel.shape[::2]) if variance is None else variance.mean(axis=1)
        shared = weights.conj() * variance[:, None]  # Cov(coefficients, pilots), transposed
        whiten = inverse_root(with_noise(weights @ shared.mT))
        inverse, mean = whiten.conj().mT @ whiten, channel @ weights.mT
        surprise, turn = self.receiver.surprise(heard.pilots, mean, inverse[:, None])
        channel = (channel * turn + surprise @ inverse.mT @ shared).mT
        known = shared.mT @ whiten.conj().mT
        if slopes:
            take_slopes(channel, positions.shape[-1], axis=-1)
        return narrowed(_LinearForecast(self, channel, variance[..., None], known), self.model)

    def signatures(self, positions: np.ndarray) -> list[np.ndarray]:
        """The direct and the reflected coefficients count equally, however weak either is."""
        parts = np.split(self.response(positions)[0], [self.scenario.antennas], axis=-1)
        units = [part / (np.linalg.norm(part, axis=-1, keepdims=True) + 1e-300) for part in parts]
        return [np.concatenate(units, axis=-1)]

    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        weights, direct = self.weights(list(ris.swapaxes(0, 1)), bs), self.scenario.antennas
        return power_of(weights[:, direct:] @ self.response(positions)[0][:, direct:].T)


class RicianLaw(GaussianLaw):
    """The law of a `RicianModel`. Failed elements enter through their mean and variance."""

    def line_of_sight(self, positions: np.ndarray) -> np.ndarray:
        """The model's direct path and cascade in one row, (..., X)."""
        direct, cascade = self.model.line_of_sight(positions)
        return coefficients(direct * self.scenario.direct_link, cascade)

    def response(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        scenario, sight = self.scenario, self.line_of_sight(positions)
        if not (scenario.scattered_share or scenario.failed_fraction):
            return sight, None
        working = np.full(sight.shape[-1], 1 - scenario.failed_fraction)
        working[: scenario.antennas] = 1
        steady = working * scenario.line_of_sight_share**0.5
        return steady * sight, (working - steady**2) * power_of(sight)

    def moments(
        self, probes: Sequence[np.ndarray], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """An element fails for all the antennas at once, which correlates their coefficients."""
        scenario, (mean, scatter) = self.scenario, super().moments(probes, positions)
        antennas, failed = scenario.antennas, scenario.failed_fraction
        if scatter is None or antennas == 1 or not failed:
            return mean, scatter
        weights, sight = probes[0][..., antennas:], self.line_of_sight(positions)[..., antennas:]
        apart = weights[:, None] * sight[:, :, None]
        together = apart.reshape(*apart.shape[:-1], antennas, weights.shape[-1] // antennas).sum(-2)
        across = together @ together.conj().mT - apart @ apart.conj().mT
        return mean, scatter + scenario.line_of_sight_share * failed * (1 - failed) * across


class _LinearForecast(NamedTuple):
    """A forecast whose mean is the law's weights times the expected channel coefficients."""

    law: Any
    channel: Array
    """The coefficients' means given the pilots so far, (batch, X, S)."""
    variance: Array
    """Their variances before any pilot, (batch, X, 1)."""
    known: Array
    """The part of their covariance that the pilots explain is `known` `known`ᴴ, (batch, X, t)."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        scenario = self.law.scenario
        surfaces, bs = scenario.probe_layout.arrays(slots)
        weights = self.law.weights([reflection(scenario, each) for each in surfaces], bs)
        explained = power_of(weights @ self.known).sum(-1)[..., None]
        return (weights @ self.channel)[:, :, None], power_of(weights) @ self.variance - explained


def cascade_weights(surfaces: Sequence[Array], bs: Array) -> Array:
    """The weights [w, w ⊗ θ] of `coefficients`, (..., M + M·K·N)."""
    product = bs[..., :, None] * joined(list(surfaces))[..., None, :]
    return joined([bs, product.reshape(*product.shape[:-2], math.prod(product.shape[-2:]))])


def coefficients(direct: np.ndarray, cascade: np.ndarray) -> np.ndarray:
    """The direct path (..., M) and the cascade (..., M, K·N) in one row, (..., M + M·K·N)."""
    return np.concatenate([direct, cascade.reshape(*direct.shape[:-1], -1)], axis=-1, dtype=complex)
