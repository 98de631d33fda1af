"""The Fisher information of the position in pilots that are jointly Gaussian."""

from collections.abc import Callable

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.scenario import Scenario

Moments = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From positions (..., 2) to the pilots' mean (..., T) and covariance (..., T, T)."""


def gaussian_information(
    scenario: Scenario, moments: Moments, positions: np.ndarray, step_m: float
) -> np.ndarray:
    """J_ij = 2 Re(∂_i μᴴ C⁻¹ ∂_j μ) + tr(C⁻¹ ∂_i C C⁻¹ ∂_j C), (..., 2, 2).

    Slopes are central differences over ±`step_m`. An unknown common phase is eliminated by its
    Schur complement.
    """
    if scenario.measurement == "power":
        raise UnsupportedTask("The position error bound needs complex pilots, not powers.")
    mean, covariance = moments(positions)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    slopes, bends = [], []
    for shift in step_m * np.eye(2):
        ahead, behind = moments(positions + shift), moments(positions - shift)
        slopes.append(np.matvec(whiten, ahead[0] - behind[0]) / (2 * step_m))
        bends.append(whiten @ (ahead[1] - behind[1]) @ whiten.conj().mT / (2 * step_m))
    slope, bend = np.stack(slopes, axis=-2), np.stack(bends, axis=-3)
    if scenario.random_phase:
        turn = 1j * np.matvec(whiten, mean)[..., None, :]
        power = np.maximum(np.vecdot(turn, turn).real, np.finfo(float).tiny)
        slope = slope - (np.vecdot(turn, slope).real / power)[..., None] * turn
    from_mean = 2 * (slope.conj() @ slope.mT).real
    return from_mean + np.einsum("...itu,...jut->...ij", bend, bend).real


def error_bound(fisher: np.ndarray) -> np.ndarray:
    """sqrt(tr J⁻¹) of Fisher matrices (n, 2, 2), and infinity for singular ones."""
    trace, determinant = np.linalg.trace(fisher), np.linalg.det(fisher)
    regular = determinant > 1e-13 * trace**2
    return np.sqrt(np.divide(trace, determinant, out=np.full_like(trace, np.inf), where=regular))
