"""The forecast of a geometric site's next pilot: each surface's beam times its tones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ris_gym.core.arrays import Array, joined, power_of
from ris_gym.families.geometric.paths import tones_of
from ris_gym.physics.hardware import reflection
from ris_gym.physics.law import forward_stencil, take_slopes
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import with_noise

if TYPE_CHECKING:
    from ris_gym.families.geometric.law import GeometricLaw

_COMPONENTS_A_PATH, _SPANNING_SAMPLES = 3, 16
"""The tones are reduced to a few components: those in which some of the positions differ most."""


class PathForecast(NamedTuple):
    """Each surface's path has the gain and the delay that fit the pilots so far.

    The direct path is not forecast. It adds the same to every pilot, and that cannot be told from
    the part of the surfaces' signal that is the same too. So that part is taken off the mean.
    """

    law: Any
    elements: list[Array]
    """For each surface, the coefficients of the BS and then its elements, (batch, size, S)."""
    tones: list[Array]
    """For each surface, (batch, 1, R, S)."""
    doubt: Array
    """A square root of the covariance that is left of the direct path, (batch, M, M)."""
    samples: int
    """S without the slopes."""

    @classmethod
    def of(
        cls, law: "GeometricLaw", heard: Measurements, positions: np.ndarray, slopes: bool
    ) -> "PathForecast":
        scenario, surfaces, (count, samples, dimensions) = (
            law.scenario,
            law.model.surfaces,
            positions.shape,
        )
        places = forward_stencil(positions) if slopes else positions
        likelihood, direct = law.likelihood(heard), int(scenario.direct_link)
        fitted = likelihood.paths(places, np.arange(count), with_gains=True, exact=slopes)
        tones = tones_of(scenario, fitted.delays[..., direct:])
        spanning = tones[:, : samples : max(1, samples // _SPANNING_SAMPLES)]
        basis = np.linalg.svd(spanning.reshape(count, -1, scenario.tones), full_matrices=False)[2]
        tones = (
            tones.swapaxes(1, 2)
            @ basis[:, None, : _COMPONENTS_A_PATH * len(surfaces) + 1].conj().mT
        )
        tones = np.ascontiguousarray(tones.transpose(1, 0, 3, 2)[:, :, None])

        bs, power = heard.bs.astype(complex), law.constant_power()
        covariance = power * np.linalg.inv(with_noise(power * bs.conj().mT @ bs))
        doubt = np.linalg.cholesky(covariance + 1e-12 * np.eye(scenario.antennas))
        points, elements = scenario.area.in_space(places), []
        precision = np.complex128 if slopes else law.model.precision
        for index, path in enumerate(surfaces, direct):
            strength = path.reach(points)[0] * law.steady_shares[index] * law.gain_power**0.5
            lit = path.phasors(points, precision)
            lit *= (strength * fitted.gains[..., index]).astype(precision)[..., None]
            alike = -covariance @ bs.conj().mT @ likelihood.evidence.weights[index]
            elements.append(joined([lit @ alike.mT.astype(precision), lit]).mT)
        for part in [*elements, *tones] if slopes else ():
            take_slopes(part, dimensions, axis=-1)
        return cls(law, elements, list(tones), doubt, samples)

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        scenario = self.law.scenario
        mean: Array = 0
        surfaces, bs = scenario.probe_layout.arrays(slots)
        weights = self.law.model.path_weights([reflection(scenario, each) for each in surfaces], bs)
        for own, elements, tones in zip(
            weights[-len(surfaces) :], self.elements, self.tones, strict=True
        ):
            mean = mean + self._product((joined([bs, own]) @ elements)[:, :, None], tones)
        scatter = power_of(bs @ self.doubt).sum(-1)[..., None]
        return mean, scatter + 0 * mean.real[:, :, :1, 0]

    def _product(self, beams: Array, tones: Array) -> Array:
        """The product of two arrays of values and slopes, whose slopes follow the product rule."""
        if beams.shape[-1] == self.samples:
            return beams * tones
        beams, tones = (each.reshape(*each.shape[:3], -1, self.samples) for each in (beams, tones))
        slopes = beams[..., 1:, :] * tones[..., :1, :] + beams[..., :1, :] * tones[..., 1:, :]
        return joined([beams[..., 0, :] * tones[..., 0, :], slopes.reshape(*slopes.shape[:3], -1)])
