"""95% intervals for errors with heavy tails, and paired comparisons.

Episodes at one position are alike, so they are not independent. Where positions repeat, `groups`
(episodes,) numbers each episode's position, and an interval counts positions instead of episodes.
Nor are a moving user's frames independent. Values (episodes, frames) count as one for each episode.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # which loads `special` only when it is first used

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2


class Interval(NamedTuple):
    """An estimate and its interval. An end that the sample is too small to give is infinite."""

    value: float
    low: float
    high: float


def by_episode(values: np.ndarray) -> np.ndarray:
    """The mean (episodes,) over each episode's frames, if it has several."""
    return values.mean(axis=1) if values.ndim > 1 else values


def mean_interval(values: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """Student's interval, widened where Hall's (1992) correction for skewness reaches further.

    The upper end also allows for one more value like the largest: a sample that happens to hold
    few lost users understates both the mean and its own spread. The lower end does likewise.
    """
    values = by_episode(values)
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
    reach = float(scipy.special.stdtrit(count - 1, 1 - _TAIL)) / math.sqrt(count)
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
    if values.ndim > 1:
        return _percentile_over_frames(values, percent, groups)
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


def _percentile_over_frames(
    values: np.ndarray, percent: float, groups: np.ndarray | None
) -> Interval:
    """Woodruff's (1952): the interval of the share of frames below it, turned back into values."""
    value = float(np.percentile(values, percent))
    below, *ends = mean_interval(values <= value, groups)
    low, high = (percent / 100 + end - below for end in ends)
    return Interval(
        value,
        float(np.quantile(values, low)) if low > 0 else 0.0,
        float(np.quantile(values, high)) if high < 1 else math.inf,
    )


@lru_cache
def _usual_counts_below(count: int, percent: float) -> tuple[int, int]:
    """Of `count` values, between so many lie below the percentile, at the intervals' level.

    `scipy.stats.quantile_test` uses the same ranks, but importing it takes half a second.
    """
    below = scipy.special.bdtr(np.arange(count + 1), count, percent / 100)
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


def summarise_link(
    rates: np.ndarray, gains: np.ndarray, genie_rates: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, Interval]:
    """The same, for the rate objective."""
    rate, genie_rate = mean_interval(rates, groups), max(float(genie_rates.mean()), 1e-30)
    share = rate.value / genie_rate
    return {
        "rate": rate._replace(low=max(0, rate.low)),
        "rate_share": mean_interval(share + (rates - share * genie_rates) / genie_rate, groups),
        "gain_db": Interval(
            *(10 * math.log10(max(x, 1e-30)) for x in mean_interval(gains, groups))
        ),
    }


def paired_difference(
    first: np.ndarray, second: np.ndarray, groups: np.ndarray | None = None
) -> Interval:
    """The first agent's mean squared error less the second's, on the episodes that both played."""
    common = min(len(first), len(second))
    differences = first[:common] ** 2 - second[:common] ** 2
    return mean_interval(differences, None if groups is None else groups[:common])
