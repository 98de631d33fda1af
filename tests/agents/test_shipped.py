"""The checkpoints in the package."""

import numpy as np
import pytest
import torch

import ris_gym
from ris_agents.registry import LEARNED_AGENTS, SB3_AGENTS
from ris_agents.training.agent import SHIPPED
from ris_agents.training.header import describe_checkpoint
from ris_agents.training.tensor_files import read_tensors, write_tensors
from ris_eval import TASKS, evaluate

FAR_FIELD_TASKS = [name for name, task in TASKS.items() if task.scenario.family == "far-field"]
ADAPTIVE_ONLY = ["street", "desk", "room-tight", "siso--flexible", "siso-halfwave--flexible"]
ADAPTIVE_ONLY += ["miso-2ris--flexible"]


def test_they_are_small_and_say_how_they_were_made():
    paths = [SHIPPED / f"{a}--{t}.safetensors" for a in LEARNED_AGENTS for t in FAR_FIELD_TASKS]
    pairs = [f"{agent}--siso" for agent in SB3_AGENTS]
    pairs += [f"ppo--{task}" for task in ("siso-halfwave", "siso-tight", "miso-2ris", "solver")]
    pairs += ["ppo--street"]
    pairs += [f"{agent}--street-{task}" for agent in ("ppo", "lstm") for task in ("walk", "link")]
    pairs += [f"{agent}--{task}" for agent in ("vqc", "lstm") for task in ADAPTIVE_ONLY]
    paths += [SHIPPED / f"{pair}.safetensors" for pair in pairs]
    assert sorted(paths) == sorted(SHIPPED.iterdir())
    sizes = [path.stat().st_size for path in paths]
    assert max(sizes) <= 3e6 and sum(sizes) <= 52e6
    for path in paths:
        scenario, header = describe_checkpoint(path)
        made = header.provenance
        assert made.command.startswith(f"ris-gym train {header.agent} --task {scenario.name}")
        assert made.episodes * scenario.frames > 500 and made.seconds > 1


@pytest.mark.parametrize("task", FAR_FIELD_TASKS)
def test_adapting_beats_both_fixed_baselines_and_not_the_bound(task):
    errors = {
        agent: evaluate(agent, task, 1000, split="validation").mean_m
        for agent in (*LEARNED_AGENTS, "genie")
    }
    assert errors["genie"] < errors["vqc"] < errors["dnn-learned"] < errors["dnn-random"]
    assert errors["lstm"] == pytest.approx(errors["vqc"], rel=0.1)


@pytest.mark.parametrize("agent", SB3_AGENTS)
def test_the_sb3_agents_have_learned(agent):
    ours, random = (evaluate(name, "siso", 1000, split="validation") for name in (agent, "random"))
    assert ours.compare(random).high < 0 and ours.training_seconds > 1


def test_more_surfaces_give_a_smaller_error():
    one, two, three = (evaluate("vqc", f"miso-{k}ris", 1000, split="validation") for k in "123")
    assert one.rmse_m > two.rmse_m > three.rmse_m


def test_another_scenario_needs_a_flexible_network_or_training_or_transfer():
    result = evaluate("vqc", "siso", 500, split="validation", pilots=4)
    assert result.flexible_network and result.transferred_from is None and result.rmse_m < 1.6
    with pytest.raises(
        ris_gym.UnsupportedTask, match="train vqc --task siso --set pilots=14 --out"
    ):
        evaluate("vqc", "siso", 10, pilots=14)
    with pytest.raises(ris_gym.UnsupportedTask, match="train vqc --task siso-tight"):
        evaluate("vqc", "siso-tight", 10, pilots=4)  # the flexible codebook is too large for it
    result = evaluate("vqc", "siso", 500, pilots=4, transfer=True)
    assert result.transferred_from == "siso" and not result.flexible_network and result.rmse_m < 3
    with pytest.raises(ris_gym.UnsupportedTask, match="train vqc --task canyon"):
        evaluate("vqc", "canyon", 10, transfer=True)


@pytest.mark.parametrize(
    ("agent", "task", "median_m"),
    [("ppo", "street", 0.4), ("vqc", "street", 0.25), ("vqc", "room-tight", 0.02)],
)
def test_those_for_sites_find_their_users(agent, task, median_m):
    assert evaluate(agent, task, 24, split="validation").median_m < median_m


def test_a_built_in_codebook_that_another_processor_shaped_is_still_the_same_one(tmp_path):
    header, tensors = read_tensors(SHIPPED / "ppo--siso.safetensors", "checkpoint")
    write_tensors(tmp_path / "a", "checkpoint", header | {"codebook_sha256": "0" * 64}, tensors)
    assert evaluate(tmp_path / "a", "siso", 4).transferred_from is None
    with pytest.raises(ris_gym.UnsupportedTask, match="another codebook"):
        evaluate(tmp_path / "a", "siso", 4, codebook="dft")


def test_the_learned_solver_does_not_depend_on_the_threads():
    before, estimates = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            estimates.append(evaluate("ppo", "solver", 100, split="validation").estimates)
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*estimates)
