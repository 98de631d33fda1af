"""Beams that cover the nodes of a binary tree over the area.

Codewords 0 and 1 cover the two halves of the area, and the children of codeword i are 2i + 2
and 2i + 3. Each split halves the longer side.
"""

import math

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.physics.area import Area
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_SHAPED_NODES = 62
"""At a known height, nodes past the first five levels are narrow, and get a plain beam."""
_MOST_DOUBLE_ELEMENTS = 1024
"""A larger surface's beams take seconds to shape, and half as long in single precision."""


def tree_regions(area: Area, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The low and high corners, each (count, D), of the first `count` nodes."""
    lows, sizes = [], []
    low, size = area.low[None], area.size
    while 2 * len(low) - 2 < count:
        shift = np.where(np.arange(len(size)) == size.argmax(), size / 2, 0)
        low, size = np.stack([low, low + shift], axis=1).reshape(-1, len(size)), size - shift
        lows.append(low)
        sizes.append(np.broadcast_to(size, low.shape))
    corners = np.concatenate(lows)[:count]
    return corners, corners + np.concatenate(sizes)[:count]


def tree_beams(scenario: Scenario, surface: int, count: int) -> np.ndarray:
    """One surface's codewords (count, N) for the first `count` nodes."""
    model = channel_model(scenario)
    low, high = tree_regions(scenario.area, count)
    beams = model.aim((low + high) / 2)[0][:, surface]
    area, size = scenario.area, math.prod(scenario.surface_shapes[surface])
    is_flat = area.dimensions == 2 and area.polygon is None
    points = area.evenly(1024 if is_flat else 2048)
    shaped = slice(_SHAPED_NODES if is_flat else count)
    focus = model.aim(points)[0][:, surface, :size]
    inside = np.all((points >= low[shaped, None]) & (points < high[shaped, None]), axis=-1)
    beams[shaped, :size] = _widened(
        beams[shaped, :size], focus, inside, scenario.surface_shapes[surface]
    )
    return beams


def _widened(
    beams: np.ndarray, focus: np.ndarray, inside: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Phases that raise the mean log gain inside each region against the power outside it.

    The logarithm punishes holes. The start is slightly defocused, because a beam that is too
    narrow for its region is a saddle point.
    """
    row, column = (np.indices(shape).reshape(2, -1).T / shape - 0.5).T
    phases = np.angle(beams) + 2 * (row**2 + column**2)
    share_in = inside / np.maximum(inside.sum(1, keepdims=True), 1)
    share_out = ~inside / np.maximum((~inside).sum(1, keepdims=True), 1)
    if focus.shape[1] > _MOST_DOUBLE_ELEMENTS:
        phases, share_in, share_out = (x.astype(np.float32) for x in (phases, share_in, share_out))
        focus = focus.astype(np.complex64)
    floor, response = focus.shape[1], focus.conj().T
    for step in np.linspace(0.3, 0.01, 60):
        beams = phasor(phases)
        field = beams @ response
        power = field.real**2 + field.imag**2 + floor
        power_outside = (share_out * power).sum(1, keepdims=True).clip(1e-30)
        pull = share_in / power - 0.5 * share_out / power_outside
        slope = (((pull * field) @ focus) * beams.conj()).imag
        phases += step * slope / (np.abs(slope).max(1, keepdims=True) + 1e-30)
    return phasor(phases.astype(float))
