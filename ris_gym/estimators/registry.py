"""The estimators by name, and the one place where any estimator is called."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from ris_gym.errors import InputError, one_of, whole_number
from ris_gym.measurements import Measurements, numeric
from ris_gym.randomness import EpisodeRandom, derive_key
from ris_gym.scenarios import Scenario

Estimator = Callable[[Measurements, EpisodeRandom], np.ndarray]


class Entry(NamedTuple):
    """A built-in estimator, imported when it is first asked for."""

    prepare: str
    """`module:function`. Given a scenario, it does the one-off set-up and returns the estimator,
    or raises `UnsupportedTask`."""
    summary: str


ESTIMATORS = {
    "posterior": Entry(
        "ris_gym.estimators.posterior:prepare",
        "the posterior mean, on a grid that refines itself (far field)",
    ),
}


def load_estimator(estimator: str | Estimator, scenario: Scenario) -> Estimator:
    """A callable as it is, or a name made ready for the scenario. `"default"` is the scenario's."""
    if callable(estimator):
        return estimator
    name = scenario.default_estimator if estimator == "default" else estimator
    return resolve_name(ESTIMATORS[one_of("estimator", name, ESTIMATORS)].prepare)(scenario)


def locate(estimator: Estimator, measurements: Measurements, rng: EpisodeRandom) -> np.ndarray:
    """Run an estimator, and refuse anything but finite positions (batch, 2)."""
    positions = numeric("the estimator's result", estimator(measurements, rng))
    shape = (len(measurements), 2)
    if positions.shape != shape or positions.dtype.kind == "c":
        raise InputError(
            f"Expected the estimator to return real positions of shape {shape}, "
            f"got {positions.dtype} {positions.shape}."
        )
    if not np.isfinite(positions).all():
        raise InputError("Expected the estimator to return finite positions, got NaN or infinity.")
    return positions.astype(float)


def estimate(
    measurements: Measurements, estimator: str | Estimator = "default", seed: int = 0
) -> np.ndarray:
    """The positions (batch, 2), in metres, that an estimator gives for these measurements."""
    measurements.check_values()
    key = derive_key("estimate", whole_number("the seed", seed, 0))
    rng = EpisodeRandom(key, 0, len(measurements))
    return locate(load_estimator(estimator, measurements.scenario), measurements, rng)
