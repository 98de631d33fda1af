"""The Stable-Baselines3 adapter, agents and training."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, SOLVER
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import ris_gym
from ris_agents import SB3Agent, load_agent, make_sb3_env
from ris_agents.registry import SB3_AGENTS
from ris_agents.sb3.recipe import make_sb3_recipe
from ris_agents.sb3.trainer import SB3Trainer
from ris_agents.training.budget import Budget
from ris_agents.training.header import Provenance
from ris_agents.training.run import Run
from ris_eval import TASKS, evaluate, train

TINY = {"n_envs": 8, "batch_size": 24, "width": 16, "validation_episodes": 16, "gradient_steps": 1}


def trainer(agent, task="siso-tight"):
    task = TASKS[task]
    recipe = make_sb3_recipe(agent, bool(task.evaluations), TINY)
    return SB3Trainer(task.scenario, recipe, task.evaluations, torch.device("cpu"))


@pytest.mark.parametrize(
    ("name", "options"),
    [(DISCRETE, {"reward": "dense"}), (CONTINUOUS, {}), (SOLVER, {"evaluations": 2400})],
)
def test_the_vec_env_does_what_sb3s_own_does(name, options):
    ours = make_sb3_env(name, 1, seed=4, **options)
    theirs = DummyVecEnv([lambda: Monitor(gym.make(name, **options))])
    theirs.seed(4)
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    for _ in range(13):
        action = theirs.action_space.sample()[None]
        (*arrays, (info,)), (*expected, (wanted,)) = ours.step(action), theirs.step(action)
        for got, array in zip(arrays, expected, strict=True):
            assert got.dtype == array.dtype
            np.testing.assert_allclose(got, array, atol=1e-4)
        assert info.keys() == wanted.keys()
        if "episode" in wanted:
            assert info["episode"]["l"] == wanted["episode"]["l"] == 6
            assert info["episode"]["r"] == pytest.approx(wanted["episode"]["r"], abs=1e-4)
            key = "terminal_observation"
            np.testing.assert_allclose(info[key], wanted[key], atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_users_model_goes_into_evaluate_with_its_normalisation_and_codebook():
    options = {"codebook": "dft", "observation": "pilot"}
    model = PPO("MlpPolicy", VecNormalize(make_sb3_env(n_envs=8, **options)), n_steps=8, seed=0)
    model.learn(128)
    result = evaluate(model, episodes=8)
    assert (result.track, result.agent) == ("own codebook", "PPO")

    env = VecNormalize(make_sb3_env(n_envs=8, seed=0, split="test", **options), training=False)
    env.obs_rms, errors = model.get_vec_normalize_env().obs_rms, []
    evaluate_policy(model, env, 8, callback=lambda v, _: errors.append(v["info"].get("error_m")))
    np.testing.assert_allclose(result.errors_m, errors[-8:], atol=1e-4)
    with pytest.raises(ris_gym.UnsupportedTask, match="another power_dbm"):
        evaluate(model, episodes=8, power_dbm=10)
    with pytest.raises(ris_gym.UnsupportedTask, match="do not fit"):
        evaluate(A2C("MlpPolicy", gym.make(DISCRETE)), episodes=8, pilots=2, transfer=True)
    with pytest.raises(ris_gym.UnsupportedTask, match="ObservationWrapper"):
        evaluate(
            A2C("MlpPolicy", gym.wrappers.NormalizeObservation(gym.make(DISCRETE))), episodes=1
        )


@pytest.mark.parametrize("agent", ["ppo", "recurrent-ppo"])
def test_sampling_is_seeded_and_independent_of_the_batch(agent):
    model = trainer(agent).model
    whole, parts = (
        evaluate(SB3Agent(model, False), "siso-tight", 600, batch_size=n) for n in (600, 77)
    )
    np.testing.assert_allclose(whole.estimates, parts.estimates, atol=1e-4)
    uniform = evaluate("random", "siso-tight", 600)  # which is what an untrained policy samples
    assert whole.mean_m == pytest.approx(uniform.mean_m, rel=0.15)


@pytest.mark.parametrize(
    ("agent", "task"), [*((name, "miso-2ris") for name in SB3_AGENTS), ("ppo", "solver")]
)
def test_a_checkpoint_plays_as_it_was_validated_with_no_pickle(tmp_path, monkeypatch, agent, task):
    learner = trainer(agent, task)
    learner.step(100, 0, 0)
    expected = learner.validate(16).rmse_m
    learner.save(tmp_path / "a", Provenance(command=""))
    for module, name in ((pickle, "load"), (pickle, "loads"), (torch, "load")):
        monkeypatch.delattr(module, name)
    result = evaluate(tmp_path / "a", task, 16, split="validation")
    assert result.rmse_m == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("agent", ["a2c", "sac"])
def test_a_run_resumes_with_its_weights_and_place(tmp_path, agent):
    first, second = trainer(agent), trainer(agent)
    Run(first, tmp_path / "a").train(Budget(32), lambda *_: None)
    run = Run(second, tmp_path / "a", resume=True)
    torch.testing.assert_close(second.tensors(), first.tensors(), rtol=0, atol=0)
    run.train(Budget(64), lambda *_: None)
    assert (first.episode, second.episode) == (32, 64)


def test_a_short_run_learns_and_is_refused_elsewhere(tmp_path):
    settings = {"n_envs": 128, "width": 32, "learning_rate": 0.01, "validation_episodes": 128}
    train("ppo", "siso-tight", out=tmp_path / "a", episodes=15_000, settings=settings)
    ours, random = (evaluate(agent, "siso-tight", 2000) for agent in (tmp_path / "a", "random"))
    assert ours.compare(random).high < 0 and ours.track == "shared codebook"
    assert load_agent(tmp_path / "a").provenance.command.startswith("ris-gym train ppo")
    with pytest.raises(ris_gym.UnsupportedTask, match="another codebook"):
        evaluate(tmp_path / "a", "siso-tight", 1, codebook="dft")
    with pytest.raises(ris_gym.UnsupportedTask, match="train ppo --task room"):
        evaluate("ppo", "room", 1, transfer=True)
