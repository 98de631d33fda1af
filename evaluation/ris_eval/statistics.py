"""95% intervals for errors with heavy tails, and paired comparisons."""

import math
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


def mean_interval(values: np.ndarray) -> Interval:
    """Student's interval, widened where Hall's (1992) correction for skewness reaches further.

    The upper end also allows for one more value like the largest: a sample that happens to hold
    few lost users understates both the mean and its own spread. The lower end does likewise.
    """
    mean = float(np.mean(values))
    if len(values) < 2:
        return Interval(mean, -math.inf, math.inf)
    low = -_upper_end(-np.append(values, values.min()))
    return Interval(mean, min(low, mean), max(_upper_end(np.append(values, values.max())), mean))


def _upper_end(values: np.ndarray) -> float:
    count, mean, spread = len(values), float(values.mean()), float(values.std(ddof=1))
    if spread == 0:
        return mean
    reach = float(special.stdtrit(count - 1, 1 - _TAIL)) / math.sqrt(count)
    skew = float(np.mean(((values - mean) / spread) ** 3))
    if skew > 1e-6:
        reach = 3 / skew * (1 - math.cbrt(1 - skew * (reach + skew / (6 * count))))
    return mean + spread * reach


def rmse_interval(errors: np.ndarray) -> Interval:
    return Interval(*(math.sqrt(max(0, each)) for each in mean_interval(errors**2)))


def percentile_interval(values: np.ndarray, percent: float) -> Interval:
    """Between two order statistics, which holds for any distribution."""
    ordered = np.concatenate([[0], np.sort(values), [math.inf]])
    below = special.bdtr(np.arange(len(values) + 1), len(values), percent / 100)
    low, high = np.searchsorted(below, [_TAIL, 1 - _TAIL])
    value = float(np.percentile(values, percent))
    return Interval(value, min(value, float(ordered[low])), max(value, float(ordered[high + 1])))


def summarise(errors: np.ndarray) -> dict[str, Interval]:
    """The figures that results report, under their attribute names."""
    mean = mean_interval(errors)
    percentiles = {"median_m": 50, "p90_m": 90, "p99_m": 99}
    return {
        "rmse_m": rmse_interval(errors),
        "mean_m": mean._replace(low=max(0, mean.low)),
        **{name: percentile_interval(errors, percent) for name, percent in percentiles.items()},
    }


def paired_difference(first: np.ndarray, second: np.ndarray) -> Interval:
    """The first agent's mean squared error less the second's, on the episodes that both played."""
    common = min(len(first), len(second))
    return mean_interval(first[:common] ** 2 - second[:common] ** 2)
