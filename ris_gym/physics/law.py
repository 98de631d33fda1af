"""The law of the pilots: how they are distributed, given the probes and the user's position.

This is all that inference knows of a family. The belief asks for the `likelihood`, the bound for
the `information`, and the planners for a `forecast` of the next pilot:

    law = pilot_law(scenario)
    fit = law.likelihood(measurements)(positions)    # (batch, S) for positions (batch, S, D)
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, cast

import numpy as np

from ris_gym.core.arrays import Array, chunks, constant, inverse_root, joined, map_arrays, power_of
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import (
    Fit,
    PowerReceiver,
    PowerWhitening,
    Receiver,
    Whitening,
    central_stencil,
    with_noise,
)
from ris_gym.physics.rounding import rounding_noise

STEP_M = 1e-5
"""The step of finite differences: far below any wavelength, and far above float64's rounding."""
MOST_EXACT_PILOTS = 64
"""Beyond this, a covariance for each position costs too much, and one serves all near the peak."""
FORECAST_PILOTS = 128
"""A forecast rests on at most this many of the latest pilots, so its cost stops growing."""
_FEW_MODULI = 3
"""Of many powers, this many are still taken as Gaussian moduli. That holds while they are few."""


class Likelihood(ABC):
    """How well positions explain the pilots of a batch of episodes."""

    entries: int
    """About how many numbers one position takes to work out."""
    is_local = False
    """Whether it is an approximation, which is exact only at the positions given to `near`."""

    def near(self, positions: np.ndarray) -> "Likelihood":
        """This likelihood, made most accurate around one position (batch, D) of each episode."""
        return self

    def roughly_near(self, positions: np.ndarray) -> "Likelihood":
        """`near`, for a first search: it may be less accurate, if it forgives wrong positions."""
        return self.near(positions)

    def __call__(self, positions: np.ndarray, episodes: np.ndarray | None = None) -> Fit:
        """The fit (m, S) of `positions` (m, S, D), in these `episodes` (m,) or else in all."""
        episodes = np.arange(len(positions)) if episodes is None else episodes
        count, samples, _ = positions.shape
        log_density, misfit = np.empty((2, count, samples))
        for rows in chunks(count, samples * self.entries):
            for columns in chunks(samples, self.entries, 2**17):
                fit = self.fit(positions[rows, columns], episodes[rows])
                log_density[rows, columns], misfit[rows, columns] = fit
        return Fit(log_density, misfit)

    @abstractmethod
    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        """The fit (m, S) of `positions` (m, S, D), which are few enough for the CPU's cache."""


class Forecast(Protocol):
    """The next pilot, for users at S positions of each episode. It is a named tuple of arrays."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        """The mean (batch, C, R, S) and the variance beyond the noise's (batch, C, S or 1).

        `slots` has the coefficients (batch or 1, C or 1, size) of C candidate probes, on NumPy or
        torch. A pilot has R components, which is 1 unless it has several tones.
        """


DataGains = Callable[[Sequence[np.ndarray]], np.ndarray]
"""From C candidate beams, given as to a `Forecast`, to their gains (batch, C, S)."""


class PilotLaw(ABC):
    """The law of one scenario's pilots, as `receiver` reports them."""

    is_smooth: ClassVar[bool] = True
    """False if the channel is known only at some positions, so that it has no true slope."""
    has_trend: ClassVar[bool] = True
    """False if a forecast is one real level, which a linear function of the position misses."""
    has_many_peaks: ClassVar[bool] = False
    """True if distant places often fit nearly alike, as they do with widely spaced elements."""
    misfit_slack: float = 1.25
    """How much heavier than a Gaussian's the tails of the residual may be when all is well."""

    def __init__(self, model: Any, receiver: Receiver) -> None:
        self.model: Any = model
        self.scenario, self.receiver = model.scenario, receiver

    @abstractmethod
    def likelihood(self, heard: Measurements) -> Likelihood:
        """The likelihood of these pilots, as a function of the position."""

    @abstractmethod
    def information(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The Fisher matrices (n, D, D) at `positions` (n, D), with other unknowns eliminated.

        The probes are `ris` (n or 1, T, K, N) and `bs` (n or 1, T, M).
        """

    @abstractmethod
    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        """The next pilot, given the pilots so far and each of `positions` (batch, S, D).

        With `slopes`, the axis S holds the values and then their slopes along each axis of space.
        """

    def data_gains(self, heard: Measurements, positions: np.ndarray) -> DataGains:
        """The gain that a data beam may expect, given the pilots and each of `positions`."""
        forecast = self.forecast(heard, positions, slopes=False)

        def gains(slots: Sequence[np.ndarray]) -> np.ndarray:
            mean, scatter = forecast([each.astype(self.model.precision) for each in slots])
            return power_of(mean).sum(axis=2) / self.scenario.tones + scatter.clip(0)

        return gains

    @abstractmethod
    def signatures(self, positions: np.ndarray) -> list[np.ndarray]:
        """Vectors (..., size) that tell `positions` (..., D) apart, each with its own phase.

        How fast they change sets how finely the area must be searched.
        """

    @abstractmethod
    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The power (T, n) over σ² that the surfaces send to `positions` (n, D), without fading.

        `ris` (T, K, N) is what they reflect, and `bs` is (T, M).
        """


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
        if (noise := rounding_noise(heard)).any():
            return _NoisierLikelihood(self._in_unit_noise(_rescaled(heard, noise)), noise)
        return self._in_unit_noise(heard)

    def _in_unit_noise(self, heard: Measurements) -> Likelihood:
        if heard.pilots.shape[1] <= self.most_exact_pilots:
            return _GaussianLikelihood(self, heard)
        return _LocalLikelihood(self, heard, np.tile(self.scenario.area.centre, (len(heard), 1)))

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


def forward_stencil(positions: np.ndarray) -> np.ndarray:
    """`positions` (batch, S, D), then copies one step along each axis: (batch, (1 + D)·S, D)."""
    count, _, dimensions = positions.shape
    shifts = STEP_M * np.eye(1 + dimensions, dimensions, -1)
    return (positions[:, None] + shifts[:, None]).reshape(count, -1, dimensions)


def take_slopes(values: np.ndarray, dimensions: int, axis: int) -> None:
    """In place: turn the values at the shifted copies of a `forward_stencil` into slopes."""
    here, *shifted = np.split(values, 1 + dimensions, axis)
    for ahead in shifted:
        ahead -= here
        ahead /= STEP_M


def narrowed(forecast: Any, model: ChannelModel, order: Any = "C") -> Any:
    """A forecast with its arrays in the model's precision, and in NumPy's memory `order`."""
    kinds: dict[str, Any] = {"c": model.precision, "f": np.finfo(model.precision).dtype}
    return map_arrays(lambda part: np.asarray(part, kinds[part.dtype.kind], order), forecast)


class _GaussianLikelihood(Likelihood):
    def __init__(self, law: GaussianLaw, heard: Measurements) -> None:
        self._law, self._pilots = law, heard.pilots
        self._probes = law.prepare(heard.ris, heard.bs)
        self.entries = self._probes[0].shape[-1] + 2 * heard.pilots.shape[1] ** 2

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        moments = self._law.moments([part[episodes] for part in self._probes], positions)
        return self._law.receiver.fit(self._pilots[episodes], *moments)


class _LocalLikelihood(Likelihood):
    """For long episodes: every position takes the covariance of its episode's `centre`."""

    is_local = True

    def __init__(self, law: GaussianLaw, heard: Measurements, centres: np.ndarray) -> None:
        self._law, self._heard, self._centres = law, heard, centres
        self._weights = law.probe_weights(heard.ris, heard.bs)
        self.entries = sum(self._weights.shape[1:]) // 4  # large products are the quickest

    def near(self, positions: np.ndarray) -> Likelihood:
        kind = _LocalLikelihood if self._law.receiver.is_complex else _LocalPowerLikelihood
        return kind(self._law, self._heard, positions)

    def roughly_near(self, positions: np.ndarray) -> Likelihood:
        return _LocalLikelihood(self._law, self._heard, positions)

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        fits = np.empty((2, *positions.shape[:2]))
        for episode in np.unique(episodes):
            own = episodes == episode
            mean = self._law.response(np.concatenate(positions[own]))[0] @ self._weights[episode].T
            fits[:, own] = np.reshape(self._fit_means(mean, episode), (2, -1, positions.shape[1]))
        return Fit(*fits)

    def _fit_means(self, mean: np.ndarray, episode: int) -> Fit:
        receiver = self._law.receiver
        if self._whitening is None:
            return receiver.fit(self._heard.pilots[episode, None], mean[None], None)
        return receiver.fit_near(mean, Whitening(*(x[episode] for x in self._whitening)))

    @cached_property
    def _whitening(self) -> Whitening | None:
        moments = self._law.moments_at(self._heard, self._centres[:, None])
        return self._law.receiver.whitening(self._heard.pilots, *moments)


class _LocalPowerLikelihood(_LocalLikelihood):
    """For many powers: the likelihood of a few of them, times that of the rest given those.

    The few have a covariance for each position. `PowerReceiver.power_whitening` explains the rest.
    """

    def __init__(self, law: GaussianLaw, heard: Measurements, centres: np.ndarray) -> None:
        steps = np.arange(heard.pilots.shape[1])
        few = np.linspace(0, steps[-1], _FEW_MODULI).astype(int)
        super().__init__(law, heard.of_pilots(np.append(few, np.delete(steps, few))), centres)
        self._of_few = _GaussianLikelihood(law, heard.of_pilots(few))

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        return Fit(*np.add(self._of_few.fit(positions, episodes), super().fit(positions, episodes)))

    def _fit_means(self, mean: np.ndarray, episode: int) -> Fit:
        return self._receiver.fit_powers(mean, PowerWhitening(*(x[episode] for x in self._powers)))

    @property
    def _receiver(self) -> PowerReceiver:
        return cast(PowerReceiver, self._law.receiver)

    @cached_property
    def _powers(self) -> PowerWhitening:
        moments = self._law.moments_at(self._heard, self._centres[:, None])
        return self._receiver.power_whitening(self._heard.pilots, *moments, given=_FEW_MODULI)


def _rescaled(heard: Measurements, noise: np.ndarray) -> Measurements:
    """Powers as if they also held `noise` (batch, t), scaled so that all their noise is 1 again.

    A signal is linear in the BS's weights, so scaling those scales what the law expects alike.
    """
    weaker = heard.bs / np.sqrt(1 + noise)[..., None]
    return replace(heard, bs=weaker, pilots=(heard.pilots.real + noise) / (1 + noise))


class _NoisierLikelihood(Likelihood):
    """The likelihood of `_rescaled` powers, as a density of those that were heard."""

    def __init__(self, rescaled: Likelihood, noise: np.ndarray) -> None:
        self._rescaled, self._noise = rescaled, noise
        self.entries, self.is_local = rescaled.entries, rescaled.is_local

    def near(self, positions: np.ndarray) -> Likelihood:
        return _NoisierLikelihood(self._rescaled.near(positions), self._noise)

    def roughly_near(self, positions: np.ndarray) -> Likelihood:
        return _NoisierLikelihood(self._rescaled.roughly_near(positions), self._noise)

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        log_density, misfit = self._rescaled.fit(positions, episodes)
        return Fit(log_density - np.log1p(self._noise[episodes]).sum(axis=1)[:, None], misfit)
