"""Stable-Baselines3's conventions, and scoring a model only the way it was trained."""

import io

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, SOLVER
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import ris_gym
from ris_agents import SB3Agent, make_sb3_env
from ris_agents.registry import SB3_AGENTS
from ris_agents.sb3.recipe import make_sb3_recipe
from ris_agents.sb3.trainer import SB3Trainer
from ris_agents.training.header import Provenance
from ris_eval import evaluate
from ris_gym import InputError, UnsupportedTask

CPU = torch.device("cpu")


def reloaded(model, env=None):
    file = io.BytesIO()
    model.save(file)
    return type(model).load(io.BytesIO(file.getvalue()), env)


def errors_in(env, model):
    """The errors of the model's first episodes, by Stable-Baselines3's own means."""
    observations, dones = env.reset(), [False]
    while not dones[0]:
        observations, _, dones, infos = env.step(model.predict(observations, deterministic=True)[0])
    return [info["error_m"] for info in infos]


def test_each_slot_gets_its_own_reset_options():
    def positions(options):
        env = make_sb3_env(n_envs=2, seed=0, pilots=1)
        env.set_options(options)
        env.reset()
        return [info["position"].tolist() for info in env.step(np.zeros((2, 1), int))[3]]

    centre = ris_gym.load_scenario("siso").area.centre
    here, there, free = centre.tolist(), (centre + 1).tolist(), positions(None)
    assert positions([{"position": here}, {}]) == [here, free[1]]
    assert positions([{}, {"position": here}]) == [free[0], here]
    assert positions([{"position": here}, {"position": there}]) == [here, there]
    assert positions({"position": [here, there]}) == [here, there]
    assert positions({"position": here}) == [here, here]
    assert positions({"episode": 1})[0] == free[1]
    for wrong in ([{"episode": 1}, {}], [{}, {"episode": 1}], [{"position": here}]):
        with pytest.raises(InputError, match="slots"):
            positions(wrong)


@pytest.mark.parametrize("option", [{"autoreset_mode": "SameStep"}, {"vectorization_mode": "sync"}])
def test_the_vec_env_refuses_another_way_to_batch_or_reset(option):
    with pytest.raises(InputError, match="its own batching"):
        make_sb3_env(**option)


@pytest.mark.parametrize("scenario", ["siso", "miso-1ris"])
def test_dqn_trains_on_discrete_actions_and_is_scored(scenario):
    options = {"n_envs": 4, "seed": 0, "scenario": scenario, "actions": "discrete"}
    model = DQN("MlpPolicy", make_sb3_env(**options), buffer_size=99, learning_starts=8, seed=0)
    before = model.q_net.parameters_to_vector()
    model.learn(48)
    assert (before != model.q_net.parameters_to_vector()).any()
    result = evaluate(model, scenario, 4)
    expected = errors_in(make_sb3_env(split="test", **options), model)
    np.testing.assert_allclose(result.errors_m, expected, atol=1e-4)
    assert result.track == "shared codebook"


def test_discrete_actions_are_sampled_as_indices_are():
    kinds = ("discrete", "multi-discrete")
    models = [A2C("MlpPolicy", gym.make(DISCRETE, actions=kind), seed=0) for kind in kinds]
    results = [evaluate(SB3Agent(model, deterministic=False), episodes=8) for model in models]
    np.testing.assert_array_equal(*(result.estimates for result in results))


@pytest.fixture(scope="module")
def normalised():
    env = VecNormalize(make_sb3_env(n_envs=4, codebook="dft"))
    return A2C("MlpPolicy", env, seed=0).learn(40)


def test_a_bare_model_is_refused_until_its_training_is_stated(normalised):
    bare = reloaded(normalised)
    facts = {"normaliser": normalised.get_env(), "scenario": "siso", "codebook": "dft"}
    with pytest.raises(InputError, match="state the normaliser, codebook, scenario"):
        evaluate(bare, episodes=8)
    for left_out in facts:
        others = {name: fact for name, fact in facts.items() if name != left_out}
        with pytest.raises(InputError, match=f"state the {left_out} that"):
            evaluate(SB3Agent(bare, **others), episodes=8)
    stated, expected = (
        evaluate(SB3Agent(bare, **facts), episodes=8),
        evaluate(normalised, episodes=8),
    )
    np.testing.assert_array_equal(stated.estimates, expected.estimates)
    with pytest.raises(UnsupportedTask, match="trained on 'siso'"):
        evaluate(SB3Agent(bare, **facts), "siso-halfwave", 8)
    with pytest.raises(InputError, match="a VecNormalize or None"):
        SB3Agent(bare, normaliser="normaliser.pkl")


@pytest.mark.parametrize(("name", "facts"), [(DISCRETE, {"codebook": None}), (CONTINUOUS, {})])
def test_none_states_no_normaliser_and_the_default_codebook(name, facts):
    model = A2C("MlpPolicy", gym.make(name), seed=0)
    agent = SB3Agent(reloaded(model), normaliser=None, scenario="siso", **facts)
    stated, expected = evaluate(agent, episodes=2), evaluate(model, episodes=2)
    np.testing.assert_array_equal(stated.estimates, expected.estimates)
    assert stated.track == expected.track


@pytest.mark.parametrize("wrap", [lambda env: env, VecNormalize])
def test_a_model_loaded_into_an_env_without_its_statistics_is_refused(normalised, wrap):
    with pytest.raises(InputError, match="VecNormalize whose statistics"):
        evaluate(reloaded(normalised, wrap(make_sb3_env(codebook="dft"))), episodes=1)


class Negated(gym.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return -observation, *rest


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


@pytest.mark.parametrize(
    "make",
    [
        lambda: Negated(gym.make(DISCRETE)),
        lambda: Doubled(Negated(gym.make(DISCRETE).unwrapped)),
        lambda: DummyVecEnv([lambda: gym.make(DISCRETE), lambda: Negated(gym.make(DISCRETE))]),
        lambda: gym.wrappers.StickyAction(gym.make(DISCRETE), 0.5),
        lambda: VecNormalize(VecNormalize(make_sb3_env())),
    ],
)
def test_a_wrapper_that_may_change_observations_or_actions_is_refused(make):
    with pytest.raises(UnsupportedTask, match="has a wrapper"):
        evaluate(A2C("MlpPolicy", make()), episodes=1)


def test_wrappers_of_rewards_and_statistics_are_let_through():
    env = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.NormalizeReward(gym.make(DISCRETE)))
    models = [A2C("MlpPolicy", each, seed=0) for each in (Doubled(env), gym.make(DISCRETE))]
    np.testing.assert_array_equal(*(evaluate(model, episodes=2).estimates for model in models))


def test_the_manuals_id_works_in_a_fresh_process_whose_wrappers_are_seen_too():
    class Local(gym.Wrapper):  # as in a notebook, it cannot be imported there
        def reset(self, **arguments):
            return self.env.reset(**arguments)

    options = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "spawn"}}
    env = make_vec_env(f"ris_gym:{DISCRETE}", wrapper_class=Local, **options)
    model = A2C("MlpPolicy", env)
    try:
        assert env.reset().shape == make_sb3_env(f"ris_gym:{DISCRETE}").reset().shape
        with pytest.raises(UnsupportedTask, match="its own step or reset"):
            evaluate(model, episodes=1)
    finally:
        env.close()
    with pytest.raises(InputError, match="no open environment"):
        evaluate(model, episodes=1)


@pytest.mark.parametrize(
    ("task", "slots", "message"),
    [
        ("siso", [{}, {"power_dbm": 0}], "another power_dbm"),
        ("siso", [{"assumed_scenario": "siso-halfwave"}], "with another"),
        ("siso", [{}, {"codebook": "dft"}], "different codebooks"),
        ("solver", [{"evaluations": 800}], "another number of evaluations"),
        ("solver", [{"codebook": "dft"}], "another codebook"),
    ],
)
def test_other_conditions_of_training_are_noticed(task, slots, message):
    name = SOLVER if task == "solver" else DISCRETE
    env = DummyVecEnv([lambda options=options: gym.make(name, **options) for options in slots])
    with pytest.raises(UnsupportedTask, match=message):
        evaluate(A2C("MlpPolicy", env), task, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("agent", ["ppo", "recurrent-ppo"])
@pytest.mark.parametrize("pilots", [1, 4, 5, 6, 13])
def test_default_batches_divide_an_update_for_any_number_of_pilots(agent, pilots):
    recipe = make_sb3_recipe(agent, False, {"validation_episodes": 1})
    model = SB3Trainer(ris_gym.load_scenario("siso", pilots=pilots), recipe, None, CPU).model
    assert model.n_steps * model.n_envs % model.batch_size == 0
    assert 1 / 3 <= model.batch_size / recipe.batch_size <= 1.5
    assert pilots != 6 or model.batch_size == recipe.batch_size


@pytest.mark.parametrize("agent", SB3_AGENTS)
def test_torchs_default_dtype_changes_no_stable_baselines3_agent(tmp_path, agent):
    settings = {"n_envs": 2, "width": 8, "validation_episodes": 2, "gradient_steps": 1}
    recipe, estimates = make_sb3_recipe(agent, False, settings), []
    for dtype in (torch.float32, torch.float64):
        torch.set_default_dtype(dtype)
        try:
            trainer = SB3Trainer(ris_gym.load_scenario("siso"), recipe, None, CPU)
            trainer.step(8, 0, 0)
            trainer.restore(trainer.tensors())
            trainer.validate(2)
            trainer.save(tmp_path / "a", Provenance(command=""))
            estimates.append(evaluate(tmp_path / "a", episodes=2).estimates)
        finally:
            torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(*estimates)
