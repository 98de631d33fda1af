"""The differentiable simulator and training on a GPU, against the CPU. Skipped without one."""

import numpy as np
import pytest
import torch

from ris_agents.learned.checkpoint import load_checkpoint
from ris_eval import TASKS, evaluate, train
from ris_gym import load_scenario
from ris_gym.differentiable import Simulator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SMALL = {"state_size": 32, "sensing_width": 32, "position_width": 32, "batch_size": 16}
SMALL |= {"codewords": 16, "bs_codewords": 4}
IMPAIRED = {"phase_bits": 2, "element_amplitude": [1, 0.8, 0.6, 0.8]}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *((name, {}) for name in ("siso", "miso-2ris", "room", "street", "canyon", "street-link")),
        ("siso", {"measurement": "power"}),
        ("siso", IMPAIRED),
    ],
)
def test_pilots_and_gradients_are_those_of_the_cpu(name, fields):
    outcomes = []
    for device in ("cpu", "cuda"):
        simulator = Simulator(name, device=device, **fields)
        scenario, batch = simulator.scenario, simulator.draw(8)
        shape = (8, scenario.surface_count, scenario.elements)
        phases = torch.tensor(np.random.default_rng(0).uniform(0, 6, shape), requires_grad=True)
        bs = torch.ones(scenario.antennas, dtype=torch.complex64, device=device)
        pilot = batch.pilot(1, torch.exp(1j * phases.to(device)), bs)
        assert pilot.device.type == device
        pilot.abs().sum().backward()
        outcomes.append([batch.positions.cpu(), pilot.detach().cpu(), phases.grad])
    for expected, got in zip(*outcomes, strict=True):
        assert (got - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize(
    ("agent", "name", "fields"),
    [
        ("vqc", "siso", {}),
        ("vqc", "siso", IMPAIRED),
        ("lstm", "siso-power", {}),
        ("dnn-random", "miso-1ris", {}),
        ("vqc", "street", {}),
        ("vqc", "street-link", {}),
        ("lstm", "street-walk", {"frames": 8}),
        ("vqc", "room-tight", {"pilots": 3}),
    ],
)
def test_a_run_on_the_gpu_resumes_and_plays_on_the_cpu(tmp_path, agent, name, fields):
    scenario = load_scenario(TASKS[name].scenario, **fields)
    options = {"scenario": scenario, "out": tmp_path / "a", "settings": SMALL}
    first = train(agent, episodes=64, **options)
    assert first.hardware == torch.cuda.get_device_name()
    train(agent, episodes=128, resume=True, **options)
    weights = load_checkpoint(tmp_path / "a")[0].state_dict().values()
    assert all(each.device.type == "cpu" and each.isfinite().all() for each in weights)
    if agent.startswith("dnn") or name == "siso":
        result = evaluate(tmp_path / "a", scenario=scenario, episodes=4, estimator="head")
        assert np.isfinite(result.errors_m).all()


@pytest.mark.parametrize("agent", ["ppo", "a2c", "recurrent-ppo", "sac"])
def test_stable_baselines3_trains_on_the_gpu(tmp_path, agent):
    pytest.importorskip("sb3_contrib")
    settings = {"n_envs": 8, "validation_episodes": 8}
    made = train(agent, "siso", out=tmp_path / "a", episodes=128, settings=settings)
    assert made.hardware == torch.cuda.get_device_name()
    assert np.isfinite(evaluate(tmp_path / "a", "siso", 4).errors_m).all()
