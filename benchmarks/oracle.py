"""How much better any policy could be: `python -m benchmarks.oracle [TASK ...]`.

An oracle is told each user's position, and designs the probes that minimise the Cramér–Rao bound
there. The probes that `lstm` played, not knowing the position, are scored by the same bound. Both
use only the information in the pilots' mean, and a weak prior the size of the area.
"""

import sys

import numpy as np
import torch

from ris_agents import load_agent
from ris_agents.learned.sharpness import squared_bounds
from ris_eval import TASKS
from ris_gym.differentiable import Simulator

STEPS, REPEATS = 500, 20


def compare(task):
    """The RMS bounds of `lstm`'s probes and of the oracle's, over a lattice of users."""
    scenario, agent = task.scenario, load_agent("lstm")
    agent.setup(task.problem())
    places = scenario.area.lattice(5, 10)
    users = np.repeat(places, REPEATS, axis=0)
    with torch.no_grad():
        batch = Simulator(scenario, "validation").draw(len(users), users)
        ris, bs = agent.policy.rollout(batch, False).probes()
    phases = [part[::REPEATS].angle().requires_grad_() for part in (ris, bs)]
    optimiser = torch.optim.Adam(phases, 0.15)
    for _ in range(STEPS):
        optimiser.zero_grad()
        best = squared_bounds(scenario, *(torch.exp(1j * part) for part in phases), places)
        best.log().sum().backward()
        optimiser.step()
    return squared_bounds(scenario, ris, bs, users).mean().sqrt(), best.detach().mean().sqrt()


if __name__ == "__main__":
    for name in sys.argv[1:] or ("siso", "siso-halfwave", "miso-2ris"):
        ours, oracle = compare(TASKS[name])
        print(f"{name}: lstm {ours:.3f} m, oracle {oracle:.3f} m, {ours / oracle - 1:.1%} apart")
