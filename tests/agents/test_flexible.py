"""One network for many pilots and powers, and training that keeps to its budget."""

import shutil
import time

import numpy as np
import pytest
import torch

import ris_gym
from ris_agents.learned.checkpoint import load_checkpoint
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.trainer import PolicyTrainer
from ris_agents.sb3.recipe import make_sb3_recipe
from ris_agents.training import agent as trained_agents
from ris_agents.training.budget import Budget
from ris_agents.training.run import Run
from ris_eval import evaluate, train
from ris_eval.ranking import label
from ris_eval.sheets import result_row

CPU, SISO = torch.device("cpu"), trained_agents.SHIPPED / "lstm--siso.safetensors"


@pytest.fixture(scope="module")
def flexible(tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "lstm--siso--flexible.safetensors"
    settings = {"flexible": True, "batch_size": 16, "learning_rate": 1e-3}
    train("lstm", "siso", out=out, episodes=16, start_from=SISO, settings=settings)
    return out


def test_it_serves_its_range_where_the_specialised_one_does_not_fit(flexible, monkeypatch):
    shutil.copy(SISO, flexible.parent)
    monkeypatch.setattr(trained_agents, "SHIPPED", flexible.parent)
    assert label(evaluate("lstm", "siso", 2)) == "lstm"
    for fields in ({"pilots": 2, "power_dbm": 15}, {"pilots": 12, "noise_dbm": -120}):
        assert label(evaluate("lstm", "siso", 2, **fields)) == "lstm (flexible)"
    for fields in ({"pilots": 13}, {"power_dbm": 46}):
        with pytest.raises(ris_gym.UnsupportedTask, match="2 to 12 pilots at 15 to 45 dBm"):
            evaluate("lstm", "siso", 2, **fields)
    with pytest.raises(ris_gym.UnsupportedTask, match="another rician_factor"):
        evaluate(flexible, "siso", 2, pilots=3, rician_factor=3)


@pytest.mark.parametrize(("episode", "power_dbm"), [(0, 15), (3, 45)])
def test_less_noise_in_training_is_more_power_in_the_environment(flexible, episode, power_dbm):
    policy = load_checkpoint(flexible)[0]
    trainer = PolicyTrainer(policy.scenario, policy.recipe, CPU)
    trainer.take_weights(flexible)
    trainer._precision = torch.float32
    batch = trainer._simulator(policy.scenario, "test", 0).draw(4)
    trained = trainer.rollout(batch, turn=10).estimates.detach()
    played = evaluate(flexible, "siso", 4, estimator="head", pilots=12, power_dbm=power_dbm)
    np.testing.assert_allclose(played.estimates[episode], trained[episode], atol=1e-2)


@pytest.mark.parametrize(("agent", "task"), [("vqc", "siso-halfwave"), ("lstm", "siso-power")])
def test_more_power_helps_a_transferred_network(agent, task):
    options = {"split": "validation", "estimator": "head", "transfer": True}
    nominal = evaluate(agent, task, 300, **options)
    path = trained_agents.SHIPPED / f"{agent}--{task}.safetensors"
    louder = evaluate(path, task, 300, power_dbm=nominal.scenario.power_dbm + 30, **options)
    assert louder.mean_m < 1.02 * nominal.mean_m


def test_a_set_up_that_takes_all_the_time_still_leaves_a_checkpoint(tmp_path):
    recipe = make_recipe("vqc", "default", {"codewords": 8})
    run, shown = Run(PolicyTrainer(ris_gym.load_scenario("siso"), recipe, CPU), tmp_path / "a"), []
    run.train(Budget(minutes=1), lambda spent, note: shown.append(spent), time.monotonic() - 60)
    assert shown[0] == 0 and shown[-1] == 1 and len(shown) <= 4
    assert evaluate(tmp_path / "a", "siso", 2).control_bits == 6 * 3


def test_batches_do_not_grow_with_the_pilots_or_the_surfaces():
    long = make_sb3_recipe("ppo", False, {}, ris_gym.load_scenario(pilots=1000))
    assert long.n_envs * 1000 <= make_sb3_recipe("ppo", False, {}).n_envs * 6
    assert make_recipe("vqc", "default", {}, ris_gym.load_scenario("desk")).batch_size == 128


def test_specialised_and_flexible_results_share_one_curve():
    results = [evaluate("lstm", "siso", 4, pilots=pilots) for pilots in (4, 6, 8)]
    assert [result.flexible_network for result in results] == [True, False, True]
    assert {result_row(result)["agent"] for result in results} == {"lstm"}
