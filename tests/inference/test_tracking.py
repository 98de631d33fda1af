"""The tracker, against a Kalman filter where that is exact, and on the street."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from conftest import DISCRETE

import ris_gym
from benchmarks.tracking import JUMP_FRAME, jumping, tracked
from ris_eval import evaluate
from ris_gym.channels import EpisodeStream
from ris_gym.inference.kalman import KalmanTracker
from ris_gym.inference.mixture import Mixture
from ris_gym.inference.tracking import Track
from ris_gym.physics.law import Likelihood
from ris_gym.physics.receiver import Fit


def frames_of(count, **options):
    """Each frame's measurements and last `info`, under random probes."""
    env = gym.make_vec(DISCRETE, count, split="validation", **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    infos = (env.step(env.action_space.sample())[4] for _ in range(env.episode_steps))
    return [(env.measurements, info) for info in infos if "position" in info]


class NoisyPosition(Likelihood):
    """The law of a sensor that reports the position with Gaussian noise."""

    entries = 1

    def __init__(self, report, deviation_m):
        self.report, self.deviation_m = report, deviation_m

    def likelihood(self, heard):
        return self

    def information(self, ris, bs, positions):
        return np.eye(2) / self.deviation_m**2

    def fit(self, positions, episodes):
        squares = ((positions - self.report) ** 2).sum(axis=-1) / (2 * self.deviation_m**2)
        return Fit(-squares, 0 * squares)


@pytest.mark.parametrize("kind", [ris_gym.Tracker, KalmanTracker])
@pytest.mark.parametrize("deviation_m", [0.3, 1e-3])
def test_with_a_gaussian_sensor_both_filters_are_kalmans(kind, deviation_m, monkeypatch):
    heard = frames_of(1, frames=2, pilots=1, estimator=None)[0][0]
    tracker, memory = kind(heard.scenario), np.exp(-0.2 / 4)
    move = np.kron([[1, 0.2 * memory], [0, memory]], np.eye(2))
    kicks = np.kron([[0.04, 0.2], [0.2, 1]], np.eye(2)) * (1 - memory**2) * 1.4**2 / 2
    mean, covariance = np.array([-20, 40, 1, 0.0]), np.diag([0.1, 0.2, 0.5, 0.5])
    first = Track(
        Mixture(np.full((1, 4), 0.25), np.tile(mean, (1, 4, 1)), np.tile(covariance, (1, 4, 1, 1))),
        np.zeros(1),
    )
    monkeypatch.setattr(tracker, "_opened", lambda: first)
    tracker.next_frame(heard)
    for frame in range(1, 9):
        sensor = NoisyPosition(np.array([-20 + 0.25 * frame, 40 + 0.004 * frame**2]), deviation_m)
        monkeypatch.setattr(tracker.law, "likelihood", sensor.likelihood)
        monkeypatch.setattr(tracker.law, "information", sensor.information)
        posterior = tracker.next_frame(heard)
        mean, covariance = move @ mean, move @ covariance @ move.T + kicks
        gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + deviation_m**2 * np.eye(2))
        mean, covariance = (
            mean + gain @ (sensor.report - mean[:2]),
            covariance - gain @ covariance[:2],
        )
        deviations = np.sqrt(covariance.diagonal()[:2])
        assert (abs(posterior.mean[0] - mean[:2]) < 0.2 * deviations).all()
        np.testing.assert_allclose(posterior.covariance[0].diagonal() ** 0.5, deviations, rtol=0.15)


def test_a_tracker_fed_by_hand_gives_the_environments_estimates():
    frames = frames_of(3, scenario="siso-halfwave", frames=4, pilots=2)
    tracker = ris_gym.Tracker(frames[0][0].scenario)
    for heard, info in frames:
        alone = ris_gym.Measurements(heard.scenario, heard.ris[1:2], None, heard.pilots[1:2])
        np.testing.assert_allclose(
            tracker.next_frame(alone).mean[0], info["estimate"][1], atol=1e-6
        )
    spread = np.linalg.trace(tracker.posterior().covariance)
    silence = ris_gym.Measurements.before_any_pilot(heard.scenario, 1, 30)
    assert np.linalg.trace(tracker.update(silence).posterior().covariance) > spread + 10
    with pytest.raises(ris_gym.InputError, match="Expected frame 30 or a later one"):
        tracker.update(replace(alone, frame=2))


def test_the_filter_halves_the_error_of_frames_alone():
    walk = {"frames": 24, "pilots": 2, "split": "validation"}
    filtered, alone = (
        evaluate("random", "siso-halfwave", 12, estimator=name, **walk).rmse_m
        for name in ("posterior", "frames-alone")
    )
    assert filtered < alone / 2


def test_on_the_street_it_is_calibrated_and_finds_a_user_who_jumps():
    stream = EpisodeStream(ris_gym.load_scenario("street-walk"), "validation", 0)
    frames = list(tracked(stream, jumping(stream, 24), 24))
    errors_m = np.array([np.linalg.norm(each.mean - places, axis=1) for places, each in frames])
    levels = np.array([each.credible_level(places) for places, each in frames[4:JUMP_FRAME]])
    assert np.median(errors_m[8:JUMP_FRAME]) < 0.4 and 0.8 < np.mean(levels <= 0.9) < 0.98
    assert np.median(errors_m[JUMP_FRAME]) > 2 and np.mean(errors_m[-1] < 1) >= 0.75
