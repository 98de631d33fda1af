"""The estimators by name, and the one place where any estimator is called."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError, one_of, whole_number
from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.inference.point import Estimator, PointEstimator, check_locatable, fewest_probes
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_FARTHEST_M = 1e9


class Entry(NamedTuple):
    """A built-in estimator, imported when it is first asked for."""

    prepare: str
    """`module:function`. Given a scenario, it does the one-off set-up and returns the estimator,
    or raises `UnsupportedTask`. Or `module:Class`, for a `PointEstimator`."""
    summary: str


ESTIMATORS = {
    "posterior": Entry(
        "ris_gym.inference.tracking:prepare_posterior",
        "the mean of the belief",
    ),
    "posterior-peak": Entry(
        "ris_gym.inference.belief:prepare_peak",
        "the centre of the heaviest peak of one frame's belief",
    ),
    "frames-alone": Entry(
        "ris_gym.inference.belief:prepare", "the mean, from a moving user's latest frame alone"
    ),
    "ekf": Entry(
        "ris_gym.inference.kalman:prepare_kalman", "an extended Kalman filter, for a moving user"
    ),
    "ml": Entry(
        "ris_gym.families.room.ml:MaximumLikelihood",
        "maximum likelihood, by a search of the whole area (room)",
    ),
    "knn": Entry("ris_gym.inference.knn:prepare", "weighted nearest neighbours among fingerprints"),
    "pso": Entry("ris_gym.search:Pso", "a swarm of 400 particles"),
    "ga": Entry("ris_gym.search:Ga", "a genetic algorithm on a 1 mm lattice"),
    "guided-pso": Entry(
        "ris_gym.search:GuidedPso", "a swarm, then if it is lost a doubled one guided by a survey"
    ),
    "ga-pso": Entry("ris_gym.search:GaPso", "the genetic algorithm, then a swarm around its best"),
    "gradient": Entry("ris_gym.search:Gradient", "gradient descent from random starts"),
}


def find_estimator(estimator: str | Estimator) -> Any:
    """What a name stands for, before any set-up: a `PointEstimator`, or a `prepare` function."""
    found: Any = estimator
    if not callable(found):
        found = resolve_name(ESTIMATORS[one_of("estimator", estimator, ESTIMATORS)].prepare)
    return found() if isinstance(found, type) and issubclass(found, PointEstimator) else found


def load_estimator(estimator: str | Estimator, scenario: Scenario) -> Estimator:
    """A name or a callable, made ready for the scenario. `"default"` is the scenario's."""
    found = find_estimator(scenario.default_estimator if estimator == "default" else estimator)
    if isinstance(found, PointEstimator):
        found.prepare(scenario)
        return found
    return found if callable(estimator) else found(scenario)


def locate(estimator: Estimator, measurements: Measurements, rng: EpisodeRandom) -> np.ndarray:
    """Run an estimator, and refuse anything but finite positions (batch, D)."""
    positions = numeric("the estimator's result", estimator(measurements, rng))
    shape = (len(measurements), measurements.scenario.area.dimensions)
    if positions.shape != shape or positions.dtype.kind == "c":
        raise InputError(
            f"Expected the estimator to return real positions of shape {shape}, "
            f"got {positions.dtype} {positions.shape}."
        )
    if not (largest := np.abs(positions).max()) < _FARTHEST_M:
        raise InputError(
            f"Expected the estimator to return finite positions within {_FARTHEST_M:g} m of the "
            f"origin, got {largest:g}."
        )
    return positions.astype(float)


def estimate(
    measurements: Measurements, estimator: str | Estimator = "default", seed: int = 0
) -> np.ndarray:
    """The positions (batch, D), in metres, that an estimator gives for these measurements.

    Pilots that cannot fix a position are refused: NaN, all zero, or too few distinct ones.
    """
    measurements.check_values()
    key = derive_key("estimate", whole_number("the seed", seed, 0))
    rng = EpisodeRandom(key, 0, len(measurements))
    ready = load_estimator(estimator, measurements.scenario)
    check_locatable(measurements, fewest_probes(ready, measurements.scenario))
    return locate(ready, measurements, rng)
