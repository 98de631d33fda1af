"""The law of the next pilot, given a position and the pilots so far, for any next probe.

The fading is the same in every pilot, so the past pilots tell of the next one even when the
position is known. With k the covariance between the next pilot and the past ones y,

    mean = μ_next + kᵀ C⁻¹ (y − μ),    variance = v_next − kᵀ C⁻¹ conj(k).

All that depends on the position is in `Forecast`, and all that depends on the probe in `Probes`,
so many probes meet many positions in one matrix product. Both run on NumPy or torch.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, phasor
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements


class Past(NamedTuple):
    """The probes so far, as the hardware set them."""

    surfaces: Array
    """(K, batch, t, N)."""
    bs: Array
    """(batch, t, M)."""

    @classmethod
    def of(cls, measurements: Measurements, precision: type) -> "Past":
        ris = reflection(measurements.scenario, measurements.ris).transpose(2, 0, 1, 3)
        return cls(ris.astype(precision), measurements.bs.astype(precision))


class Probes(NamedTuple):
    """C candidates for the next probe. The batch axis, and C too, may be 1 in any part."""

    weights: list[Array]
    """For each link, (batch, C, size of its array)."""
    shared: Array
    """Each link's scatter between the candidate and each past probe, (batch, C, links · t)."""
    own: Array
    """Each link's scatter of the candidate with itself, real (batch, C, links)."""

    @classmethod
    def of(cls, model: FarFieldModel, past: Past, slots: Sequence[Array]) -> "Probes":
        """`slots` has the coefficients (batch, C, size) of each part of an action, in its order."""
        xp, scenario = array_namespace(past.bs), model.scenario
        surfaces = [reflection(scenario, each) for each in slots[-scenario.surface_count :]]
        bs = slots[0] if scenario.antennas > 1 else xp.ones((1, 1, 1), dtype=past.bs.dtype)
        shared = model.link_scatter((surfaces, bs), past)
        own = [part.real for part in model.link_scatter((surfaces, bs))]
        return cls(
            model.link_weights(surfaces, bs),
            xp.concat(xp.broadcast_arrays(*shared), axis=-1),
            xp.concat(xp.broadcast_arrays(*own), axis=-1),
        )


class Forecast(NamedTuple):
    """For S positions of each episode. It is linear in its parts, so their slopes give its own."""

    steering: list[Array]
    """For each link, ρ_l a_l, (batch, size of its array, S)."""
    gain: Array
    """ρ_l² C⁻¹ (y − μ), (batch, links · t, S)."""
    power: Array
    """ρ_l², (batch, links, S)."""
    explained: Array
    """ρ_l² ρ_m² C⁻¹, (batch, S, links · t, links · t)."""

    @classmethod
    def at(
        cls, model: FarFieldModel, measurements: Measurements, positions: np.ndarray
    ) -> "Forecast":
        """In float64, for `positions` (batch, S, 2).

        Whatever phase the receiver does not know is set to the one that fits each position best.
        """
        scenario, (count, samples, _) = model.scenario, positions.shape
        moments = model.moments(measurements.ris, measurements.bs)
        rays = [array.towards(positions, scenario.area.z) for array in model.arrays]
        steering = [(amplitude * vector).mT for amplitude, vector in rays]
        power = np.concatenate([amplitude for amplitude, _ in rays], axis=-1) ** 2
        mean = np.sum([*map(np.matmul, moments.weights, steering)], axis=0).mT
        inverse = np.linalg.inv(moments.covariance(power))
        pilots = measurements.pilots[:, None]
        if scenario.measurement == "power":
            pilots = np.sqrt(pilots) * phasor(np.angle(mean))
        elif scenario.random_phase:
            turn = phasor(np.angle(np.vecdot(mean, np.matvec(inverse, pilots))))[..., None]
            steering, mean = [each * turn.mT for each in steering], mean * turn
        gain = power[..., None] * np.matvec(inverse, pilots - mean)[..., None, :]
        pairs = power[..., :, None, None, None] * power[..., None, None, :, None]
        size = gain[0, 0].size
        explained = (pairs * inverse[..., None, :, None, :]).reshape(count, samples, size, size)
        return cls(steering, gain.reshape(count, samples, size).mT, power.mT, explained)

    def mean(self, probes: Probes) -> Array:
        """The next pilot's mean, (batch, C, S)."""
        total = probes.shared @ self.gain
        for weights, steering in zip(probes.weights, self.steering, strict=True):
            total = total + (weights * steering if weights.shape[-1] == 1 else weights @ steering)
        return total

    def scatter(self, probes: Probes) -> Array:
        """Its variance less that of the noise, (batch, C, S)."""
        shared, (count, samples, size, _) = probes.shared, self.explained.shape
        pairs = (shared[..., :, None] * shared[..., None, :].conj()).reshape(*shared.shape[:2], -1)
        known = pairs @ self.explained.reshape(count, samples, size * size).mT
        return probes.own @ self.power - known.real

    def pooled(self) -> "Forecast":
        """With one `scatter` in place of S: their average."""
        power, explained = self.power.mean(2, keepdims=True), self.explained.mean(1, keepdims=True)
        return self._replace(power=power, explained=explained)

    def cast(self, precision: type) -> "Forecast":
        """In the complex type `precision`, and contiguous."""
        narrow: Any = partial(np.ascontiguousarray, dtype=precision)
        power = narrow(self.power, dtype=np.finfo(precision).dtype)
        steering = list(map(narrow, self.steering))
        return Forecast(steering, narrow(self.gain), power, narrow(self.explained))
