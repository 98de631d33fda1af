"""The environments under other libraries' checkers and tools."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker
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
    assert 0.4 < np.mean([episode["r"] for episode in model.ep_info_buffer]) < 1
    assert not torch.equal(before, model.policy.action_net.weight)


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_sb3_can_make_its_own_vector_env():
    assert make_vec_env(DISCRETE, 2, seed=0).reset().shape == (2, 49)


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
