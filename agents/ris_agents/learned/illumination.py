"""How well an episode's probes light the user: a loss with a far smoother slope than the error's.

Until its beams find the user, a network hears only noise, and its error says little about how to
aim. This loss says so from the first step. Like the error, it uses the true position in training.
"""

import numpy as np
import torch
from torch import Tensor

from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_STEP = 1e-3
"""Of the finite differences, in half-sides of the area."""


def illumination(scenario: Scenario, ris: Tensor, positions: Tensor) -> Tensor:
    """The mean of log det(I + G), for probes `ris` (batch, T, K, N) and users (batch, D).

    G is the Gram matrix, over the pilots, of a surface's beam at the user and of its slopes along
    each axis of space. It is large if the beams are strong there and change in different ways as
    the user moves. Random phases give a beam a power of 1.
    """
    area, users = scenario.area, positions.numpy(force=True).astype(float)
    steps = np.vstack([np.zeros(area.dimensions), np.diag(area.size / 2 * _STEP)])
    responses = channel_model(scenario).aim(users[:, None] + steps)[0].astype(np.complex64).conj()
    responses[:, 1:] -= responses[:, :1]
    responses[:, 1:] /= _STEP
    for k, (rows, columns) in enumerate(scenario.surface_shapes):
        responses[:, :, k, rows * columns :] = 0
    beams = ris.transpose(1, 2) @ ris.new_tensor(responses).permute(0, 2, 3, 1)
    beams = beams.to(torch.complex128)
    gram = beams.mH @ beams / scenario.elements
    return torch.linalg.slogdet(gram + torch.eye(len(steps), device=gram.device))[1].mean().float()
