"""95% intervals for errors with heavy tails, and paired comparisons.

Episodes at one position are alike, so they are not independent. Where positions repeat, `groups`
(episodes,) numbers each episode's position, and an interval counts positions instead of episodes.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2


class Interval(NamedTuple):
    """An estimate and its interval. An end that the sample is too small to give is infinite."""

    value: float
    low: float
    high: float


def mean_interval(values: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """Student's interval, widened where Hall's (1992) correction for skewness reaches further.

    The upper end also allows for one more value like the largest: a sample that happens to hold
    few lost users understates both the mean and its own spread. The lower end does likewise.
    """
    mean = float(np.mean(values))
    if groups is not None:
        # One value for each group, whose mean and spread are those of a ratio estimator.
        excess = np.bincount(np.unique(groups, return_inverse=True)[1], values - mean)
        values = mean + excess * len(excess) / len(values)
    if len(values) < 2:
        return Interval(mean, -math.inf, math.inf)
    low = -_upper_end(-np.append(values, values.min()))
    return Interval(mean, min(low, mean), max(_upper_end(np.append(values, values.max())), mean))


def _upper_end(values: np.ndarray) -> float:
    count, mean, spread = len(values), float(values.mean()), float(values.std(ddof=1))
    if spread == 0:
        return mean
    reach = float(special.stdtrit(count - 1, 1 - _TAIL)) / math.sqrt(count)
    scores = (values - mean) / spread
    skew = float(np.mean(scores * scores * scores))  # many times as quick as a power
    if skew > 1e-6:
        reach = 3 / skew * (1 - math.cbrt(1 - skew * (reach + skew / (6 * count))))
    return mean + spread * reach


def rmse_interval(errors: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    return Interval(*(math.sqrt(max(0, each)) for each in mean_interval(errors**2, groups)))


def percentile_interval(
    values: np.ndarray, percent: float, groups: np.ndarray | None = None
) -> Interval:
    """Between two order statistics, which holds for any distribution.

    With `groups`, the ranks are those of a sample of one value for each group. That is exact if a
    group's values are equal, and cautious if they are not.
    """
    total = count = len(values)
    if groups is not None:
        count = total**2 // int(np.sum(np.bincount(groups) ** 2))  # Kish's effective number
    ordered = np.concatenate([[0], np.sort(values), [math.inf]])
    low, high = _usual_counts_below(count, percent)
    ranks = low * total // count, min(total + 1, math.ceil((high + 1) * total / count))
    value = float(np.percentile(values, percent))
    return Interval(
        value, min(value, float(ordered[ranks[0]])), max(value, float(ordered[ranks[1]]))
    )


@lru_cache
def _usual_counts_below(count: int, percent: float) -> tuple[int, int]:
    """Of `count` values, between so many lie below the percentile, at the intervals' level.

    `scipy.stats.quantile_test` uses the same ranks, but importing it takes half a second.
    """
    below = special.bdtr(np.arange(count + 1), count, percent / 100)
    low, high = np.searchsorted(below, [_TAIL, 1 - _TAIL]).tolist()
    return low, high


def summarise(errors: np.ndarray, groups: np.ndarray | None = None) -> dict[str, Interval]:
    """The figures that results report, under their attribute names."""
    mean = mean_interval(errors, groups)
    percentiles = {"median_m": 50, "p90_m": 90, "p99_m": 99}
    return {
        "rmse_m": rmse_interval(errors, groups),
        "mean_m": mean._replace(low=max(0, mean.low)),
        **{name: percentile_interval(errors, x, groups) for name, x in percentiles.items()},
    }


def paired_difference(
    first: np.ndarray, second: np.ndarray, groups: np.ndarray | None = None
) -> Interval:
    """The first agent's mean squared error less the second's, on the episodes that both played."""
    common = min(len(first), len(second))
    differences = first[:common] ** 2 - second[:common] ** 2
    return mean_interval(differences, None if groups is None else groups[:common])
