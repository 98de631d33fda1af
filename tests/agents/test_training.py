"""Training runs, resuming, and checkpoints."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import DISCRETE
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ris_gym
from ris_agents import load_agent
from ris_agents.learned.checkpoint import load_checkpoint, save_checkpoint
from ris_agents.learned.optimisers import Optimisers
from ris_agents.learned.policy import Policy
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.trainer import PolicyTrainer
from ris_agents.training.budget import Budget
from ris_agents.training.header import Provenance
from ris_agents.training.run import Run
from ris_agents.training.tensor_files import read_header, read_tensors, write_tensors
from ris_agents.training.trainer import Validation
from ris_eval import TASKS, evaluate, train
from ris_gym.differentiable import Simulator

SMALL = {"state_size": 32, "sensing_width": 32, "position_width": 32, "batch_size": 128}
TINY = SMALL | {"codewords": 16, "bs_codewords": 4, "codebook_free_share": 0.5}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "vqc.safetensors"
    train("vqc", "siso-tight", out=out, episodes=50_000, settings=SMALL | {"learning_rate": 0.01})
    return out


@pytest.mark.parametrize("agent", ["vqc", "lstm", "dnn-random", "dnn-learned"])
@pytest.mark.parametrize("scenario", ["siso-power", "miso-1ris"])
def test_torchs_default_dtype_changes_neither_training_nor_play(tmp_path, agent, scenario):
    task, estimates = TASKS[scenario], []
    for dtype in (torch.float32, torch.float64):
        torch.set_default_dtype(dtype)
        try:
            recipe = make_recipe(agent, "default", TINY | {"batch_size": 8})
            trainer = PolicyTrainer(task.scenario, recipe, torch.device("cpu"))
            if not trainer.complete:
                trainer.finish_building(1, 64)
            trainer.step(8, 0, 0)
            trainer.validate(2)
            trainer.save(tmp_path / "a", Provenance(command=""))
            estimates.append(evaluate(tmp_path / "a", scenario, 2, estimator="head").estimates)
            assert torch.get_default_dtype() == dtype
        finally:
            torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(*estimates)


def test_a_checkpoint_that_names_a_removed_setting_opens():
    path = Path(__file__).parents[1] / "stored/v1/vqc.safetensors"
    stored = read_header(path, "checkpoint")["recipe"]
    del stored["position_moves_codewords"]
    assert load_checkpoint(path)[0].recipe.model_dump(include=set(stored)) == stored


def test_a_run_that_names_a_removed_setting_resumes_with_a_numpy_budget(tmp_path):
    options = {"out": tmp_path / "a", "settings": SMALL | {"batch_size": 8}}
    train("lstm", "siso", episodes=8, **options)
    state = tmp_path / "a.run/state.safetensors"
    header, tensors = read_tensors(state, "training state")
    header["recipe"]["position_moves_codewords"] = False
    write_tensors(state, "training state", header, tensors)
    train("lstm", "siso", episodes=np.int64(16), minutes=np.int64(9), resume=True, **options)
    assert read_header(state, "training state")["counters"]["episodes"] == 16


def test_a_resumed_run_keeps_settings_that_are_no_longer_the_defaults(tmp_path):
    earlier = SMALL | {"batch_size": 8, "bound_weight": 0}
    train("lstm", "siso", out=tmp_path / "a", episodes=8, settings=earlier)
    train("lstm", "siso", out=tmp_path / "a", episodes=16, resume=True)
    state = read_header(tmp_path / "a.run/state.safetensors", "training state")
    assert state["counters"]["steps"] == 2 and state["recipe"]["bound_weight"] == 0
    with pytest.raises(ris_gym.InputError, match="Cannot resume"):
        train("lstm", "siso", out=tmp_path / "a", episodes=24, resume=True, preset="paper")


def test_a_short_run_learns_and_records_itself(trained):
    result = evaluate(trained, "siso-tight", 2000, split="validation")
    assert result.rmse_m < 4.5  # random choice among 64 aimed beams gives 5.6
    assert (result.track, result.control_bits, result.estimator) == (
        "own codebook",
        18,
        "posterior",
    )
    assert evaluate(trained, "siso-tight", 2000, estimator="head").rmse_m < 8
    made = load_checkpoint(trained)[1]
    assert 40_000 < made.episodes <= 50_000 and made.seconds > 0 and "siso-tight" in made.command
    curves = EventAccumulator(f"{trained}.run").Reload()
    errors = [point.value for point in curves.Scalars("validation/rmse_m")]
    assert errors[-1] < errors[0] / 2 and made.validation_rmse_m in map(pytest.approx, errors)
    assert 16 < curves.Scalars("codewords_in_use/ris")[-1].value <= 64


@pytest.mark.parametrize("agent", ["vqc", "lstm", "dnn-random", "dnn-learned"])
def test_the_agent_in_the_env_does_what_the_policy_did_in_training(tmp_path, agent):
    train(agent, "miso-2ris", out=tmp_path / "a", episodes=500, settings=TINY)
    policy, _ = load_checkpoint(tmp_path / "a")
    rollout = policy.rollout(Simulator("miso-2ris", "test").draw(30), quantise=agent == "vqc")
    result = evaluate(tmp_path / "a", "miso-2ris", 30, estimator="head", batch_size=16)
    np.testing.assert_allclose(result.estimates, rollout.estimates.detach(), atol=1e-3)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    def run(name, stop_at=2.0, resume=False):
        def report(spent, note):
            if spent > stop_at:
                raise KeyboardInterrupt

        recipe = make_recipe("vqc", "default", TINY | {"batch_size": 16})
        scenario = ris_gym.load_scenario("siso", pilots=2)
        Run(
            PolicyTrainer(scenario, recipe, torch.device("cpu")), tmp_path / name, resume=resume
        ).train(Budget(1000), report)
        return load_checkpoint(tmp_path / name)[0].state_dict()

    for stop_at, resume in ((0.3, False), (0.83, True)):
        with pytest.raises(KeyboardInterrupt):
            run("broken", stop_at, resume)
    torch.testing.assert_close(run("broken", resume=True), run("whole"), rtol=0, atol=0)


def test_the_command_survives_a_kill(command):
    arguments = ["train", "lstm", "--task", "siso-tight", "--out", "a.safetensors"]
    arguments += [f"--with={name}={value}" for name, value in SMALL.items()]
    process = subprocess.Popen([sys.executable, "-m", "ris_eval", *arguments, "--episodes=12000"])
    while not Path("a.safetensors").exists() and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    assert process.wait() != 0
    assert command(*arguments)[0] == 2
    status, _, err = command(*arguments, "--resume", "--with", "learning_rate=0.5")
    assert status == 2 and "another learning_rate" in err
    assert command(*arguments, "--resume")[0] == 0
    state = read_header("a.safetensors.run/state.safetensors", "training state")
    assert state["counters"]["episodes"] == 12_000
    assert load_checkpoint("a.safetensors")[1].command.startswith("ris-gym train lstm --task")


def test_a_time_budget_ends_the_run_with_a_codebook(tmp_path):
    made = train("vqc", out=tmp_path / "a", minutes=0.005, settings=TINY)
    assert made.episodes < 2_000_000 and len(load_agent(tmp_path / "a").codebook.ris) == 16


def test_a_run_can_start_from_a_checkpoint(tmp_path, trained):
    options = {"episodes": 256, "start_from": trained}
    made = train("vqc", "siso-tight", out=tmp_path / "a", settings=SMALL, **options)
    assert made.started_from == load_checkpoint(trained)[1]
    assert made.episodes > made.started_from.episodes and made.validation_rmse_m < 8
    with pytest.raises(ris_gym.InputError, match="another shape"):
        train("vqc", "miso-1ris", out=tmp_path / "b", **options)


def test_going_on_from_a_vqc_keeps_its_codebook_and_its_error(tmp_path, trained):
    train("vqc", "siso-tight", out=tmp_path / "a", episodes=4096, start_from=trained)
    before, after = (load_agent(path).codebook.ris for path in (trained, tmp_path / "a"))
    assert np.abs(before - after).max() < 0.01
    errors = [
        evaluate(path, "siso-tight", 2000, estimator="head") for path in (trained, tmp_path / "a")
    ]
    assert errors[1].mean_m < 1.02 * errors[0].mean_m


@pytest.mark.parametrize(
    ("losses", "margin", "kept"),
    [
        ([5, 3, 3.2, 3.1], 0, 3),
        ([5, 3, 3.2, 3.1], 0.3, 3.1),
        ([5, 3, 3.2, 3.4], 0.3, 3.2),  # small steps up do not add up
        ([5, 3, math.nan], 0.3, 3),
    ],
)
def test_the_latest_policy_is_kept_unless_one_was_clearly_better(tmp_path, losses, margin, kept):
    recipe = make_recipe("lstm", "default", SMALL | {"batch_size": 4})
    trainer = PolicyTrainer(ris_gym.load_scenario("siso", pilots=1), recipe, torch.device("cpu"))
    results = (Validation(loss, loss, loss, {}, margin=margin) for loss in losses)
    trainer.validate = lambda episodes: next(results)
    Run(trainer, tmp_path / "a").train(Budget(4 * len(losses)), lambda spent, note: None)
    assert load_checkpoint(tmp_path / "a")[1].validation_rmse_m == kept


def test_the_margin_is_about_two_standard_errors_and_needs_a_falling_rate(trained):
    scenario = TASKS["siso-tight"].scenario
    trainer, steady = (
        PolicyTrainer(scenario, make_recipe("lstm", "default", SMALL | more), torch.device("cpu"))
        for more in ({}, {"schedule": "constant"})
    )
    trainer.take_weights(trained)
    with torch.no_grad():
        batches = [trainer.simulator.draw(400) for _ in range(40)]
        losses = [float(trainer.policy.task_loss(trainer.rollout(x), x)) for x in batches]
    assert trainer.validate(400).margin == pytest.approx(2 * np.std(losses), rel=0.35)
    assert steady.validate(400).margin == 0


def test_a_gradient_that_is_not_finite_leaves_the_weights_finite():
    recipe = make_recipe("lstm", "default", SMALL)
    policy = Policy.untrained(TASKS["siso"].scenario, recipe)
    updates, batch = Optimisers(policy, torch.float32), Simulator("siso").draw(4)
    for poison in (math.nan, math.inf):
        loss = policy.task_loss(policy.rollout(batch, False), batch)
        updates.step(loss * poison, 100, 0)
    assert all(weight.isfinite().all() for weight in policy.parameters())


def test_an_interrupted_save_leaves_the_last_good_checkpoint(tmp_path, trained, monkeypatch):
    policy, made = load_checkpoint(trained)
    save_checkpoint(path := tmp_path / "a", policy, made)
    assert path.read_bytes() == trained.read_bytes()

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_checkpoint(path, policy, made.model_copy(update={"episodes": 1}))
    assert path.read_bytes() == trained.read_bytes() and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: b"\x80\x04cos\nsystem\n.", "not safetensors"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: safetensors.torch.save({"w": torch.ones(2)}), "not a ris-gym checkpoint"),
        (lambda data: data.replace(b'format_version\\": 1', b'format_version\\": 7'), "version 7"),
        (lambda data: data.replace(b'state_size\\": 32', b'state_size\\": 33'), "do not fit"),
    ],
)
def test_bad_checkpoints_are_explained(tmp_path, trained, damage, message):
    (tmp_path / "bad.safetensors").write_bytes(damage(trained.read_bytes()))
    with pytest.raises(ris_gym.InputError, match=rf"bad\.safetensors.*{message}"):
        evaluate(tmp_path / "bad.safetensors", "siso-tight", 1)


def test_another_scenario_is_refused_unless_transfer_is_asked_for(command, trained):
    arguments = ["evaluate", trained, "--task", "siso-tight", "--set", "pilots=4", "--episodes", 5]
    status, _, err = command(*arguments)
    assert status == 2 and "ris-gym train vqc --task siso-tight --set pilots=4 --out" in err
    assert (
        json.loads(command(*arguments, "--transfer", "--json")[1])["transferred_from"]
        == "siso-tight"
    )
    assert command("evaluate", trained, "--task", "miso-1ris", "--transfer")[0] == 2


@pytest.mark.parametrize("out", ["learned.npz", "learned.mat"])
def test_a_learned_codebook_serves_other_agents(command, trained, out):
    assert command("export-codebook", trained, "--out", out)[0] == 0
    exported = gym.make(DISCRETE, codebook=out).unwrapped.codebook
    np.testing.assert_array_equal(exported.ris, load_agent(trained).codebook.ris)
    assert evaluate("random", "siso-tight", 3, codebook=out).task == f"siso-tight ({out} codebook)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("random", "trainable agent"),
        ("vqc --preset papr", "Did you mean 'paper'"),
        ("vqc --with batchsize=3", "Did you mean 'batch_size'"),
        ("vqc --minutes 0", "positive"),
        ("vqc --task street --with bound_weight=1", "narrowband"),
        ("lstm --with shortlist=4", "shortlist is for vqc"),
        ("vqc --episodes 0", "at least 1"),
        ("vqc --device tpu", "not available"),
        ("vqc --task siso-tight --with codewords=65", "at most 64"),
    ],
)
def test_training_mistakes_leave_nothing_behind(command, arguments, message):
    status, _, err = command("train", *arguments.split(), "--out", "a")
    assert status == 2 and message in err and not list(Path().iterdir())
