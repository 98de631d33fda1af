"""What a receiver makes of the signal at its antenna.

There are three kinds. A `Receiver` measures the complex signal. An `UnreferencedReceiver` does too,
but all of an episode's pilots are turned by one phase that it does not know. A `PowerReceiver`
measures only the squared modulus. Each kind says how it hears a pilot, how likely its pilots are,
and how much they tell; the rest of the package never asks which one it has.

Throughout, the signal before the receiver is complex Gaussian over T pilots. It has a `mean`
(..., T), and the covariance I + `scatter`, where I is the noise and `scatter` (..., T, T) may be
None. Log densities are scaled so that noise alone has −Σ |y|², and are never positive.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ris_gym.core.arrays import Array, inverse_root, phasor, power_of
from ris_gym.core.errors import InputError

RELATIVE_FLOOR = 1e-13
"""Added to a covariance's diagonal, in proportion, so that rounding cannot make it singular."""
LEVEL_DOUBT_DB = 8.0
"""How far off an unknown level typically is. The prior has heavy tails, so any level is allowed."""


_MODULUS_OFFSET = 0.9
"""For each pilot of noise alone, the mean log density of its modulus less that of its power."""
_POWER_OFFSET = 0.42
"""For each power of noise alone, its mean log density less that under a Gaussian."""
_WIDER_LINEAR, _WIDER_SQUARE = 1.5, 6.0
"""Powers under fading have heavier tails than a Gaussian, so these factors widen the covariance of
their parts: that which is linear in the fading, and its square."""


class Fit(NamedTuple):
    """How well some positions explain the pilots."""

    log_density: np.ndarray
    misfit: np.ndarray
    """The squared, whitened residual: about `Receiver.freedom` at the true position."""


class Whitening(NamedTuple):
    """The covariance at one position of each episode, ready to stand in at the positions nearby."""

    matrix: np.ndarray
    """Its inverse root, (batch, T, T)."""
    pilots: np.ndarray
    """The whitened amplitudes, (batch, T)."""
    own_scatter: np.ndarray
    """The scatter's diagonal, (batch, T)."""
    level: np.ndarray
    """The factor on the power that was fitted there, (batch,)."""


class PowerWhitening(NamedTuple):
    """Like `Whitening`, for the later n of T powers given the first ones."""

    matrix: np.ndarray
    """From the powers' residuals to n independent ones, (batch, n, T)."""
    powers: np.ndarray
    """What was heard beyond the noise, times that matrix, (batch, n)."""
    own_scatter: np.ndarray
    """The scatter's diagonal, (batch, T)."""
    level: np.ndarray
    """The factor on the power, (batch,)."""
    log_peak: np.ndarray
    """The log density if nothing is left over, (batch,)."""


@dataclass(frozen=True)
class Receiver:
    """Measures the complex signal, with a phase reference."""

    knows_level: bool = True
    """If false, the signal may be stronger or weaker than the scenario says, by any one factor."""

    is_complex: ClassVar[bool] = True
    has_reference: ClassVar[bool] = True

    def hear(self, signal: Array) -> Array:
        """The pilot that is reported for a noisy `signal`, on NumPy or torch."""
        return signal

    def check(self, pilots: np.ndarray) -> None:
        """Refuse pilots that this receiver could not have reported."""
        if not np.isfinite(pilots).all():
            raise InputError("Expected finite pilots, got NaN or infinity.")

    def amplitudes(self, pilots: Array) -> Array:
        """The pilots on the scale of the signal: themselves, or the square roots of powers."""
        return pilots

    def comparable(self, signal: np.ndarray) -> np.ndarray:
        """The part of a noiseless `signal` that `amplitudes` can be compared with."""
        return signal

    def freedom(self, samples: int) -> float:
        """The degrees of freedom of this many samples, in complex numbers. A power is half."""
        return samples

    def unreferenced(self) -> "Receiver":
        """This receiver, without its phase reference."""
        return UnreferencedReceiver(self.knows_level)

    def uncalibrated(self) -> "Receiver":
        """This receiver as a real radio is: with no phase reference and no exact level."""
        return type(self.unreferenced())(knows_level=False)

    def fit(self, pilots: np.ndarray, mean: np.ndarray, scatter: np.ndarray | None) -> Fit:
        """The fit (batch, S) of `pilots` (batch, T) to S Gaussians.

        `mean` is (batch, S, T), and `scatter` (batch, S or 1, T, T). An unknown level is fitted to
        each Gaussian.
        """
        heard, penalty = self.amplitudes(pilots)[:, None], np.zeros(())
        if not self.knows_level:
            level = self._level(heard, mean, scatter)
            mean, scatter = _louder(level, mean, scatter)
            penalty = _level_penalty(level)
        heard, mean, log_determinant = _whitened(heard, *self.gaussian(mean, scatter))
        misfit, bonus = self._residual(heard, mean)
        return Fit(bonus - misfit - self.freedom(1) * log_determinant - penalty, misfit)

    def whitening(
        self, pilots: np.ndarray, mean: np.ndarray, scatter: np.ndarray | None
    ) -> Whitening | None:
        """For one Gaussian of each episode, as `fit` takes it. None if the pilots are white."""
        heard, level = self.amplitudes(pilots), np.ones((len(pilots), 1))
        if not self.knows_level:
            level = self._level(heard[:, None], mean, scatter)
        mean, scatter = _louder(level, mean, scatter)
        if (covariance := self.gaussian(mean, scatter)[1]) is None:
            return None
        matrix = inverse_root(covariance[:, 0])
        own = np.zeros(heard.shape) if scatter is None else np.linalg.diagonal(scatter[:, 0]).real
        return Whitening(matrix, np.matvec(matrix, heard), own, level[:, 0])

    def fit_near(self, mean: np.ndarray, near: Whitening) -> Fit:
        """`fit` (S,) for one episode's means (S, T), which all take one covariance.

        That costs T² for each, in place of T³. `near` has no batch axis.
        """
        mean, penalty = mean * np.sqrt(near.level), np.zeros(())
        if not self.is_complex:  # the mean of a modulus depends on its own scatter alone
            mean = self.gaussian(mean[..., None], near.own_scatter[:, None, None])[0][..., 0]
        mean = mean @ near.matrix.T
        if not self.knows_level:
            scale = (abs(np.vecdot(mean, near.pilots)) + 1) / (power_of(mean).sum(axis=-1) + 1)
            mean, penalty = mean * scale[:, None], _level_penalty(near.level * scale**2)
        misfit, bonus = self._residual(near.pilots, mean)
        log_determinant = -2 * np.log(np.diagonal(near.matrix).real).sum()
        return Fit(bonus - misfit - self.freedom(1) * log_determinant - penalty, misfit)

    def gaussian(
        self, mean: np.ndarray, scatter: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The mean and covariance of the `amplitudes`. A covariance of None is the identity."""
        return mean, None if scatter is None else with_noise(scatter)

    def score(self, along: np.ndarray, across: np.ndarray, energy: np.ndarray) -> np.ndarray:
        """Roughly the log density, up to a constant, from two sums that grow pilot by pilot.

        With s the whitened `comparable` signal and y the whitened `amplitudes`, Σ conj(s) y is
        `along` + j `across`, and `energy` is Σ |s|².
        """
        if not self.knows_level:
            return (along * along + across * across) / (energy + 1e-20)
        overlap = along if self.has_reference else np.sqrt(along * along + across * across)
        return 2 * overlap - energy

    def surprise(
        self, pilots: np.ndarray, mean: np.ndarray, inverse: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The residuals (batch, S, T) of the pilots from each `mean`, and a phasor (batch, S, 1).

        Whatever phase the receiver does not know is set to the one that fits that mean best. The
        phasor is what the mean was turned by. `inverse` (batch, S or 1, T, T) is the inverse of
        the covariance.
        """
        return pilots[:, None] - mean, np.ones((1, 1, 1))

    def uses_phase(self, pilots_heard: int) -> bool:
        """Whether the phase of the next pilot says anything."""
        return True

    def information(
        self, stencil_means: np.ndarray, stencil_scatters: np.ndarray | None, step_m: float
    ) -> np.ndarray:
        """The Fisher matrix (..., D, D) of the position, with an unknown phase eliminated.

        J_ij = 2 Re(∂_i μᴴ C⁻¹ ∂_j μ) + tr(C⁻¹ ∂_i C C⁻¹ ∂_j C). The Gaussians are those at
        `central_stencil`, which is the axis before T.
        """
        means, covariances = self.gaussian(stencil_means, stencil_scatters)
        mean, slopes = means[..., :1, :], central_slopes(means, step_m, -2)
        from_covariance = 0
        if covariances is not None:
            whiten = np.linalg.inv(np.linalg.cholesky(covariances[..., :1, :, :]))
            mean, slopes = np.matvec(whiten, mean), np.matvec(whiten, slopes)
            bends = whiten @ central_slopes(covariances, step_m, -3) @ whiten.conj().mT
            from_covariance = self.freedom(1) * np.einsum("...itu,...jut->...ij", bends, bends).real
        if self.is_complex and not self.has_reference:
            turn = 1j * mean
            energy = np.maximum(np.vecdot(turn, turn).real, np.finfo(float).tiny)
            slopes = slopes - (np.vecdot(turn, slopes).real / energy)[..., None] * turn
        return 2 * (slopes.conj() @ slopes.mT).real + from_covariance

    def informative_slopes(self, signal: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Real rows (..., P, n) whose Gram matrix, doubled, is the Fisher matrix of P unknowns.

        `signal` (..., samples) is heard in white noise, and has `slopes` (..., P, samples).
        """
        return np.concatenate([slopes.real, slopes.imag], axis=-1)

    def _level(self, heard: np.ndarray, mean: np.ndarray, scatter: np.ndarray | None) -> np.ndarray:
        """The factor (batch, S) on each Gaussian's power that suits the amplitudes `heard`.

        It first matches the energy. But one strong path that fades would then set the level of all
        the others, so with scatter it is corrected: by the u that makes u · `heard` most likely.
        """
        expected, samples = power_of(mean).sum(axis=-1) + 1e-30, heard.shape[-1]
        expected = expected if scatter is None else expected + np.linalg.trace(scatter).real
        level = np.maximum(power_of(heard).sum(axis=-1) - samples, 1) / expected
        if scatter is None:
            return level
        white, mean, _ = _whitened(heard, *self.gaussian(*_louder(level, mean, scatter)))
        energy, overlap = power_of(white).sum(axis=-1), abs(np.vecdot(mean, white))
        root = np.sqrt(overlap**2 + 4 * self.freedom(samples) * energy)
        return level * np.maximum(2 * energy / (overlap + root + 1e-300), 1e-3) ** 2

    def _residual(self, heard: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The misfit of whitened pilots, and what to add to its negative for the log density."""
        return power_of(heard - mean).sum(axis=-1), np.zeros(())


@dataclass(frozen=True)
class UnreferencedReceiver(Receiver):
    """Measures the complex signal, turned by one unknown phase for the whole episode."""

    has_reference: ClassVar[bool] = False

    def surprise(
        self, pilots: np.ndarray, mean: np.ndarray, inverse: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        turn = phasor(np.angle(np.vecdot(mean, np.matvec(inverse, pilots[:, None]))))[..., None]
        return pilots[:, None] - mean * turn, turn

    def uses_phase(self, pilots_heard: int) -> bool:
        return pilots_heard > 0

    def _residual(self, heard: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Averaging over the phase leaves the residual at the best one, and a Bessel function."""
        from scipy.special import i0e

        overlap = np.vecdot(mean, heard)
        turned = mean * phasor(np.angle(overlap))[..., None]
        return power_of(heard - turned).sum(axis=-1), np.log(i0e(2 * abs(overlap)))


@dataclass(frozen=True)
class PowerReceiver(Receiver):
    """Measures the squared modulus of the signal."""

    is_complex: ClassVar[bool] = False
    has_reference: ClassVar[bool] = False

    def hear(self, signal: Array) -> Array:
        return power_of(signal)

    def check(self, pilots: np.ndarray) -> None:
        super().check(pilots)
        if pilots.imag.any() or (pilots.real < 0).any():
            raise InputError("Expected real pilots of at least 0: this scenario measures power.")

    def amplitudes(self, pilots: Array) -> Array:
        return pilots.real**0.5

    def comparable(self, signal: np.ndarray) -> np.ndarray:
        return np.sqrt(power_of(signal) + 0.75)  # the mean modulus, with the noise's share

    def freedom(self, samples: int) -> float:
        return samples / 2

    def unreferenced(self) -> Receiver:
        return self

    def gaussian(
        self, mean: np.ndarray, scatter: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The moduli are taken as Gaussian, with moments that follow from those of the powers.

        The covariance is doubled, which gives a real Gaussian the exponent of a complex one.
        """
        complex_covariance = np.eye(mean.shape[-1]) if scatter is None else with_noise(scatter)
        power = power_of(mean) + np.linalg.diagonal(complex_covariance).real
        of_powers = power_of(complex_covariance) + _through_mean(mean, complex_covariance)
        covariance = of_powers / (2 * np.sqrt(power[..., :, None] * power[..., None, :]))
        return np.sqrt(power - np.linalg.diagonal(covariance) / 2), covariance

    def surprise(
        self, pilots: np.ndarray, mean: np.ndarray, inverse: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.amplitudes(pilots)[:, None] * phasor(np.angle(mean)) - mean, np.ones((1, 1, 1))

    def _residual(self, heard: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offset turns a density of the moduli into one of the powers, for noise alone."""
        return super()._residual(heard, mean)[0], np.array(-_MODULUS_OFFSET * heard.shape[-1])

    def uses_phase(self, pilots_heard: int) -> bool:
        return False

    def informative_slopes(self, signal: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Only the slope along the signal changes the power, whose variance is 1 + 2 |signal|²."""
        along = signal.conj() / np.sqrt(power_of(signal) + 0.5)
        return (slopes * along[..., None, :]).real

    def power_whitening(
        self, pilots: np.ndarray, mean: np.ndarray, scatter: np.ndarray | None, given: int
    ) -> PowerWhitening:
        """`whitening` of the powers themselves, after the first `given` of them.

        Many similar probes see only a few numbers of the fading. The covariance in `gaussian`
        then ties their moduli together more tightly than the square root's curvature allows, and
        what is left over passes for evidence of the position. The powers' covariance is exact.
        """
        beyond, identity = pilots.real - 1, np.eye(pilots.shape[1])
        level = np.ones((len(pilots), 1))
        if not self.knows_level:
            level = self._level(self.amplitudes(pilots)[:, None], mean, scatter)
        scatter = np.zeros((len(pilots), 1, *identity.shape)) if scatter is None else scatter
        own = np.linalg.diagonal(scatter[:, 0]).real
        mean, scatter = (each[:, 0] for each in _louder(level, mean, scatter) if each is not None)
        fading = _WIDER_LINEAR * _through_mean(mean, scatter) + _WIDER_SQUARE * power_of(scatter)
        fading *= 1 + RELATIVE_FLOOR * identity
        # A power's noise grows with the signal, so that is first estimated from all the pilots.
        expected = power_of(mean) + level * own
        noise = 1 + 2 * expected
        pull = np.linalg.solve(fading + noise[..., None] * identity, (beyond - expected)[..., None])
        signal = (beyond - noise * pull[..., 0]).clip(0)
        whiten = inverse_root(2 * (fading + (1 + 2 * signal)[..., None] * identity))
        peaks = np.log(np.linalg.diagonal(whiten) / math.sqrt(math.pi))
        peaks += _POWER_OFFSET / (1 + signal)
        matrix, log_peak = whiten[:, given:], peaks[:, given:].sum(axis=1)
        return PowerWhitening(matrix, np.matvec(matrix, beyond), own, level[:, 0], log_peak)

    def fit_powers(self, mean: np.ndarray, near: PowerWhitening) -> Fit:
        """`fit_near`, from a `power_whitening`."""
        expected = near.level * (power_of(mean) + near.own_scatter) @ near.matrix.T
        if not self.knows_level:
            overlap, energy = (expected @ near.powers).clip(0), np.vecdot(expected, expected)
            expected *= ((overlap + 1) / (energy + 1))[:, None]
        misfit = power_of(near.powers - expected).sum(axis=-1)
        return Fit(near.log_peak - misfit, misfit)

    def fit_paths(
        self, powers: np.ndarray, paths: np.ndarray, noise: np.ndarray
    ) -> tuple[Fit, np.ndarray]:
        """The fit of `powers` (..., n) to `paths` (..., L, n) that have unknown complex gains.

        The powers are linear in the products g_l conj(g_m) of the gains, so those are found by
        weighted least squares. Also returns gains (..., L) that have those products.
        """
        from scipy.special import i0e

        count = paths.shape[-2]
        first, second = np.triu_indices(count, 1)
        cross = 2 * paths[..., first, :] * paths[..., second, :].conj()
        terms = np.concatenate([power_of(paths), cross.real, -cross.imag], axis=-2) / noise
        powers, prior_mean = powers / noise[..., 0, :], np.arange(count**2) < count
        signal = powers
        for _ in range(2):  # a power's variance depends on the signal, so first on a guess at it
            weighted = terms / (1 + 2 * signal)[..., None, :]
            normal = weighted @ terms.mT * (1 + RELATIVE_FLOOR * np.eye(count**2))
            normal += np.eye(count**2)
            pull = np.matvec(weighted, powers - 1) + prior_mean
            products = np.linalg.solve(normal, pull[..., None])[..., 0]
            signal = np.vecmat(products, terms).clip(0)
        misfit = ((np.sqrt(powers) - self.comparable(np.sqrt(signal))) ** 2).sum(axis=-1)
        rician = np.log(i0e(2 * np.sqrt(powers * signal))) - (powers**0.5 - signal**0.5) ** 2
        doubt = np.linalg.slogdet(normal)[1] + ((products - prior_mean) ** 2).sum(axis=-1)
        with_first = products[..., count:].reshape(*products.shape[:-1], 2, -1)[..., : count - 1]
        phases = np.insert(np.arctan2(-with_first[..., 1, :], with_first[..., 0, :]), 0, 0, axis=-1)
        gains = np.sqrt(products[..., :count].clip(0)) * phasor(phases)
        log_density = rician.sum(axis=-1) - np.log(noise[..., 0, :]).sum(axis=-1) - doubt / 2
        return Fit(log_density, misfit), gains


def receiver_for(measurement: str, random_phase: bool) -> Receiver:
    """The receiver that a scenario's two fields describe."""
    if measurement == "power":
        return PowerReceiver()
    return UnreferencedReceiver() if random_phase else Receiver()


def with_noise(scatter: np.ndarray) -> np.ndarray:
    """The covariance I + `scatter`."""
    covariance = scatter.astype(np.result_type(scatter, float), order="C")
    diagonal = np.einsum("...tt->...t", covariance)  # a view that can be written to
    diagonal[...] = (diagonal + 1) * (1 + RELATIVE_FLOOR)
    return covariance


def central_stencil(positions: np.ndarray, step_m: float) -> np.ndarray:
    """Each of `positions` (..., D), then a step ahead along each axis, then behind: (..., n, D)."""
    steps = step_m * np.eye(positions.shape[-1])
    return positions[..., None, :] + np.concatenate([steps[:1] * 0, steps, -steps])


def central_slopes(values: np.ndarray, step_m: float, axis: int) -> np.ndarray:
    """The slopes along each axis of space, from `values` whose `axis` is a `central_stencil`."""
    _, ahead, behind = np.split(values, [1, math.ceil(values.shape[axis] / 2)], axis)
    return (ahead - behind) / (2 * step_m)


def _through_mean(mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The covariance (..., T, T) of the part of the powers that is linear in the random signal."""
    return 2 * (mean.conj()[..., :, None] * covariance * mean[..., None, :]).real


def _level_penalty(level: np.ndarray) -> np.ndarray:
    """Minus the log prior of a factor on the power: Student's t in decibels, with 3 degrees."""
    return 2 * np.log1p((10 * np.log10(level) / LEVEL_DOUBT_DB) ** 2 / 3)


def _louder(
    level: np.ndarray, mean: np.ndarray, scatter: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Gaussians (batch, S, …) with `level` (batch, S) times the power."""
    louder = mean * np.sqrt(level)[..., None]
    return louder, None if scatter is None else scatter * level[..., None, None]


def _whitened(
    heard: np.ndarray, mean: np.ndarray, covariance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`heard` and `mean` as they would be in white noise, and the covariance's log determinant."""
    if covariance is None:
        return heard, mean, np.zeros(())
    factor = np.linalg.cholesky(covariance)
    diagonal = np.linalg.diagonal(factor).real
    log_determinant = 2 * np.log(diagonal).sum(axis=-1)
    if factor.shape[1] == 1:
        whiten = np.linalg.inv(factor[:, 0]).mT
        return heard @ whiten, mean @ whiten, log_determinant
    white = np.stack(np.broadcast_arrays(heard, mean), dtype=np.result_type(heard, mean, factor))
    for t in range(heard.shape[-1]):  # forward substitution, for all the positions at once
        white[..., t] -= np.einsum("bsu,ibsu->ibs", factor[..., t, :t], white[..., :t])
        white[..., t] /= diagonal[..., t]
    return white[0], white[1], log_determinant
