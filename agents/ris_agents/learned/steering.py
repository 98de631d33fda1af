"""Steering: a few numbers that point, widen and turn each array's beam."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from ris_agents.learned.layers import probe_size
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_STEP = 1e-4
"""Of the finite differences, in half-sides of the area."""
_FIRST_WIDTH = 1.2
"""A new network starts with beams that cover about the whole area."""


class Steering(nn.Module):
    """A beam at the area's centre, plus a weighted sum of fixed phase patterns.

    A network would need many layers to learn such patterns element by element. There are two sets:

    - `ramps`: a slope along each array's rows, one along its columns, and a common phase.
    - `aim`: how the family's own aiming changes as the target moves along each axis of space, three
      products of these that widen the beam, and a common phase.
    """

    centre: Tensor
    ramps: Tensor

    def __init__(self, scenario: Scenario, patterns: str) -> None:
        super().__init__()
        self._is_aimed, self._dimensions = patterns == "aim", scenario.area.dimensions
        self.register_buffer("centre", torch.zeros(probe_size(scenario)))
        blocks = [_ramps(shape, size) for shape, size in _arrays(scenario)]
        ramps = torch.block_diag(*(torch.tensor(block).float() for block in blocks))
        if self._is_aimed:  # `aim` fills them in, and a checkpoint keeps them
            ramps = torch.zeros(len(blocks) * (self._dimensions + 4), ramps.shape[1])
        self.register_buffer("ramps", ramps, persistent=self._is_aimed)

    def aim(self, scenario: Scenario) -> Tensor:
        """Take the patterns from the channel model. Returns the weights to start with."""
        if scenario.has_position:
            self.centre.copy_(centre_phases(scenario))
        if not self._is_aimed:
            return torch.zeros(len(self.ramps))
        area, arrays = scenario.area, _arrays(scenario)
        moved = _aimed(scenario, area.centre + np.diag(area.size / 2 * _STEP))
        slopes = np.angle(moved * _aimed(scenario, area.centre).conj()) / _STEP
        parts = np.split(slopes, np.cumsum([size for _, size in arrays])[:-1], axis=1)
        blocks = [_patterns(part, shape) for part, (shape, _) in zip(parts, arrays, strict=True)]
        self.ramps.copy_(torch.block_diag(*map(torch.tensor, blocks)))
        start = [0.0] * self._dimensions + [_FIRST_WIDTH, 0, _FIRST_WIDTH, 0]
        return torch.tensor(start * len(arrays))

    def forward(self, weights: Tensor) -> Tensor:
        """The beam's phases (batch, probe size)."""
        with torch.autocast(weights.device.type, enabled=False):
            return torch.addmm(self.centre, weights, self.ramps)


def centre_phases(scenario: Scenario) -> Tensor:
    """The phases of the probe that is aimed at the area's centre."""
    return torch.tensor(_aimed(scenario, scenario.area.centre)).angle().float()


def _aimed(scenario: Scenario, targets: np.ndarray) -> np.ndarray:
    """The probes (..., probe size) that focus on `targets` (..., D)."""
    ris, bs = channel_model(scenario).aim(targets)
    probes = np.concatenate([ris.reshape(*bs.shape[:-1], -1), bs], axis=-1)
    return probes[..., : probe_size(scenario)]


def _arrays(scenario: Scenario) -> list[tuple[tuple[int, int], int]]:
    """The shape of each array, and how many entries of a probe it has."""
    arrays = [(shape, scenario.elements) for shape in scenario.surface_shapes]
    return arrays + [((1, scenario.antennas), scenario.antennas)] * (scenario.antennas > 1)


def _ramps(shape: tuple[int, int], size: int) -> np.ndarray:
    """The phases (3, size) of a unit slope along the rows, along the columns, and of an offset."""
    places = np.indices(shape).reshape(2, -1)
    ramps = np.vstack([places - places.mean(axis=1, keepdims=True), np.ones(places.shape[1])])
    return np.pad(ramps / 2, ((0, 0), (0, size - places.shape[1])))


def _patterns(slopes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """One array's patterns (D + 4, size), from the `slopes` (D, size) of its aimed phases."""
    count, size = math.prod(shape), slopes.shape[1]
    slopes = slopes[:, :count] - slopes[:, :count].mean(axis=1, keepdims=True)
    if not slopes.any():  # a recording is aimed at its nearest record, which has no slope
        slopes[:2] = _ramps(shape, count)[:2]
    _, strengths, axes = np.linalg.svd(np.pad(slopes, ((0, 0), (0, 2))), full_matrices=False)
    # Along each of the two main axes, a parabola whose slope at the edges spans the area.
    first, second = axes[:2, :count] * np.sqrt(strengths[:2, None] * count**0.5 / 4)
    bowls = np.array([first**2, first * second, second**2])
    patterns = np.vstack([slopes / 2, bowls - bowls.mean(axis=1, keepdims=True), np.ones(count)])
    return np.pad(patterns, ((0, 0), (0, size - count)))
