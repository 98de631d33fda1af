"""How much better any policy could be: `python -m benchmarks.oracle [TASK ...]`.

An oracle is told each user's position, and designs the probes that minimise the Cramér–Rao bound
there. The probes that `lstm` played, not knowing the position, are scored by the same bound. Both
use only the information in the pilots' mean, and a weak prior the size of the area.
"""

import sys

import numpy as np
import torch

from ris_agents import load_agent
from ris_eval import TASKS
from ris_gym.differentiable import Simulator
from ris_gym.physics.family import channel_model

STEPS, REPEATS, NUDGE_M = 500, 20, 1e-4


def squared_bounds(scenario, positions, ris, bs):
    """tr J⁻¹ at `positions` (n, 2), for probes (n, T, K, N) and (n, T, M) on torch."""
    model, a, q = channel_model(scenario), scenario.line_of_sight_share, scenario.scattered_share
    stencil = positions[:, None] + NUDGE_M * np.eye(3, 2, -1)
    overlap, covariance, slopes = bs @ bs.mH, torch.eye(scenario.pilots), 0
    for link, array in enumerate(model.arrays):
        amplitude, steering = map(torch.tensor, array.towards(stencil, scenario.area.z))
        amplitude = amplitude * model.link_gain[link]
        weights, scatter = a**0.5 * bs, q * overlap
        if link:
            theta, gain = (
                ris[:, :, link - 1],
                bs @ torch.tensor(model.bs_to_surface[link - 1, :, None]),
            )
            weights = a * gain * theta * torch.tensor(model.surface_to_bs[link - 1].conj())
            scatter = (theta @ theta.mH) * (a * q * gain @ gain.mH + q * overlap)
        mean = amplitude * steering
        slopes = slopes + weights @ (mean[:, 1:] - mean[:, :1]).mT / NUDGE_M
        covariance = covariance + amplitude[:, :1] ** 2 * scatter
    prior = torch.diag(torch.tensor(12 / scenario.area.size**2))
    fisher = 2 * (slopes.mH @ torch.linalg.solve(covariance, slopes)).real + prior
    return torch.linalg.inv(fisher).diagonal(dim1=1, dim2=2).sum(1)


def compare(task):
    """The RMS bounds of `lstm`'s probes and of the oracle's, over a lattice of users."""
    scenario, agent = task.scenario, load_agent("lstm")
    agent.setup(task.problem())
    places = scenario.area.lattice(5, 10)
    users = np.repeat(places, REPEATS, axis=0)
    with torch.no_grad():
        batch = Simulator(scenario, "validation").draw(len(users), users)
        probes = [choice.probe for choice in agent.policy.rollout(batch, False).choices]
    ris, bs = (
        torch.stack(
            [probe.get(name, torch.ones(1, 1)).expand(len(users), *shape) for probe in probes], 1
        ).cdouble()
        for name, shape in (("ris", (-1, -1)), ("bs", (-1,)))
    )
    phases = [part[::REPEATS].angle().requires_grad_() for part in (ris, bs)]
    optimiser = torch.optim.Adam(phases, 0.15)
    for _ in range(STEPS):
        optimiser.zero_grad()
        best = squared_bounds(scenario, places, *(torch.exp(1j * part) for part in phases))
        best.log().sum().backward()
        optimiser.step()
    return squared_bounds(scenario, users, ris, bs).mean().sqrt(), best.detach().mean().sqrt()


if __name__ == "__main__":
    for name in sys.argv[1:] or ("siso", "siso-halfwave", "miso-2ris"):
        ours, oracle = compare(TASKS[name])
        print(f"{name}: lstm {ours:.3f} m, oracle {oracle:.3f} m, {ours / oracle - 1:.1%} apart")
