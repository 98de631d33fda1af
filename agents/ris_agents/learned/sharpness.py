"""How sharply an episode's probes pin the user down: the Cramér–Rao bound, as a loss.

The position head's error is a noisy guide to the probes, and it rewards only what the head can
read. The bound has no noise, and counts all that the posterior can use. But it is local, and does
not see a rival peak, so it serves beside the error and not in its place.
"""

import numpy as np
import torch
from torch import Tensor

from ris_gym.core.arrays import constant
from ris_gym.physics.family import pilot_law
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.hardware import reflection
from ris_gym.physics.law import forward_stencil, take_slopes
from ris_gym.physics.scenario import Scenario


def squared_bounds(
    scenario: Scenario, ris: Tensor, bs: Tensor, positions: np.ndarray, noise: Tensor | float = 1
) -> Tensor:
    """The bound (batch,) in m², for probes `ris` (batch, T, K, N) and `bs` (batch, T, M).

    It takes the information in the pilots' mean at `positions` (batch, D), and a weak prior the
    size of the area. `noise` (batch, 1, 1) is the noise's power, over that of the scenario.
    """
    law, dimensions = pilot_law(scenario), positions.shape[1]
    assert isinstance(law, GaussianLaw)
    ris, bs = ris.to(torch.complex128), bs.to(torch.complex128)  # fading can be 10⁸ × the noise
    surfaces = reflection(scenario, ris).unbind(2)
    response = law.response(forward_stencil(positions[:, None]))[0]
    take_slopes(response, dimensions, axis=1)
    heard = law.weights(surfaces, bs) @ constant(response, ris).mT
    mean, slopes = heard[..., :1], heard[..., 1:]
    white = noise * torch.eye(ris.shape[1], device=ris.device)
    covariance = law.scatter(surfaces, bs, positions) + white
    prior = 12 / scenario.area.size**2
    if not scenario.receiver.has_reference:  # the common phase is one more unknown
        slopes, prior = torch.cat([slopes, 1j * mean], dim=-1), np.append(prior, 1 / np.pi)
    fisher = 2 * (slopes.mH @ torch.linalg.solve(covariance, slopes)).real
    inverse = torch.linalg.inv(fisher + constant(np.diag(prior), fisher))
    return inverse.diagonal(dim1=1, dim2=2)[:, :dimensions].sum(1)
