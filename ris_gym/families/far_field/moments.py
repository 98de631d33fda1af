"""The Gaussian that far-field pilots follow, given the user's position."""

from dataclasses import dataclass

import numpy as np

from ris_gym.families.far_field.geometry import PlanarArray
from ris_gym.families.far_field.scenario import FarFieldScenario

RELATIVE_FLOOR = 1e-13
"""Added to the covariance's diagonal, in proportion, so that rounding cannot make it singular."""


@dataclass(frozen=True)
class PilotMoments:
    """The exact mean and covariance of T pilots under known probes.

    With ρ_l(p) and a_l(p) the amplitude and steering vector of the user's link l,

        mean(p) = Σ_l ρ_l(p) · weights_l a_l(p),    cov(p) = I + Σ_l ρ_l(p)² · scatter_l.

    The fading is the same in every pilot, so the covariance is far from diagonal.
    """

    scenario: FarFieldScenario
    arrays: list[PlanarArray]
    weights: list[np.ndarray]
    """For each link, (..., T, size of its array)."""
    scatter: np.ndarray
    """(..., links, T, T)."""

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean (..., T) and covariance (..., T, T) for users at `positions` (..., 2)."""
        rays = [array.towards(positions, self.scenario.area.z) for array in self.arrays]
        mean = np.zeros(1)
        for (amplitude, steering), weights in zip(rays, self.weights, strict=True):
            mean = mean + amplitude * np.matvec(weights, steering)
        power = np.concatenate([amplitude for amplitude, _ in rays], axis=-1) ** 2
        return mean, self.covariance(power[..., None, :])[..., 0, :, :]

    def covariance(self, power: np.ndarray) -> np.ndarray:
        """(..., S, T, T), given ρ_l² at S positions, (..., S, links)."""
        pilots = self.scatter.shape[-1]
        flat = power @ self.scatter.reshape(*self.scatter.shape[:-2], pilots**2)
        flat[..., :: pilots + 1] = (flat[..., :: pilots + 1] + 1) * (1 + RELATIVE_FLOOR)
        return flat.reshape(*flat.shape[:-1], pilots, pilots)
