"""Radio maps: each configuration's level between the surveyed positions, and how sure it is.

Levels in dB are interpolated by kriging over the nearest positions. Leaving each position out in
turn, and predicting it from the others, then measures the error: its size near each place, and
how it is correlated between configurations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ris_gym.core.arrays import chunks, unit_modulus
from ris_gym.families.measured.kriging import NEIGHBOURS, Kriging

LEAST_SPREAD_DB = 0.3
"""A clipped noise floor is the same in every reading, and a live radio's never is."""
_NEAR_ERRORS, _USUAL_ERRORS = 8, 6
"""The spread at a place follows so many of the nearest errors, and so many of the usual size."""
_CANDIDATES, _CANDIDATE_ENTRIES = 2048, 2**23
_MODES = 512


def places_between(kriging: Kriging, configurations: int) -> tuple[np.ndarray, float]:
    """Evenly spaced points (m, D) on the lines between neighbours, and their spacing.

    They follow the survey's shape, so those of an arc lie on the arc.
    """
    places, spacing_m = kriging.places, kriging.gap_m / 3
    most = min(_CANDIDATES, _CANDIDATE_ENTRIES // configurations)
    if len(places) >= most:
        return places, 1.5 * kriging.gap_m
    steps = places[kriging.others()[:, :8]] - places[:, None]
    shares = np.linspace(0, 1, 13)[:, None, None, None]
    points = (places[:, None] + shares * steps).reshape(-1, places.shape[1])
    while True:
        cells = ((points - points.min(axis=0)) / spacing_m).astype(np.int64)
        keys = cells @ (1_000_003 ** np.arange(places.shape[1]))
        _, cell_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        if len(sizes) <= most:
            sums = np.column_stack([np.bincount(cell_of, axis) for axis in points.T])
            return sums / sizes[:, None], spacing_m
        spacing_m *= 1.2


class LevelMap(NamedTuple):
    """A reading's level is `mean_db` plus `spread_db` times an error that has unit variance."""

    mean_db: np.ndarray
    """(V, candidates)."""
    spread_db: np.ndarray
    modes: np.ndarray
    """(V, r). The errors of two configurations are correlated by the product of their rows."""
    gap_chance: np.ndarray
    """That a pair has no reading, (V, candidates)."""


def level_map(
    kriging: Kriging, levels_db: np.ndarray, repeat_variance: float, candidates: np.ndarray
) -> LevelMap:
    """From the mean levels (n, V) at the surveyed places, with NaN for a gap.

    `repeat_variance` is what one reading varies by beyond those means, in dB².
    """
    known = ~np.isnan(levels_db)
    kriging.tune(_filled_roughly(kriging, levels_db, known), known)
    filled, others = _filled_roughly(kriging, levels_db, known), kriging.others()
    left_out = kriging.mixing(others, kriging.weights(kriging.places, others))
    filled = np.where(known, levels_db, (filled + left_out @ filled) / 2)
    predicted_db = left_out @ filled
    errors = (filled - predicted_db) * known
    usual_variance = _variance_by_level(predicted_db, errors, known)
    excess = errors**2 / usual_variance(predicted_db)

    def spread_db(near: np.ndarray, mean_db: np.ndarray) -> np.ndarray:
        """Larger among gaps, since a filled one makes its neighbours look better than they are."""
        summing = kriging.mixing(near[:, :_NEAR_ERRORS], 1.0)
        counts = summing @ known
        variance = (summing @ excess + _USUAL_ERRORS) / (counts + _USUAL_ERRORS)
        variance *= usual_variance(mean_db) * (1 + near[:, :_NEAR_ERRORS].shape[1]) / (1 + counts)
        return np.sqrt(variance + repeat_variance + LEAST_SPREAD_DB**2)

    modes = (errors / spread_db(others, predicted_db))[:: 1 + len(errors) // _MODES].clip(-3, 3).T
    shared = len(modes.T) / (len(modes.T) + 20)  # few errors give a rough correlation
    modes *= shared**0.5 / (np.linalg.norm(modes, axis=1, keepdims=True) + 1e-9)
    near = kriging.nearest(candidates)
    mean_db = kriging.mixing(near, kriging.weights(candidates, near)) @ filled
    mean_db = mean_db.clip(np.nanmin(levels_db), None)
    parts = (
        mean_db.T,
        spread_db(near, mean_db).T,
        modes,
        _gap_chance(kriging, ~known, others, near).T,
    )
    return LevelMap(*(np.ascontiguousarray(part, np.float32) for part in parts))


def phase_map(kriging: Kriging, pilots: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From complex readings (n, V), with 0 for a gap: a von Mises law for each, (V, candidates).

    The angle is its mean, up to a phase that is common to a candidate, and the modulus its
    concentration. That is near 0 if the phases do not carry over from one place to the next.
    """

    def predicted(targets: np.ndarray, near: np.ndarray) -> np.ndarray:
        weights = kriging.weights(targets, near).astype(complex)
        for rows in chunks(len(near), near.shape[1] * pilots.shape[1]):
            around = pilots[near[rows]]
            weights[rows] *= unit_modulus(np.vecdot(around, around[:, :1]))
        return kriging.mixing(near, weights) @ pilots

    known, near = pilots != 0, kriging.nearest(candidates)
    products = pilots * predicted(kriging.places, kriging.others()).conj()
    misses = unit_modulus(products) * unit_modulus(products.sum(axis=1, keepdims=True)).conj()
    agreement, summing = misses.real * known, kriging.mixing(near, 1.0)
    prior = NEIGHBOURS / 2
    length = (summing @ agreement + prior * agreement[known].mean()) / (summing @ known + prior)
    length = length.clip(0, 0.97)
    concentration = length * (2 - length**2) / (1 - length**2)  # Banerjee's approximation
    laws = concentration * unit_modulus(predicted(candidates, near))
    return np.ascontiguousarray(laws.T, np.complex64)


def _filled_roughly(kriging: Kriging, levels_db: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each gap takes the mean of its known neighbours, the nearer ones counting far more."""
    others, zeroed = kriging.others(), np.where(known, levels_db, 0)
    distance = np.linalg.norm(kriging.offsets(kriging.places, others), axis=-1)
    summing = kriging.mixing(others, (distance[:, :1] / distance) ** 3)
    typical = zeroed.sum() / known.sum()
    guess = (summing @ zeroed + 1e-6 * typical) / (summing @ known + 1e-6)
    return np.where(known, levels_db, guess)


def _variance_by_level(
    predicted_db: np.ndarray, errors: np.ndarray, known: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The usual squared error of levels (m, V), by how far each is below its place's strongest.

    A main lobe is predicted far better than the nulls beside it.
    """

    def depth_db(levels_db: np.ndarray) -> np.ndarray:
        return levels_db.max(axis=1, keepdims=True) - levels_db

    depths = depth_db(predicted_db)[known]
    bins = np.array_split(depths.argsort(), np.clip(len(depths) // 200, 1, 32))
    squares = errors[known] ** 2
    table = np.array([(depths[each].mean(), squares[each].mean()) for each in bins]).T
    return lambda levels_db: np.interp(depth_db(levels_db), *table) + 1e-6


def _gap_chance(
    kriging: Kriging, gaps: np.ndarray, others: np.ndarray, near: np.ndarray
) -> np.ndarray:
    """How often the survey has a gap where as many of the three nearest places have one.

    Gaps below a receiver's sensitivity cluster, and so tell of the position. Random ones do not.
    """
    around = (kriging.mixing(others[:, :3], 1.0) @ gaps).astype(int).ravel()
    seen, missed = np.bincount(around, minlength=4), np.bincount(around, gaps.ravel(), 4)
    chance = ((missed + 4 * gaps.mean()) / (seen + 4)).clip(0.005, 0.95)
    return chance[(kriging.mixing(near[:, :3], 1.0) @ gaps).astype(int)]
