"""The Gaussian that far-field pilots follow, given the user's position.

The user has 1 + K links: to the BS, and to each surface. With ρ_l(p) and a_l(p) the amplitude and
the steering vector of link l,

    mean(p) = Σ_l ρ_l(p) · weights_l a_l(p),    scatter(p) = Σ_l ρ_l(p)² · scatter_l.

`weights_l` and `scatter_l` depend on the probes alone, so many positions share them.
"""

import math
from collections.abc import Sequence
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.arrays import Array, constant, inverse_root, joined, power_of
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.hardware import reflection
from ris_gym.physics.law import FORECAST_PILOTS, Forecast, forward_stencil, narrowed, take_slopes
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Receiver, with_noise

_FEW_ROWS = 8
"""Up to here, NumPy's dot products beat its matrix product."""
_SHARED_FROM_PILOTS = 8
"""From here on a forecast has one covariance for all positions, which by then lie close."""
_MOST_MODULI = 12
"""Beyond this many powers, similar beams over one fading make Gaussian moduli too sure."""

Arrays = tuple[Sequence[Array], Array]
"""What each surface reflects, (..., T, N), and the BS weights (..., T, M)."""


class FarFieldLaw(GaussianLaw):
    """The exact mean and covariance. The pilots themselves are only nearly Gaussian."""

    model: FarFieldModel

    def __init__(self, model: FarFieldModel, receiver: Receiver) -> None:
        super().__init__(model, receiver)
        share, working = self.scenario.line_of_sight_share, 1 - self.scenario.failed_fraction
        self._line_of_sight = [
            math.sqrt(share) * model.link_gain[:1].astype(complex),
            *(model.surface_to_bs.conj() * (share * working * model.link_gain[1:, None])),
        ]
        if not receiver.is_complex and share * working < 1:
            self.most_exact_pilots = _MOST_MODULI

    def weights(self, surfaces: Sequence[Array], bs: Array) -> Array:
        return joined(self.link_weights(surfaces, bs))

    def response(self, positions: np.ndarray) -> tuple[np.ndarray, None]:
        """The means. `moments` and `forecast` add the scatter link by link."""
        return np.concatenate(self._links(positions)[0], axis=-1), None

    def scatter(self, surfaces: Sequence[Array], bs: Array, positions: np.ndarray) -> Array:
        powers = constant(self.link_powers(positions).T[..., None, None], bs)
        return sum(map(mul, powers, self.link_scatter((surfaces, bs), (surfaces, bs))))

    def prepare(self, ris: np.ndarray, bs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights (..., T, X), and each link's scatter (..., links, T, T)."""
        ris = reflection(self.scenario, ris.astype(complex, copy=False))
        surfaces = [ris[..., k, :] for k in range(self.scenario.surface_count)]
        probes = surfaces, bs.astype(complex, copy=False)
        scatter = [each[..., None, :, :] for each in self.link_scatter(probes, probes)]
        return np.concatenate(self.link_weights(*probes), axis=-1), np.concatenate(scatter, -3)

    def moments(
        self, probes: Sequence[np.ndarray], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return _moments(probes, *self._links(positions))

    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        """With k the covariance of the next pilot with the past ones y, and C that of y,

            mean = μ_next + kᵀ C⁻¹ (y − μ),    variance = v_next − kᵀ C⁻¹ conj(k).

        Without `slopes`, the variance is averaged over the positions, which saves most of the work.
        """
        steering, power = self._links(forward_stencil(positions) if slopes else positions)
        if heard.pilots.shape[1] >= _SHARED_FROM_PILOTS:
            latest, typical = heard.latest(FORECAST_PILOTS), power.mean(axis=1, keepdims=True)
            return self._shared_forecast(latest, steering, typical, slopes)
        mean, scatter = _moments(self.prepare(heard.ris, heard.bs), steering, power)
        inverse = np.linalg.inv(with_noise(scatter))
        surprise, turn = self.receiver.surprise(heard.pilots, mean, inverse)
        gain = power[..., None] * np.matvec(inverse, surprise)[..., None, :]
        count, samples, size = *power.shape[:2], gain[0, 0].size
        pairs = power[..., :, None, None, None] * power[..., None, None, :, None]
        explained = (pairs * inverse[..., None, :, None, :]).reshape(count, samples, size * size)
        parts = [*_turned(steering, turn), gain.reshape(count, samples, size).mT]
        parts += [power.mT, explained.mT]
        if slopes:
            for part in parts:
                take_slopes(part, 2, axis=-1)
        else:
            parts[-2:] = [part.mean(axis=-1, keepdims=True) for part in parts[-2:]]
        forecast = _LinkForecast(self, *self._past(heard), parts[:-3], *parts[-3:])
        return narrowed(forecast, self.model, "K")

    def _shared_forecast(
        self, heard: Measurements, steering: list[np.ndarray], power: np.ndarray, slopes: bool
    ) -> Forecast:
        """`forecast` with the covariance that the links' `power` (batch, 1, links) gives."""
        mean, scatter = _moments(self.prepare(heard.ris, heard.bs), steering, power)
        whiten = inverse_root(with_noise(scatter[:, 0]))
        inverse = whiten.conj().mT @ whiten
        surprise, turn = self.receiver.surprise(heard.pilots, mean, inverse[:, None])
        parts = [*_turned(steering, turn), whiten @ surprise.mT]
        for part in parts if slopes else ():
            take_slopes(part, 2, axis=-1)
        links = list(np.moveaxis(power[..., None], -2, 0))
        shared = _SharedForecast(
            self, *self._past(heard), parts[:-1], parts[-1], links, whiten.conj().mT
        )
        return narrowed(shared, self.model, "K")

    def _past(self, heard: Measurements) -> tuple[np.ndarray, np.ndarray]:
        """What the surfaces reflected so far, (K, batch, t, N), and the BS weights."""
        surfaces = reflection(self.scenario, heard.ris).transpose(2, 0, 1, 3)
        return surfaces.astype(complex), heard.bs.astype(complex)

    def link_weights(self, surfaces: Sequence[Array], bs: Array) -> list[Array]:
        """Each link's weights, (..., T, size of its array)."""
        direct, *hops = (constant(each, bs) for each in self._line_of_sight)
        reflected = (surfaces[k] * hop * self._bs_gain(k, bs) for k, hop in enumerate(hops))
        return [bs * direct, *reflected]

    def link_scatter(self, first: Arrays, second: Arrays | None = None) -> list[Array]:
        """Each link's scatter (..., T, U) between T probes and U others.

        With no others, it is that of each probe with itself, (..., T, 1).
        """
        scenario = self.scenario
        a, q = scenario.line_of_sight_share, scenario.scattered_share
        (surfaces, bs), (others, other_bs) = first, second or first
        inner = _own_products if second is None else _gram
        bs_overlap = inner(bs, other_bs)
        direct, *hops = self.model.link_gain.tolist()
        scatter = [bs_overlap * (q * direct**2)]
        for k, gain in enumerate(hops):
            power = (1 - scenario.failed_fraction) * gain**2
            aimed, stray = a * (q + a * scenario.failed_fraction) * power, q * power
            if scenario.antennas == 1:
                spread = (aimed + stray) * bs_overlap
            else:
                gains = inner(self._bs_gain(k, bs), self._bs_gain(k, other_bs))
                spread = aimed * gains + stray * bs_overlap
            scatter.append(inner(surfaces[k], others[k]) * spread)
        return scatter

    def link_powers(self, positions: np.ndarray) -> np.ndarray:
        """ρ_l² (..., links) at `positions` (..., 2)."""
        rays = [array.rays(positions, self.scenario.area.height_m) for array in self.model.arrays]
        return np.concatenate([amplitude for amplitude, *_ in rays], axis=-1) ** 2

    def _bs_gain(self, surface: int, bs: Array) -> Array:
        """wᵀ b(BS → RIS), (..., 1)."""
        if self.scenario.antennas == 1:
            return bs
        return bs @ constant(self.model.bs_to_surface[surface, :, None], bs)

    def _links(self, positions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each link's ρ_l a_l (..., size of its array), and ρ_l² (..., links)."""
        height = self.scenario.area.height_m
        rays = [array.towards(positions, height, scaled=True) for array in self.model.arrays]
        power = np.concatenate([amplitude for amplitude, _ in rays], axis=-1) ** 2
        return [steering for _, steering in rays], power


class _LinkForecast(NamedTuple):
    """All that depends on the position, so that many probes meet it in a few matrix products."""

    law: Any
    past_surfaces: Array
    """What the surfaces reflected so far, (K, batch, t, N)."""
    past_bs: Array
    steering: list[Array]
    """For each link, ρ_l a_l, (batch, size of its array, S)."""
    gain: Array
    """ρ_l² C⁻¹ (y − μ), (batch, links · t, S)."""
    power: Array
    """ρ_l², (batch, links, S)."""
    explained: Array
    """ρ_l² ρ_m² C⁻¹, (batch, (links · t)², S)."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        shared, own, mean = _next_pilot(self, slots)
        shared, own = joined(shared), joined(own)
        pairs = (shared[..., :, None] * shared[..., None, :].conj()).reshape(*shared.shape[:2], -1)
        mean = _plus(shared @ self.gain, mean)
        return mean[:, :, None], own @ self.power - (pairs @ self.explained).real


class _SharedForecast(NamedTuple):
    """Like `_LinkForecast`, with one covariance C = (Wᴴ W)⁻¹ for all the positions."""

    law: Any
    past_surfaces: Array
    past_bs: Array
    steering: list[Array]
    surprise: Array
    """W (y − μ), (batch, t, S)."""
    powers: list[Array]
    """For each link, the mean of ρ_l², (batch, 1, 1)."""
    whiten: Array
    """Wᴴ, (batch, t, t)."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        shared, own, mean = _next_pilot(self, slots)
        white = sum(map(mul, shared, self.powers)) @ self.whiten
        variance = sum(map(mul, own, self.powers)) - power_of(white).sum(-1)[..., None]
        return (mean + white @ self.surprise)[:, :, None], variance


def _next_pilot(
    forecast: _LinkForecast | _SharedForecast, slots: Sequence[Array]
) -> tuple[list[Array], list[Array], Array]:
    """Each link's scatter with the past pilots and with itself, and the mean before any pilot."""
    law, scenario, mean = forecast.law, forecast.law.scenario, None
    surfaces, bs = scenario.probe_layout.arrays(slots)
    probes = [reflection(scenario, each) for each in surfaces], bs
    for weights, steering in zip(law.link_weights(*probes), forecast.steering, strict=True):
        part = weights * steering if weights.shape[-1] == 1 else weights @ steering
        mean = part if mean is None else _plus(part, mean)
    shared = law.link_scatter(probes, (forecast.past_surfaces, forecast.past_bs))
    return shared, [part.real for part in law.link_scatter(probes)], mean


def _turned(steering: list[np.ndarray], turn: np.ndarray) -> list[np.ndarray]:
    """Each link's part (batch, size, S) of a forecast. A real `turn` is 1."""
    return [(each * turn if np.iscomplexobj(turn) else each).mT for each in steering]


def _plus(fresh: Array, other: Array) -> Array:
    """The sum, in the memory of `fresh` where that fits. Large new arrays are slow to get."""
    if isinstance(fresh, np.ndarray) and (fresh.shape, fresh.dtype) == (other.shape, other.dtype):
        return np.add(fresh, other, out=fresh)
    return fresh + other


def _moments(
    probes: Sequence[np.ndarray], steering: list[np.ndarray], power: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (weights, scatter), pilots = probes, probes[0].shape[-2]
    flat = np.ascontiguousarray(scatter).reshape(*scatter.shape[:-2], pilots**2)
    flat = (power @ flat.view(float)).view(complex)  # a real product is half the work
    ends = np.cumsum([each.shape[-1] for each in steering])
    mean = sum(map(np.matmul, steering, np.split(weights.mT, ends[:-1], axis=-2)))
    return np.asarray(mean), flat.reshape(*flat.shape[:-1], pilots, pilots)


def _gram(first: Array, second: Array) -> Array:
    """Σ_n x_{t,n} conj(y_{u,n}), (..., T, U)."""
    if isinstance(first, np.ndarray) and first.shape[-2] <= _FEW_ROWS:
        return np.vecdot(second[..., None, :, :], first[..., :, None, :])
    return first @ second.conj().mT


def _own_products(first: Array, second: Array) -> Array:
    return (first * second.conj()).sum(-1)[..., None]
