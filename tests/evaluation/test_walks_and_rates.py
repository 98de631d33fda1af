"""Moving users and the rate objective, from agents and training to saved results and pictures."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLES
from PIL import Image

import ris_gym
from ris_eval import evaluate, load_result, train
from ris_eval.ranking import Board
from ris_eval.records import save_result
from ris_eval.statistics import summarise
from ris_eval.verification import verify

WALK, RATE = {"frames": 4, "pilots": 2}, {"objective": "rate", "pilots": 2}
SOHRABI = {"scenario": f"{EXAMPLES}/sohrabi/model.py:SITE"}


def test_a_walk_has_an_error_for_each_scored_frame_whatever_the_agent_and_the_batch():
    result = evaluate("bayes", "siso", 3, **WALK)
    assert result.errors_m.shape == (3, 3) and result.control_bits == 8 * 6
    np.testing.assert_allclose(
        np.linalg.norm(result.estimates - result.positions, axis=2), result.errors_m
    )
    np.testing.assert_allclose(
        evaluate("bayes", "siso", 3, batch_size=1, **WALK).errors_m, result.errors_m, 1e-3
    )
    whole = evaluate("ekf", "siso", 3, warm_up_frames=0, **WALK)
    np.testing.assert_array_equal(whole.positions[:, 1:], result.positions)


def test_intervals_count_episodes_and_not_frames():
    generator, truth = np.random.default_rng(0), {"median_m": 1, "mean_m": np.exp(0.13)}
    errors = np.exp(
        generator.normal(0, 0.5, (200, 60, 1)) + generator.normal(0, 0.1, (200, 60, 20))
    )
    runs = [summarise(each) for each in errors]
    for name, value in truth.items():
        assert 0.9 < np.mean([run[name].low < value < run[name].high for run in runs]) < 0.995


@pytest.mark.parametrize("fields", [WALK, RATE, WALK | RATE])
def test_a_saved_result_opens_and_verifies_and_a_forged_one_does_not(fields, tmp_path):
    result, path = evaluate("random", "siso", 12, **fields), tmp_path / "result.json"
    save_result(result, path)
    saved = load_result(path)
    np.testing.assert_allclose(saved.outcomes, result.outcomes, rtol=1e-4)
    np.testing.assert_allclose(saved.positions, result.positions)
    assert verify(saved).agrees
    other = evaluate("random", "siso", 12, seed=1, **fields)
    save_result(other, path, overwrite=True)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"seed": 0}))
    assert not verify(load_result(path)).agrees


@pytest.mark.parametrize("task", ["siso-halfwave", "miso-2ris"])
def test_the_belief_gives_a_data_beam_to_agents_that_only_locate(task):
    class Blind(ris_gym.Agent):
        continuous = chooses_beam = True

        def act(self, step):
            return step.rng.random(*self.problem.action_space.shape) * 2 - 1

    agents = (Blind, "random", "spotlight", "genie")
    blind, coded, free, genie = (evaluate(x, task, 24, objective="rate") for x in agents)
    assert blind.rate < coded.rate < free.rate < genie.rate and free.rate_share > 0.98
    assert genie.rate_share == 1 and free.compare(blind).low > 0 and np.isnan(free.rmse_m)
    assert Board(free.task, [blind, free, genie]).best()[0].result is free


@pytest.mark.parametrize(
    ("agent", "where", "settings"),
    [
        ("vqc", {"task": "miso-2ris"} | WALK | RATE, {"codewords": 8, "bs_codewords": 4}),
        ("lstm", WALK, {"readout": "head"}),
        ("dnn-learned", WALK, {}),
        ("dnn-random", SOHRABI, {}),
        ("ppo", SOHRABI, {"n_envs": 4}),
        ("recurrent-ppo", {"frames": 2, "pilots": 1}, {"n_envs": 4, "validation_episodes": 2}),
    ],
)
def test_a_checkpoint_plays_as_it_did_in_validation(agent, where, settings, tmp_path):
    made = train(agent, out=tmp_path / "a.safetensors", episodes=8, settings=settings, **where)
    frames, count = where.get("frames", 1), settings.get("validation_episodes")
    count = count or int(np.ceil(256 / frames**0.5))
    scored = {} if "ppo" in agent else {"warm_up_frames": 0, "transfer": True}
    result = evaluate(
        tmp_path / "a.safetensors", episodes=count, split="validation", **where, **scored
    )
    assert (made.validation_rate or made.validation_rmse_m) == pytest.approx(
        result.rmse_m if result.rates is None else result.rate, rel=0.03
    )


def test_a_network_learns_the_data_beam(tmp_path):
    train("lstm", out=tmp_path / "a.safetensors", episodes=2500, pilots=5, **SOHRABI)
    assert evaluate(tmp_path / "a.safetensors", episodes=500, pilots=5, **SOHRABI).rate_share > 0.6


def test_sweeps_tables_and_animations_take_both(command):
    Path("s.toml").write_text(
        'episodes = 3\n[grid]\nagent = "random"\npilots = 1\nframes = 2\n'
        'objective = ["position", "rate"]\n'
    )
    assert command("sweep", "s.toml")[0] == 0
    located, served = np.genfromtxt("s.csv", delimiter=",", names=True)
    assert located["rmse_m"] > 0 and served["rate_low"] <= served["rate"] and served["gain_db"] > 0
    status, said, _ = command(
        "render",
        "random",
        "--set",
        "frames=2",
        "--set",
        "objective=rate",
        "--set",
        "pilots=2",
        "--out",
        "a.gif",
    )
    assert status == 0 and "of the genie's" in said and Image.open("a.gif").n_frames == 3
