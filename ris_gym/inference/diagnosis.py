"""How far an estimate may be off, and whether the scenario explains its pilots at all."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from ris_gym.families.registry import room_model
from ris_gym.physics.fisher import error_bound, gaussian_information
from ris_gym.physics.measurements import Measurements

FALSE_ALARMS = 1e-4
"""How often pilots that are exactly Gaussian, as the model has them, would be called suspect."""
_SLACK = 1.25
"""Real fading has somewhat heavier tails than that."""
_SURVEY_SLACK = 3.0
"""Differences between fingerprints have much heavier ones."""


class Diagnosis(NamedTuple):
    """Each field is (batch,)."""

    uncertainty_m: np.ndarray
    """The expected RMS error, if the scenario is right."""
    misfit: np.ndarray
    """The squared residual over what the scenario leads one to expect: near or below 1 if right."""
    suspect: np.ndarray
    """Whether the misfit is too large to be chance."""


def diagnose(measurements: Measurements, estimates: np.ndarray) -> Diagnosis:
    """Judge `estimates` (batch, 2), whichever estimator made them."""
    assess, slack = _FAMILIES[measurements.scenario.family]
    uncertainty_m, misfit = assess(measurements, estimates)
    freedom = _complex_numbers(measurements)
    limit = slack * gammainccinv(freedom, FALSE_ALARMS) / freedom
    return Diagnosis(uncertainty_m, misfit, ~(misfit <= limit))


def _complex_numbers(measurements: Measurements) -> float:
    """A power counts as half a complex pilot."""
    return measurements.pilots.shape[1] / (2 if measurements.scenario.measurement == "power" else 1)


def _far_field(measurements: Measurements, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's RMS distance from the estimate, and its mean residual."""
    from ris_gym.inference.posterior import posterior

    belief = posterior(measurements)
    squared = np.linalg.trace(belief.covariance) + np.sum((belief.mean - estimates) ** 2, axis=1)
    return np.sqrt(squared), belief.misfit / _complex_numbers(measurements)


def _room(measurements: Measurements, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position error bound at the estimate, widened by the residual there."""
    scenario, heard = measurements.scenario, measurements.pilots
    moments = complex_moments = room_model(scenario, "").moments(measurements.ris, measurements.bs)
    if scenario.measurement == "power":
        scenario, heard = (
            scenario.model_copy(update={"measurement": "complex"}),
            np.sqrt(heard.real),
        )

        def moments(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mean, covariance = complex_moments(positions)
            turns = np.exp(-1j * np.angle(mean))
            return np.abs(mean), (turns[..., None] * covariance * turns.conj()[..., None, :]).real

    mean, covariance = moments(estimates)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    expected, heard = np.matvec(whiten, mean), np.matvec(whiten, heard)
    residual = heard - expected * np.exp(1j * np.angle(np.vecdot(expected, heard)))[:, None]
    misfit = np.vecdot(residual, residual).real / _complex_numbers(measurements)
    bound = error_bound(gaussian_information(scenario, moments, estimates, 1e-6))
    return np.minimum(bound * np.sqrt(np.maximum(misfit, 1)), scenario.area.guess_rmse_m), misfit


def _recorded(measurements: Measurements, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matching fingerprints' spread about the estimate, and the nearest one's distance."""
    from ris_gym.inference.knn import survey_of

    match = survey_of(measurements.scenario).match(measurements)
    return np.hypot(match.spread_m, np.hypot(*(match.positions - estimates).T)), match.misfit


_FAMILIES: dict[str, tuple[Callable[..., tuple[np.ndarray, np.ndarray]], float]] = {
    "far-field": (_far_field, _SLACK),
    "room": (_room, _SLACK),
    "recorded": (_recorded, _SURVEY_SLACK),
}
