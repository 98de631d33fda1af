"""The Gaussian that far-field pilots follow, given the user's position."""

from dataclasses import dataclass

import numpy as np

from ris_gym.channels.geometry import PlanarArray
from ris_gym.errors import UnsupportedTask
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

    def fisher_information(self, positions: np.ndarray) -> np.ndarray:
        """J_ij = 2 Re(∂_i μᴴ C⁻¹ ∂_j μ) + tr(C⁻¹ ∂_i C C⁻¹ ∂_j C), (..., 2, 2).

        An unknown common phase is eliminated by its Schur complement.
        """
        if self.scenario.measurement == "power":
            raise UnsupportedTask("The position error bound needs complex pilots, not powers.")
        mean, covariance = self.at(positions)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        step_m = 1e-4
        slopes, bends = [], []
        for shift in step_m * np.eye(2):
            ahead, behind = self.at(positions + shift), self.at(positions - shift)
            slopes.append(np.matvec(whiten, ahead[0] - behind[0]) / (2 * step_m))
            bends.append(whiten @ (ahead[1] - behind[1]) @ whiten.conj().mT / (2 * step_m))
        slope, bend = np.stack(slopes, axis=-2), np.stack(bends, axis=-3)
        if self.scenario.random_phase:
            turn = 1j * np.matvec(whiten, mean)[..., None, :]
            power = np.maximum(np.vecdot(turn, turn).real, np.finfo(float).tiny)
            slope = slope - (np.vecdot(turn, slope).real / power)[..., None] * turn
        from_mean = 2 * (slope.conj() @ slope.mT).real
        return from_mean + np.einsum("...itu,...jut->...ij", bend, bend).real
