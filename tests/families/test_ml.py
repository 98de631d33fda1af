"""The `ml` estimator, and pilots that fix no position."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from room_cases import OPTIMISERS, OTHER_ROOM, episodes, errors_m, plain_tiles
from scipy.optimize import minimize

import ris_eval
import ris_gym
from ris_gym import InputError, UnsupportedTask
from ris_gym.families.room import ml_scan
from ris_gym.families.room.ml import _scanner


@pytest.mark.parametrize("fields", [{}, {"pilots": 8}, OTHER_ROOM])
def test_ml_has_no_outliers_and_meets_the_bound(fields):
    measurements, positions = episodes(1000, **fields)
    errors = errors_m(ris_gym.estimate(measurements), positions)
    assert errors.max() < 1e-3
    bound_m = ris_gym.position_error_bound(measurements.scenario, measurements.ris[0], positions)
    assert np.mean((errors / bound_m) ** 2) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    "fields", [{"power_dbm": -55}, {"rician_factor": 10}, {"failed_fraction": 0.1}]
)
def test_ml_maximises_the_likelihood_when_pilots_fit_badly(fields):
    measurements, positions = episodes(400, **fields)
    estimates = ris_gym.estimate(measurements)
    assert np.mean(errors_m(estimates, positions) < 0.02) > 0.95

    def mismatch(position, pilots):
        signal = measurements.ris[0, :, 0] @ plain_tiles(measurements.scenario, position)
        return -abs(np.vdot(signal, pilots) / np.linalg.norm(signal) / np.linalg.norm(pilots))

    for truth, estimate, pilots in zip(positions[:2], estimates, measurements.pilots, strict=False):
        options = {"initial_simplex": truth + 1e-3 * np.eye(3, 2), "xatol": 1e-6}
        nearest = minimize(mismatch, truth, (pilots,), "Nelder-Mead", options=options).x
        assert errors_m(estimate, nearest) < 2e-5


class Follower(ris_gym.Agent):
    """Eight random probes, then jittered beams at the estimate so far."""

    continuous = True

    def act(self, step):
        phases = 2 * step.rng.random(100) - 1
        if step.t < 8:
            return phases
        scenario, users = self.problem.scenario, ris_gym.estimate(step.measurements)
        return phases / 2 - np.angle([plain_tiles(scenario, user) for user in users]) / np.pi


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        (Follower, {"pilots": 12}),
        ("random", {}),
        ("random", {"codebook": "beams", "phase_bits": 2}),
        ("random", {"codebook": "dft"}),
        ("random", {"codebook": "hierarchical"}),
    ],
)
def test_ml_takes_whatever_probes_were_played(agent, options):
    assert ris_eval.evaluate(agent, "room", 20, split="validation", **options).errors_m.max() < 1e-3


def test_ml_finds_users_on_the_edges():
    users = [(x, y) for x in (-4, 0, 4) for y in (1, 5, 10)]
    result = ris_eval.evaluate("ml", "room", 90, positions=users, split="validation")
    assert result.errors_m.max() < 1e-4
    result.scenario.area.checked(result.estimates)


@pytest.mark.parametrize(("agent", "task"), [("ml", "room-noisy"), ("random", "room-8")])
def test_ml_does_not_depend_on_the_batch(agent, task):
    one, all_at_once = (ris_eval.evaluate(agent, task, 12, batch_size=n) for n in (1, 12))
    np.testing.assert_allclose(one.estimates, all_at_once.estimates, atol=1e-8, rtol=0)


def test_tables_too_large_to_keep_give_the_same_answer(monkeypatch):
    measurements, _ = episodes(10, power_dbm=-55)
    expected = ris_gym.estimate(measurements)
    monkeypatch.setattr(ml_scan, "_STORED_ENTRIES", 0)
    _scanner.cache_clear()
    np.testing.assert_allclose(ris_gym.estimate(measurements), expected, atol=1e-8, rtol=0)
    _scanner.cache_clear()


def test_a_room_too_large_is_refused():
    with pytest.raises(UnsupportedTask, match=r"too large for ml.*300 GHz"):
        gym.make("ris_gym/ActiveSensing-v0", scenario="room", frequency_hz=300e9)


@pytest.mark.parametrize("estimator", ["ml", *OPTIMISERS])
def test_pilots_that_fix_no_position_are_refused(estimator):
    good, _ = episodes(2)
    spoilt = np.array([[1], [0]])
    mirrored = good.ris[:, :2].repeat(16, axis=1) * np.resize([1, -1], 32)[:, None, None]
    cases = [
        (replace(good, pilots=good.pilots * spoilt), "episode 1 are all zero"),
        (replace(good, pilots=np.where(spoilt, good.pilots, np.nan)), "NaN"),
        (replace(good, pilots=good.pilots * np.eye(1, 32)), "Too few .* has 1"),
        (replace(good, ris=mirrored), "Too few .* has 2"),
        (episodes(2, pilots=2)[0], "Too few .* has 2"),
        (replace(good, ris=good.ris[:, :0], bs=None, pilots=good.pilots[:, :0]), "one pilot"),
    ]
    for measurements, message in cases:
        with pytest.raises(InputError, match=message):
            ris_gym.estimate(measurements, estimator)


@pytest.mark.parametrize("estimator", ["ml", *OPTIMISERS])
def test_a_repeated_codeword_gives_the_centre_in_an_env(estimator):
    env = gym.make_vec("ris_gym/ActiveSensing-v0", 2, scenario="room", estimator=estimator)
    env.reset(seed=0)
    for t in range(32):
        _, rewards, _, _, info = env.step(np.array([[7], [t]]))
    assert info["estimate"][0].tolist() == [0, 5.5] != info["estimate"][1].tolist()
    assert np.isfinite(rewards).all()


def test_dense_rewards_sum_to_the_score_of_an_exact_estimate():
    env = gym.make("ris_gym/ActiveSensing-v0", scenario="room", pilots=8, reward="dense")
    env.reset(seed=0)
    assert sum(env.step(np.array([t]))[1] for t in range(8)) == pytest.approx(1, abs=1e-3)
