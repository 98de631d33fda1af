"""Train your own network through the channel: `python examples/own_network.py [STEPS]`."""

import sys

import torch
from torch import nn

from ris_gym.differentiable import Simulator

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
torch.manual_seed(0)
training, validation = Simulator("siso"), Simulator("siso", split="validation")
scenario = training.scenario
centre = torch.tensor(scenario.area.centre, dtype=torch.float32)
network = nn.ModuleDict(
    {"cell": nn.GRUCell(2, 128), "phases": nn.Linear(128, 64), "position": nn.Linear(128, 2)}
)


def squared_error(batch):
    state = torch.zeros(len(batch.positions), 128)
    for t in range(scenario.pilots):
        ris = torch.exp(1j * torch.pi * network["phases"](state))[:, None]  # (batch, K, N)
        pilot = batch.pilot(t, ris) / training.pilot_scale  # differentiable in `ris`
        state = network["cell"](torch.view_as_real(pilot).asinh(), state)
    estimates = centre + 30 * network["position"](state)
    return (estimates - batch.positions).square().sum(-1).mean()


optimiser = torch.optim.Adam(network.parameters(), 3e-3)
for _ in range(steps):
    optimiser.zero_grad()
    squared_error(training.draw(256)).backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    optimiser.step()

with torch.no_grad():
    print(f"validation RMSE {squared_error(validation.draw(5000)).sqrt():.2f} m")
