"""The Gaussian that far-field pilots follow, given the user's position."""

from dataclasses import dataclass

import numpy as np

from ris_gym.channels.geometry import PlanarArray
from ris_gym.scenarios import FarFieldScenario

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
        identity = np.eye(self.scatter.shape[-1])
        mean, covariance = np.zeros(1), identity
        for link, (array, weights) in enumerate(zip(self.arrays, self.weights, strict=True)):
            amplitude, steering = array.towards(positions, self.scenario.area.z)
            mean = mean + amplitude * np.matvec(weights, steering)
            covariance = covariance + amplitude[..., None] ** 2 * self.scatter[..., link, :, :]
        return mean, covariance * (1 + RELATIVE_FLOOR * identity)
