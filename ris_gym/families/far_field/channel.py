"""The far-field channel: Rician fading on the direct link and on both reflected hops."""

import math

import numpy as np

from ris_gym.families.far_field.geometry import PlanarArray
from ris_gym.families.far_field.scenario import FarFieldScenario
from ris_gym.physics.channel import SINGLE_PRECISION_PEAK, FadingModel


class FarFieldModel(FadingModel):
    """Eqs. 3–5 of Zhang and Yu (arXiv:2503.19046), with direction cosines for the angles.

    The user has 1 + K *links*: `arrays[0]` is the BS, and the rest are the surfaces.
    """

    scenario: FarFieldScenario

    def __init__(self, scenario: FarFieldScenario) -> None:
        super().__init__(scenario)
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
        self.precision = np.complex64 if peak < SINGLE_PRECISION_PEAK else np.complex128

    def user_links(self, positions: np.ndarray, fading: np.ndarray) -> list[np.ndarray]:
        """h_d (..., M), then each h_k (..., N): eqs. 3a and 3b, path loss included."""
        direct = math.sqrt(self.scenario.line_of_sight_share)
        scattered = math.sqrt(self.scenario.scattered_share)
        links, start = [], 0
        for array, end in zip(self.arrays, self._link_ends, strict=True):
            amplitude, column_step, row_step = (
                part.astype(fading.real.dtype)
                for part in array.rays(positions, self.scenario.area.height_m)
            )
            link = array.steering(column_step, row_step) * (direct * amplitude).astype(fading.dtype)
            link += fading[..., start:end] * (scattered * amplitude).astype(fading.dtype)
            links.append(link)
            start = end
        return links

    def paths(self, positions: np.ndarray, fading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        direct, *reflected = self.user_links(positions, fading)
        scatter = fading[..., self._link_ends[-1] :]
        scatter = scatter.reshape(*scatter.shape[:-1], *self._hop_mean.shape)
        hops = scatter * self._hop_spread.astype(fading.dtype)
        hops += self._hop_mean.astype(fading.dtype)
        if len(reflected) > 1:
            reflected = [np.concatenate(reflected, axis=-1)]
        return direct * float(self.link_gain[0]), hops * reflected[0][..., None, :]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bs, *ris = (array.towards(targets, self.scenario.area.height_m)[1] for array in self.arrays)
        return np.stack(ris, axis=-2).conj() * self.surface_to_bs, bs.conj()

    def _amplitudes(self, positions: np.ndarray) -> np.ndarray:
        """The amplitude, over σ, of one path through each link, (..., 1 + K)."""
        rays = [array.rays(positions, self.scenario.area.height_m)[0] for array in self.arrays]
        return np.concatenate(rays, axis=-1) * self.link_gain
