"""Power-only pilots against SciPy's exact density of a squared modulus."""

import numpy as np
import plain
import plain_geometric
import pytest
from conftest import random_probes, rms
from scipy import stats
from scipy.special import logsumexp

import ris_gym
from ris_gym.physics.receiver import PowerReceiver


def log_density(powers, signal):
    """Of |signal + CN(0, 1)|², summed over the last axis."""
    return stats.ncx2.logpdf(2 * powers, 2, 2 * abs(signal) ** 2).sum(axis=-1)


def heard(scenario, ris, bs, powers):
    probes = (np.broadcast_to(each, (len(powers), *each.shape)) for each in (ris, bs))
    return ris_gym.Measurements(scenario, *probes, powers)


@pytest.mark.parametrize("size", [1, 3, 30])
def test_the_information_is_the_variance_of_the_exact_score(size):
    powers = abs(size + plain_geometric.complex_normal(np.random.default_rng(0), 40_000, 1)) ** 2
    score = (log_density(powers, size + 1e-4) - log_density(powers, size - 1e-4)) / 2e-4
    stencil = size + np.array([[0], [1e-4], [-1e-4]], complex)
    assert PowerReceiver().information(stencil, None, 1e-4) == pytest.approx(score.var(), rel=0.15)
    rows = PowerReceiver().informative_slopes(stencil[0], np.ones((1, 1)))
    assert 2 * rows**2 == pytest.approx(score.var(), rel=0.15)


@pytest.mark.parametrize("power_dbm", [5, 20])
def test_the_far_fields_posterior_is_near_the_exact_one(power_dbm):
    scenario = ris_gym.load_scenario(
        "siso", measurement="power", rician_factor=np.inf, power_dbm=power_dbm
    )
    generator, (ris, bs), points = (
        np.random.default_rng(0),
        random_probes(scenario),
        plain.lattice(1),
    )
    signals, truths = plain.moments(scenario, ris, bs, points)[0], generator.choice(len(points), 24)
    powers = abs(signals[truths] + plain_geometric.complex_normal(generator, 24, 6)) ** 2
    exact = plain.weighted_mean(log_density(powers[:, None], signals), points)
    ours = ris_gym.posterior(heard(scenario, ris, bs, powers)).mean
    assert rms(ours - exact) < 0.25 * rms(exact - points[truths])


def test_the_posterior_under_an_unknown_gain_is_near_the_exact_one():
    small = {"position": (0, 0, 1.5), "axis_deg": 180, "columns": 6, "rows": 4}
    fields = {"surfaces": [small], "area": {"z": 1}, "pilots": 8, "power_dbm": 10}
    scenario = ris_gym.load_scenario("desk", measurement="power", **fields)
    (ris, bs), points = plain_geometric.random_probes(scenario), scenario.area.lattice(28, 21)
    users = scenario.area.spread(10)
    powers = plain_geometric.noisy_pilots(scenario, ris, users)
    signals = [plain_geometric.path_signals(scenario, ris, bs, each)[0, :, 0] for each in points]
    levels = 10 ** (stats.norm.ppf((np.arange(9) + 0.5) / 9, 0, scenario.gain_spread_db) / 20)
    densities = log_density(powers[:, None, None], levels[:, None] * np.array(signals)[:, None])
    exact = plain.weighted_mean(logsumexp(densities, axis=-1), points)
    ours = ris_gym.posterior(heard(scenario, ris, bs, powers)).mean
    assert rms(ours - exact) < 0.6 * rms(exact - users)
