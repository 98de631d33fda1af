"""The far-field position error bound."""

import numpy as np
import plain
import pytest
from conftest import play, random_probes, rms

import ris_gym


@pytest.mark.parametrize(
    ("name", "fields"), [("siso", {}), ("miso-2ris", {}), ("miso-2ris", {"random_phase": True})]
)
def test_the_bound_matches_the_variance_of_the_score(name, fields):
    scenario = ris_gym.load_scenario(name, **fields)
    (ris, bs), position = random_probes(scenario), np.array([-22.0, 31.0])
    (mean,), (covariance,) = plain.moments(scenario, ris, bs, position[None])
    noise = np.random.default_rng(0).normal(size=(60_000, 12)).view(complex) / np.sqrt(2)
    pilots = mean + noise @ np.linalg.cholesky(covariance).T

    def log_likelihood(shift):
        (mean,), (covariance,) = plain.moments(scenario, ris, bs, position[None] + shift[:2])
        offsets = pilots - mean * np.exp(1j * shift[2])
        misfit = np.vecdot(offsets, offsets @ np.linalg.inv(covariance).T).real
        return -misfit - np.linalg.slogdet(covariance)[1]

    shifts = 1e-4 * np.eye(3)[: 2 + scenario.random_phase]
    scores = [(log_likelihood(shift) - log_likelihood(-shift)) / 2e-4 for shift in shifts]
    expected = np.sqrt(np.trace(np.linalg.inv(np.cov(scores))[:2, :2]))
    bound = ris_gym.position_error_bound(scenario, ris, position, bs)
    assert bound == pytest.approx(expected, rel=0.015)


def test_the_posterior_mean_attains_the_bound_at_high_power():
    measurements, positions = play(1000, rician_factor=np.inf, power_dbm=60)
    bounds = ris_gym.position_error_bound(measurements.scenario, measurements.ris, positions)
    errors = ris_gym.estimate(measurements) - positions
    assert rms(errors / bounds[:, None]) == pytest.approx(1, abs=0.07)


def test_probes_that_fix_nothing_have_no_bound():
    scenario = ris_gym.load_scenario("siso", direct_link=False, rician_factor=0)
    assert ris_gym.position_error_bound(scenario, np.ones((3, 64)), (-20, 30)) == np.inf


def test_wrong_shapes_are_refused():
    with pytest.raises(ris_gym.InputError, match=r"\(2, 64\)"):
        ris_gym.position_error_bound("miso-2ris", np.ones((3, 64)), (-20, 30))
