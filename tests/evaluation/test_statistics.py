"""The coverage of the intervals, by simulation."""

import numpy as np
import pytest
from conftest import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ris_eval import evaluate, load_result, save_result
from ris_eval.statistics import paired_difference, percentile_interval, summarise

RUNS, SIZE = 400, 200_000
LEAST = 0.93
"""Two standard errors of RUNS draws below 95%."""


def population(name, generator):
    if name == "simulated":
        return evaluate("random", "siso-tight", 20_000, split="validation").errors_m
    if name == "lognormal":
        return generator.lognormal(0, 0.8, SIZE)
    near, lost = {"few lost": (0.8, 0.005), "exact or lost": (1e-6, 0.02)}[name]
    far = generator.uniform(3, 30, SIZE)
    return np.where(generator.random(SIZE) < lost, far, generator.rayleigh(near, SIZE))


@pytest.mark.parametrize("name", ["simulated", "lognormal", "few lost", "exact or lost"])
def test_intervals_cover_heavy_tails_and_equal_agents_tie(name):
    generator = np.random.default_rng(0)
    errors = population(name, generator)
    truth = [np.sqrt(np.mean(errors**2)), errors.mean(), *np.percentile(errors, [50, 90, 99])]
    covered = []
    for first, second in generator.choice(errors, (RUNS, 2, 2000)):
        intervals = [*summarise(first).values(), paired_difference(first, second)]
        covered.append([i.low <= x <= i.high for i, x in zip(intervals, [*truth, 0], strict=True)])
    assert np.mean(covered, axis=0).min() >= LEAST


def test_light_tails_get_nearly_students_interval():
    values = np.random.default_rng(0).normal(10, 1, 5000)
    student = stats.ttest_1samp(values, 0).confidence_interval()
    assert summarise(values)["mean_m"][1:] == pytest.approx(student, abs=0.002)


@pytest.mark.parametrize(("count", "percent"), [(30, 50), (200, 90), (1000, 99)])
def test_percentile_intervals_are_scipys(count, percent):
    values = np.random.default_rng(0).random(count)
    expected = stats.quantile_test(values, p=percent / 100).confidence_interval()
    assert percentile_interval(values, percent)[1:] == expected


def test_pairing_sees_a_gap_that_overlapping_intervals_hide():
    errors = np.random.default_rng(0).lognormal(0, 0.5, 2000)
    assert summarise(errors * 1.01)["rmse_m"].low < summarise(errors)["rmse_m"].high
    assert paired_difference(errors * 1.01, errors[:1000]).low > 0


@given(st.lists(st.floats(0, 1e9), min_size=1, max_size=30))
def test_an_interval_holds_its_estimate(errors):
    for value, low, high in summarise(np.array(errors)).values():
        assert 0 <= low <= value <= high


@pytest.mark.parametrize("positions", [18, 60])
def test_intervals_cover_when_episodes_share_a_few_positions(positions):
    generator = np.random.default_rng(0)

    def errors(groups):
        own = generator.rayleigh(4, groups.max() + 1)
        return own[groups] * generator.uniform(0.9, 1.1, len(groups))

    many = errors(np.arange(SIZE))
    truth = [np.sqrt(np.mean(many**2)), many.mean(), *np.percentile(many, [50, 90, 99]), 0]
    covered = []
    for groups in generator.integers(positions, size=(RUNS, 1000)):
        first, second = errors(groups), errors(groups)
        intervals = [*summarise(first, groups).values(), paired_difference(first, second, groups)]
        covered.append([i.low <= x <= i.high for i, x in zip(intervals, truth, strict=True)])
    assert np.mean(covered, axis=0).min() >= LEAST


def test_repeating_every_position_narrows_no_interval():
    errors = np.random.default_rng(0).rayleigh(4, 40)
    repeated = summarise(np.tile(errors, 50), np.tile(np.arange(40), 50))
    for name, once in summarise(errors).items():
        assert repeated[name][1:] == pytest.approx(once[1:])


@pytest.mark.parametrize(
    "options",
    [
        {"scenario": EXAMPLES / "site" / "channels.npz"},
        {"positions": [(x, 2 * -x) for x in range(-34, -5, 3)]},
    ],
)
def test_recorded_and_pinned_users_count_once_each(tmp_path, options):
    result, other = (evaluate(name, episodes=600, **options) for name in ("knn", "random"))
    save_result(result, tmp_path / "a.json")
    groups = np.unique(result.positions, axis=0, return_inverse=True)[1]
    means = np.bincount(groups, result.errors_m) / np.bincount(groups)
    _, low, high = load_result(tmp_path / "a.json").intervals["mean_m"]
    assert 1 < (high - low) / (2 * 1.96 * stats.sem(means)) < 2
    gap = result.compare(other)
    assert gap == paired_difference(result.errors_m, other.errors_m, groups)
