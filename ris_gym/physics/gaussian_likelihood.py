"""The likelihood of a `GaussianLaw`'s pilots, with short cuts for long episodes."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ris_gym.physics.law import Likelihood
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, PowerReceiver, PowerWhitening, Whitening
from ris_gym.physics.rounding import rounding_noise

if TYPE_CHECKING:
    from ris_gym.physics.gaussian_law import GaussianLaw

_FEW_MODULI = 3
"""Of many powers, this many are still taken as Gaussian moduli. That holds while they are few."""


def gaussian_likelihood(law: "GaussianLaw", heard: Measurements) -> Likelihood:
    """The form that suits these pilots. If powers were rounded, that counts as more noise."""
    if (noise := rounding_noise(heard)).any():
        return _NoisierLikelihood(_in_unit_noise(law, _rescaled(heard, noise)), noise)
    return _in_unit_noise(law, heard)


def _in_unit_noise(law: "GaussianLaw", heard: Measurements) -> Likelihood:
    if heard.pilots.shape[1] <= law.most_exact_pilots:
        return _ExactLikelihood(law, heard)
    return _LocalLikelihood(law, heard, np.tile(law.scenario.area.centre, (len(heard), 1)))


class _ExactLikelihood(Likelihood):
    """For short episodes: every position has a covariance of its own."""

    def __init__(self, law: "GaussianLaw", heard: Measurements) -> None:
        self._law, self._pilots = law, heard.pilots
        self._probes = law.prepare(heard.ris, heard.bs)
        self.entries = self._probes[0].shape[-1] + 2 * heard.pilots.shape[1] ** 2

    def fit(self, positions: np.ndarray, episodes: np.ndarray) -> Fit:
        moments = self._law.moments([part[episodes] for part in self._probes], positions)
        return self._law.receiver.fit(self._pilots[episodes], *moments)


class _LocalLikelihood(Likelihood):
    """For long episodes: every position takes the covariance of its episode's `centre`."""

    is_local = True

    def __init__(self, law: "GaussianLaw", heard: Measurements, centres: np.ndarray) -> None:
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

    def __init__(self, law: "GaussianLaw", heard: Measurements, centres: np.ndarray) -> None:
        steps = np.arange(heard.pilots.shape[1])
        few = np.linspace(0, steps[-1], _FEW_MODULI).astype(int)
        super().__init__(law, heard.of_pilots(np.append(few, np.delete(steps, few))), centres)
        self._of_few = _ExactLikelihood(law, heard.of_pilots(few))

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
