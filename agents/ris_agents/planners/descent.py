"""Choosing a probe's phases by gradient descent, on torch."""

from collections.abc import Callable

import numpy as np
import torch

from ris_gym.core.arrays import phasor

RATE = 0.5
"""Adam's first step, in radians. It falls linearly."""

Cost = Callable[[list[torch.Tensor]], torch.Tensor]
"""From the coefficients (batch, 1, size) of each slot to a positive number for each episode."""


def descend(cost: Cost, start: list[np.ndarray], steps: int) -> list[np.ndarray]:
    """The phases of each slot after `steps` of Adam on the logarithm of `cost`."""
    phases = [torch.tensor(each, requires_grad=True) for each in start]
    adam = torch.optim.Adam(phases, RATE, betas=(0.6, 0.9), eps=1e-12)
    with torch.enable_grad():
        for step in range(steps):
            adam.param_groups[0]["lr"] = RATE * (1 - step / steps)
            adam.zero_grad()
            cost(list(map(phasor, phases))).log().sum().backward()
            for each in phases:  # with no line of sight there may be no slope
                each.grad = torch.nan_to_num(each.grad, 0, 0, 0)  # type: ignore[arg-type]
            adam.step()
    return [each.detach().numpy() for each in phases]
