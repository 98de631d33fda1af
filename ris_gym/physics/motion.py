"""How a user walks. With ρ = exp(−frame_s / turn_s), from one frame to the next

    v ← ρ v + sqrt(1 − ρ²) · (speed_mps / √2) · N(0, I₂),     p ← p + frame_s · v.

A *state* is a position (D numbers, in metres) followed by a velocity along x and y (in m/s). The
user bounces off the area's edge, and keeps their height. The simulator and the trackers share this.
"""

import math

import numpy as np

from ris_gym.physics.area import Area
from ris_gym.physics.scenario import Scenario


class Motion:
    """The walk of one scenario's users."""

    def __init__(self, scenario: Scenario) -> None:
        self.area, size = scenario.area, scenario.area.dimensions + 2
        self._frame_s = scenario.frame_s
        self.deviation_mps = scenario.speed_mps / math.sqrt(2)
        """Of each component of the velocity."""
        memory = math.exp(-scenario.frame_s / scenario.turn_s)
        # How a change of velocity moves the state.
        push = scenario.frame_s * np.eye(size, 2) + np.eye(size, 2, 2 - size)
        self.transition = np.eye(size)
        """Away from the edge, the next state is transition @ state + kick @ N(0, I₂)."""
        self.transition[:, -2:] = memory * push
        self.kick = math.sqrt(1 - memory**2) * self.deviation_mps * push

    def start(self, positions: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """States (..., D + 2) with the stationary law of velocities, from `normal` (..., 2)."""
        velocities = np.broadcast_to(self.deviation_mps * normal, (*positions.shape[:-1], 2))
        return np.concatenate([positions, velocities], axis=-1)

    def step(self, states: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """The states one frame later, from standard `normal` draws (..., 2)."""
        # Entry by entry, since a matrix product may round differently in another batch.
        velocities = self.transition[-1, -1] * states[..., -2:] + self.kick[-1, -1] * normal
        moved = states.copy()
        moved[..., :2] += self._frame_s * velocities
        moved[..., -2:] = velocities
        return bounced(self.area, moved)


def bounced(area: Area, states: np.ndarray) -> np.ndarray:
    """In place: mirror the `states` (..., D + 2) that have left the area back into it."""
    positions, low, high = states[..., :-2], area.low, area.high
    if area.polygon is not None:
        outside = ~area.contains(positions)
        strays = states[outside]
        inward = area.nearest(strays[:, :-2]) - strays[:, :-2]
        normal = inward[:, :2] / (np.linalg.norm(inward[:, :2], axis=1, keepdims=True) + 1e-300)
        strays[:, :-2] = area.nearest(strays[:, :-2] + 2 * inward)
        strays[:, -2:] -= 2 * np.vecdot(normal, strays[:, -2:])[:, None] * normal
        states[outside] = strays
        return states
    for axis, side in enumerate(high - low):
        along = states[..., axis]
        beyond = np.nonzero((along < low[axis]) | (along > high[axis]))
        crossings, within = np.divmod(along[beyond] - low[axis], side)
        turned = crossings % 2 == 1
        along[beyond] = np.where(turned, high[axis] - within, low[axis] + within)
        if axis < 2:
            states[..., axis - 2][beyond] *= np.where(turned, -1, 1)
    return states
