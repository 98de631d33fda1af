"""Moving users and the data step, in the environments."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, SOLVER
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import ris_gym
from ris_gym.channels import channel_model
from ris_gym.differentiable import Simulator
from ris_gym.envs.rewards import score

WALK = {"pilots": 2, "frames": 3}
OPTIONS = [WALK, {"pilots": 2, "objective": "rate"}, WALK | {"objective": "rate"}]


def episode(env, actions, **options):
    env.reset(seed=3, options=options)
    return [env.step(action) for action in actions]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", [DISCRETE, CONTINUOUS])
def test_both_checkers_pass_with_no_warning(name, options):
    env = gym.make(name, observation="belief" if name == DISCRETE else "pilot", **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped, skip_render_check=True)
        check_sb3_env(env.unwrapped)


def test_each_frame_ends_with_an_estimate_and_a_reward():
    env = gym.make(DISCRETE, **WALK)
    _, rewards, ends, _, infos = zip(*episode(env, range(6)), strict=True)
    assert ends == (False,) * 5 + (True,) and rewards[::2] == (0, 0, 0)
    assert [("error_m" in info) for info in infos] == [False, True] * 3
    assert rewards[1::2] == tuple(score(env.unwrapped.scenario, x["error_m"]) for x in infos[1::2])
    dense = [step[1] for step in episode(gym.make(DISCRETE, reward="dense", **WALK), range(6))]
    np.testing.assert_allclose(np.reshape(dense, (3, 2)).sum(axis=1), rewards[1::2])
    with pytest.raises(ResetNeeded, match="ended after 6 steps"):
        env.step(0)


def test_the_first_frame_is_the_episode_of_a_user_who_stands_still():
    walking, still = (gym.make(DISCRETE, pilots=2, frames=n, estimator=None) for n in (500, 1))
    assert walking.observation_space == still.observation_space
    for one, other in zip(episode(walking, [4, 9]), episode(still, [4, 9]), strict=True):
        np.testing.assert_equal((one[0], one[4]), (other[0], other[4]))


@pytest.mark.parametrize("options", OPTIONS)
def test_a_batch_a_lone_env_and_the_simulator_have_the_same_episodes(options):
    lone, batched = gym.make(CONTINUOUS, **options), gym.make_vec(CONTINUOUS, 3, **options)
    scenario, phases = lone.unwrapped.scenario, np.linspace(-1, 1, 64, dtype=np.float32) ** 3
    actions = [phases] * lone.unwrapped.episode_steps
    alone = episode(lone, actions, episode=2)
    together = episode(batched, [np.stack([-each, each / 2, each]) for each in actions])
    for one, many in zip(alone, together, strict=True):
        np.testing.assert_allclose(one[0], many[0][2], atol=1e-5)
        assert one[1] == pytest.approx(many[1][2], abs=1e-4)
    ris = torch.exp(1j * np.pi * torch.tensor(phases))[None]
    for frame, batch in enumerate(Simulator(scenario, seed=3).draw_frames(3)):
        first, *_, last = (
            x[4] for x in alone[frame * scenario.frame_steps :][: scenario.frame_steps]
        )
        np.testing.assert_allclose(batch.positions[2], last["position"], rtol=1e-6)
        np.testing.assert_allclose(batch.pilot(0, ris)[2], first["pilot"], rtol=1e-4)
        if scenario.has_data_step:
            np.testing.assert_allclose(batch.link(ris).rate[2], last["rate"], rtol=1e-4)


def test_the_beam_that_is_aimed_at_the_user_earns_the_whole_reward():
    env, place = gym.make(CONTINUOUS, scenario="street-link", pilots=1), np.array([3.0, 8, 1])
    aimed = np.angle(channel_model(env.unwrapped.scenario).aim(place)[0][0]) / np.pi
    pilot, data = episode(env, [aimed, aimed], position=place)
    assert pilot[1:3] == (0, False) and data[1] == pytest.approx(1, abs=1e-4) and data[2]
    assert data[4]["rate"] == pytest.approx(np.log2(1 + data[4]["gain"]), rel=1e-4)
    assert episode(env, [aimed, 0 * aimed], position=place)[1][1] < 0.05


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (SOLVER, {"frames": 2}, "needs frames=1"),
        (DISCRETE, {"objective": "rate", "reward": "dense"}, "scores estimates"),
        (DISCRETE, {"estimator": "ekf"}, "needs frames above 1"),
        (DISCRETE, {"frames": 2, "assumed_scenario": "siso"}, "the same frames"),
    ],
)
def test_options_that_do_not_go_together_are_refused(name, options, message):
    with pytest.raises(ris_gym.InputError, match=message):
        gym.make(name, **options)
