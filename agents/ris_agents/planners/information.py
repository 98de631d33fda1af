"""The conditional Bayesian Cramér–Rao bound after one more pilot, on NumPy or torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ris_agents.planners.forecast import Forecast, Past, Probes
from ris_gym.core.arrays import Array
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.physics.measurements import Measurements

_STEP_M = 1e-5


class Information(NamedTuple):
    """What the next pilot would tell of the position, at S samples of each posterior."""

    forecast: Forecast
    """At 3 S places: the samples, then its slopes along x, then those along y."""
    past: Past
    prior: Array
    """The inverse of the posterior's covariance, (batch, 2, 2)."""

    @classmethod
    def at(
        cls, model: FarFieldModel, measurements: Measurements, positions: np.ndarray
    ) -> "Information":
        shifts = _STEP_M * np.array([[0, 0], [1, 0], [0, 1]])
        places = (positions[:, None] + shifts[:, None]).reshape(len(positions), -1, 2)
        forecast = Forecast.at(model, measurements, places)
        for part in (*forecast.steering, forecast.gain, forecast.power):
            _difference(np.split(part, 3, axis=2))
        _difference(np.split(forecast.explained, 3, axis=1))
        offsets = positions - positions.mean(axis=1, keepdims=True)
        prior = np.linalg.inv(offsets.mT @ offsets / positions.shape[1] + 1e-12 * np.eye(2))
        forecast = forecast.cast(model.precision)
        past = Past.of(measurements, model.precision)
        return cls(forecast, past, prior.astype(forecast.power.dtype))

    def fisher(self, model: FarFieldModel, slots: Sequence[Array]) -> tuple[Array, Array, Array]:
        """The entries xx, xy and yy of the next pilot's Fisher matrix, each (batch, C, S).

        J_ij = 2 Re(conj(∂_i m) ∂_j m) / v + ∂_i v ∂_j v / v², with m and v from `Forecast`. Where
        the pilot's phase means nothing, only the part of ∂m along m counts.
        """
        probes, scenario = Probes.of(model, self.past, slots), model.scenario
        mean, mean_x, mean_y = _thirds(self.forecast.mean(probes))
        scatter, scatter_x, scatter_y = _thirds(self.forecast.scatter(probes))
        weight = 1 / (1 + scatter.clip(0))
        parts = [(mean_x.real, mean_y.real), (mean_x.imag, mean_y.imag)]
        if scenario.measurement == "power" or (scenario.random_phase and not self.past.bs.shape[1]):
            along = mean.conj() * (mean.real**2 + mean.imag**2 + 1 / weight) ** -0.5
            parts = [((mean_x * along).real, (mean_y * along).real)]

        def entry(i: int, j: int) -> Array:
            bends = (scatter_x, scatter_y)
            slopes = sum(part[i] * part[j] for part in parts)
            return (2 * slopes + bends[i] * bends[j] * weight) * weight

        return entry(0, 0), entry(0, 1), entry(1, 1)

    def bound(self, model: FarFieldModel, slots: Sequence[Array]) -> Array:
        """tr (prior + the mean of the Fisher matrices)⁻¹, (batch, C), in square metres."""
        places = ((0, 0), (0, 1), (1, 1))
        xx, xy, yy = (
            entry.mean(-1) + self.prior[:, i, j, None]
            for entry, (i, j) in zip(self.fisher(model, slots), places, strict=True)
        )
        return (xx + yy) / (xx * yy * (1 + 1e-6) - xy * xy)

    def pattern(self, model: FarFieldModel, slots: Sequence[Array]) -> Array:
        """How the next pilot's mean varies over the samples, (batch, C, S)."""
        mean = _thirds(self.forecast.mean(Probes.of(model, self.past, slots)))[0]
        return mean - mean.mean(-1)[..., None]

    def darkness(self, model: FarFieldModel, slots: Sequence[Array]) -> Array:
        """The mean inverse power that the surfaces reflect, (batch, C): large if any is unlit."""
        probes, samples = Probes.of(model, self.past, slots), self.forecast.power.shape[-1] // 3
        total = 0
        for weights, steering in zip(probes.weights[1:], self.forecast.steering[1:], strict=True):
            field = weights @ (steering[..., :samples] / abs(steering[:, :1, :samples]))
            power = abs(field) ** 2 + (abs(weights) ** 2).sum(-1)[..., None] / 2
            total = total + (1 / (power + 1e-30)).mean(-1)
        return total


def _difference(parts: list[np.ndarray]) -> None:
    for ahead in parts[1:]:
        ahead -= parts[0]
        ahead /= _STEP_M


def _thirds(values: Array) -> Array:
    return values.reshape(*values.shape[:2], 3, -1).swapaxes(0, 2).swapaxes(1, 2)
