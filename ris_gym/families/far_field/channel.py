"""The far-field channel: Rician fading on the direct link and on both reflected hops."""

import math
from collections.abc import Sequence

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, constant
from ris_gym.families.far_field.geometry import PlanarArray
from ris_gym.families.far_field.moments import PilotMoments
from ris_gym.families.far_field.scenario import FarFieldScenario
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.fisher import gaussian_information
from ris_gym.physics.hardware import reflection

_SINGLE_PRECISION_PEAK = 1e4
"""The largest pilot, over σ, at which float32 rounding stays below a few percent of σ."""
_FEW_ROWS = 8
"""Up to here, NumPy's dot products beat its matrix product."""

Probes = tuple[Sequence[Array], Array]
"""What each surface reflects, (..., T, N), and the BS weights (..., T, M)."""


class FarFieldModel(ChannelModel):
    """Eqs. 3–5 of Zhang and Yu (arXiv:2503.19046), with direction cosines for the angles.

    The user has 1 + K *links*: `arrays[0]` is the BS, and the rest are the surfaces.
    """

    scenario: FarFieldScenario

    def __init__(self, scenario: FarFieldScenario) -> None:
        self.scenario = scenario
        bs, shape, loss = scenario.bs, scenario.surface_shape, scenario.reflected_loss
        self.arrays: list[PlanarArray] = [
            PlanarArray.of(bs, (1, bs.antennas), scenario.direct_loss),
            *(PlanarArray.of(surface, shape, loss) for surface in scenario.surfaces),
        ]
        hops = [
            array.towards(np.array(bs.position[:2]), bs.position[2]) for array in self.arrays[1:]
        ]
        self.hop_amplitude = np.concatenate([amplitude for amplitude, _ in hops])
        """ξ_k, (K,)."""
        self.surface_to_bs = np.stack([steering for _, steering in hops])
        """a(RIS k → BS), (K, N)."""
        places = [surface.position for surface in scenario.surfaces]
        self.bs_to_surface = np.stack(
            [self.arrays[0].towards(np.array(place[:2]), place[2])[1] for place in places]
        )
        """b(BS → RIS k), (K, M)."""
        self.link_gain = scenario.gain * np.array([scenario.direct_link, *self.hop_amplitude])
        """What multiplies each user-side link on its way to a pilot, (1 + K,)."""

        share, working = scenario.line_of_sight_share, 1 - scenario.failed_fraction
        self._line_of_sight = [
            math.sqrt(share) * self.link_gain[:1].astype(complex),
            *(self.surface_to_bs.conj() * (share * working * self.link_gain[1:, None])),
        ]

        hop_gain = np.repeat(self.link_gain[1:], scenario.elements)
        line_of_sight = self.bs_to_surface.T[:, :, None] * self.surface_to_bs.conj()
        self._hop_mean = line_of_sight.reshape(bs.antennas, -1) * hop_gain
        self._hop_mean *= math.sqrt(scenario.line_of_sight_share)
        self._hop_spread = hop_gain * math.sqrt(scenario.scattered_share)

        sizes = np.array([array.rows * array.columns for array in self.arrays])
        self._link_ends = np.cumsum(sizes).tolist()
        self.fading_size = self._link_ends[-1] + self._hop_mean.size
        paths = sizes * [1, *[bs.antennas] * len(places)]
        centre = self._amplitudes(scenario.area.centre)
        self.pilot_scale = math.sqrt(1 + paths @ centre**2)
        peak = (self._amplitudes(scenario.area.lattice(32, 32)) @ paths).max()
        self.precision = np.complex64 if peak < _SINGLE_PRECISION_PEAK else np.complex128

    def user_links(self, positions: Array, fading: Array) -> list[Array]:
        """h_d (..., M), then each h_k (..., N): eqs. 3a and 3b, path loss included."""
        xp = array_namespace(fading)
        direct = math.sqrt(self.scenario.line_of_sight_share)
        scattered = math.sqrt(self.scenario.scattered_share)
        links, start = [], 0
        for array, end in zip(self.arrays, self._link_ends, strict=True):
            amplitude, column_step, row_step = (
                xp.astype(part, fading.real.dtype)
                for part in array.rays(positions, self.scenario.area.z)
            )
            link = array.steering(column_step, row_step) * xp.astype(
                direct * amplitude, fading.dtype
            )
            link += fading[..., start:end] * xp.astype(scattered * amplitude, fading.dtype)
            links.append(link)
            start = end
        return links

    def paths(self, positions: Array, fading: Array) -> tuple[Array, Array]:
        direct, *reflected = self.user_links(positions, fading)
        scatter = fading[..., self._link_ends[-1] :]
        scatter = scatter.reshape(*scatter.shape[:-1], *self._hop_mean.shape)
        hops = scatter * constant(self._hop_spread, fading)
        hops += constant(self._hop_mean, fading)
        if len(reflected) > 1:
            reflected = [array_namespace(fading).concat(reflected, axis=-1)]
        return direct * float(self.link_gain[0]), hops * reflected[0][..., None, :]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bs, *ris = (array.towards(targets, self.scenario.area.z)[1] for array in self.arrays)
        return np.stack(ris, axis=-2).conj() * self.surface_to_bs, bs.conj()

    def moments(self, ris: np.ndarray, bs: np.ndarray) -> PilotMoments:
        """The mean and covariance of the pilots under probes (..., T, K, N) and (..., T, M)."""
        ris = reflection(self.scenario, ris.astype(complex, copy=False))
        surfaces = [ris[..., k, :] for k in range(self.scenario.surface_count)]
        probes = surfaces, bs.astype(complex, copy=False)
        scatter = np.concatenate(
            [s[..., None, :, :] for s in self.link_scatter(probes, probes)], -3
        )
        return PilotMoments(self.scenario, self.arrays, self.link_weights(*probes), scatter)

    def link_weights(self, surfaces: Sequence[Array], bs: Array) -> list[Array]:
        """`PilotMoments.weights`, from what each surface reflects and the BS weights."""
        direct, *hops = (constant(each, bs) for each in self._line_of_sight)
        reflected = (surfaces[k] * hop * self._bs_gain(k, bs) for k, hop in enumerate(hops))
        return [bs * direct, *reflected]

    def link_scatter(self, first: Probes, second: Probes | None = None) -> list[Array]:
        """Each link's `PilotMoments.scatter` (..., T, U) between T probes and U others.

        With no others, it is that of each probe with itself, (..., T, 1).
        """
        scenario = self.scenario
        a, q = scenario.line_of_sight_share, scenario.scattered_share
        (surfaces, bs), (others, other_bs) = first, second or first
        inner = _own_products if second is None else _gram
        bs_overlap = inner(bs, other_bs)
        direct, *hops = self.link_gain.tolist()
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

    def fisher_information(
        self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        return gaussian_information(self.scenario, self.moments(ris, bs).at, positions, 1e-4)

    def _bs_gain(self, surface: int, bs: Array) -> Array:
        """wᵀ b(BS → RIS), (..., 1)."""
        if self.scenario.antennas == 1:
            return bs
        return bs @ constant(self.bs_to_surface[surface, :, None], bs)

    def _amplitudes(self, positions: np.ndarray) -> np.ndarray:
        """The amplitude, over σ, of one path through each link, (..., 1 + K)."""
        rays = [array.rays(positions, self.scenario.area.z)[0] for array in self.arrays]
        return np.concatenate(rays, axis=-1) * self.link_gain


def _gram(first: Array, second: Array) -> Array:
    """Σ_n x_{t,n} conj(y_{u,n}), (..., T, U)."""
    if isinstance(first, np.ndarray) and first.shape[-2] <= _FEW_ROWS:
        return np.vecdot(second[..., None, :, :], first[..., :, None, :])
    return first @ second.conj().mT


def _own_products(first: Array, second: Array) -> Array:
    return (first * second.conj()).sum(-1)[..., None]
