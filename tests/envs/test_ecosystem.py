"""The environments under other libraries' checkers and tools."""

import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, SOLVER
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [DISCRETE, CONTINUOUS])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scenario": "miso-3ris", "observation": "belief", "reward": "dense"},
        {"observation": "pilot", "estimator": None, "measurement": "power"},
    ],
)
def test_both_checkers_pass_with_no_warning(name, options):
    check_env(gym.make(name, **options).unwrapped)
    env_checker.check_env(gym.make(name, **options))


def test_ppo_trains_on_the_env_as_it_stands():
    model = PPO("MlpPolicy", gym.make(DISCRETE), n_steps=120, batch_size=60, seed=0, device="cpu")
    before = model.policy.action_net.weight.clone()
    model.learn(240)
    assert [episode["l"] for episode in model.ep_info_buffer] == [6] * 40
    # An untrained policy is nearly uniform, so its returns are those of random play.
    random = gym.make_vec(DISCRETE, 400)
    random.reset(seed=0)
    expected = np.sum(finish(random)[0], axis=0)
    ours = np.mean([episode["r"] for episode in model.ep_info_buffer])
    assert ours == pytest.approx(expected.mean(), abs=3 * expected.std() / np.sqrt(40))
    assert not torch.equal(before, model.policy.action_net.weight)


@pytest.mark.filterwarnings("error")
def test_sb3_can_make_its_own_vector_env_and_evaluate_on_it():
    held_out = make_vec_env(DISCRETE, 2, seed=0, env_kwargs={"split": "validation"})
    callback = EvalCallback(held_out, n_eval_episodes=6, eval_freq=12, verbose=0)
    env = make_vec_env(DISCRETE, 2, seed=0)
    model = PPO("MlpPolicy", env, n_steps=12, batch_size=24, seed=0, device="cpu")
    untrained = copy.deepcopy(model.policy)  # the callback runs before the first update
    model.learn(24, callback)
    returns = []  # the first three episodes of each slot, which evaluate_policy takes
    for seed in (0, 1):
        plain = gym.make(DISCRETE, split="validation")
        for episode in range(3):
            observation, _ = plain.reset(seed=seed, options={"episode": episode})
            for _ in range(6):
                action = untrained.predict(observation, deterministic=True)[0]
                observation, reward, *_ = plain.step(action)
            returns.append(reward)
    assert callback.last_mean_reward == pytest.approx(np.mean(returns), abs=1e-4)


def finish(env):
    """The rewards and last info of the rest of an episode, under seeded actions."""
    env.action_space.seed(0)
    rewards, done = [], False
    while not np.all(done):
        _, reward, done, _, info = env.step(env.action_space.sample())
        rewards.append(reward)
    return rewards, info


@pytest.mark.parametrize("name", [DISCRETE, CONTINUOUS, SOLVER])
def test_common_wrappers_leave_the_episode_as_it_is(name):
    plain, env = gym.make(name), gym.wrappers.RecordEpisodeStatistics(gym.make(name))
    env = gym.wrappers.NormalizeObservation(gym.wrappers.TimeLimit(env, 100))
    env = gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 2))
    env = gym.wrappers.NormalizeReward(gym.wrappers.TimeAwareObservation(env))
    assert len(env.reset(seed=3)[0]) == 2 * len(plain.reset(seed=3)[0]) + 1
    (rewards, expected), (_, info) = finish(plain), finish(env)
    assert info["error_m"] == expected["error_m"]
    assert info["episode"]["r"] == pytest.approx(sum(rewards))


@pytest.mark.parametrize("name", [DISCRETE, CONTINUOUS, SOLVER])
@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 3)])
def test_a_deep_copy_goes_on_alike_and_alone(name, make):
    env = make(name)
    env.reset(seed=0)
    env.step(env.action_space.sample())
    twin = copy.deepcopy(env)
    np.testing.assert_array_equal(finish(twin)[1]["estimate"], finish(env)[1]["estimate"])
    np.testing.assert_array_equal(twin.reset()[0], env.reset()[0])


def test_async_and_sync_vector_envs_agree():
    estimates = []
    for mode, extra in (("sync", {}), ("async", {"context": "spawn"})):
        env = gym.make_vec(DISCRETE, 2, vectorization_mode=mode, vector_kwargs=extra)
        env.reset(seed=0)
        estimates.append(finish(env)[1]["estimate"])
        env.close()
    np.testing.assert_allclose(*estimates, rtol=1e-6)  # a cached kernel may round float32 otherwise
    assert estimates[0].shape == (2, 2)


def test_episode_statistics_of_the_vector_env():
    env = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(DISCRETE, 3))
    env.reset(seed=0)
    for _ in range(13):
        _, rewards, _, _, info = env.step(env.action_space.sample())
    assert info["episode"]["l"].tolist() == [6] * 3
    np.testing.assert_allclose(info["episode"]["r"], rewards)


def test_the_spec_survives_json():
    spec = EnvSpec.from_json(gym.make(DISCRETE, scenario="miso-1ris", pilots=2).spec.to_json())
    assert gym.make(spec).unwrapped.scenario.pilots == 2


def test_stepping_loads_neither_torch_nor_matplotlib():
    program = (
        "import sys, gymnasium\n"
        f"env = gymnasium.make('ris_gym:{DISCRETE}', pilots=1)\n"
        "env.reset()\n"
        "assert env.step([0])[4]['error_m'] > 0\n"
        "assert not {'torch', 'matplotlib', 'ris_agents', 'ris_eval'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
