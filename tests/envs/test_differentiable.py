"""The public torch simulator."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS

import ris_gym
from ris_gym.differentiable import Simulator


@pytest.mark.parametrize(
    "options",
    [
        {"scenario": "siso", "phase_bits": 2, "failed_fraction": 0.2},
        {"scenario": "miso-2ris", "measurement": "power"},
        {"scenario": "room", "pilots": 3},
    ],
    ids=str,
)
def test_it_gives_the_environment_s_pilots_with_gradients(options):
    simulator = Simulator(split="test", seed=5, **options)
    env = gym.make_vec(CONTINUOUS, 4, split="test", estimator=None, **options)
    simulator.draw(3)
    batch, scenario = simulator.draw(4), env.scenario
    env.reset(seed=5, options={"episode": 3})
    env.action_space.seed(0)
    for t in range(scenario.pilots):
        phases = torch.tensor(env.action_space.sample(), requires_grad=True)
        probe, size = torch.exp(1j * np.pi * phases), scenario.surface_count * scenario.elements
        ris = probe[:, -size:].reshape(4, scenario.surface_count, -1)
        pilot = batch.pilot(t, ris, probe[:, :-size] if scenario.antennas > 1 else None)
        info = env.step(phases.detach().numpy())[-1]
        np.testing.assert_allclose(pilot.detach(), info["pilot"], rtol=1e-3)
        pilot.real.sum().backward()
        assert phases.grad.isfinite().all() and (phases.grad != 0).float().mean() > 0.7
    np.testing.assert_allclose(batch.positions, info["position"], rtol=1e-6)


@pytest.mark.parametrize("name", ["siso", "miso-2ris"])
def test_the_gradient_is_the_exact_one_of_a_linear_channel(name):
    batch = Simulator(name).draw(3)
    shape = (3, batch.scenario.surface_count, 64)
    ris = torch.randn(shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    bs = torch.exp(1j * torch.arange(batch.scenario.antennas))
    batch.pilot(0, ris.requires_grad_(), bs).imag.sum().backward()
    expected = 1j * np.einsum("m,bmn->bn", bs.numpy(), batch.channel.cascade.numpy()).conj()
    np.testing.assert_allclose(ris.grad.flatten(1), expected, atol=1e-5)


def test_wrong_probes_are_refused():
    batch, ris = Simulator("miso-1ris").draw(2), torch.ones(2, 1, 64, dtype=torch.complex64)
    for arguments, message in [
        ((0, ris), "bs"),
        ((0, ris.real), "complex"),
        ((0, ris[:, 0]), r"\(2, 1, 64\)"),
        ((6, ris), "0 to 5"),
    ]:
        with pytest.raises(ris_gym.InputError, match=message):
            batch.pilot(*arguments)
