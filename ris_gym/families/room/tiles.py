"""The path from the BS over one tile to a user: eqs. 1–3 of arXiv:2405.01928.

    h = amplitude · array_factor(cos(2π · tilt)) · exp(2πj · turns)

Plain arithmetic only, so that floats, NumPy, torch and Numba all run it.
"""

import math
from typing import Any

import numpy as np

from ris_gym.families.room.scenario import RoomScenario

X, Y, ALONG_X, ALONG_Y, BS_COSINE, BS_DISTANCE, STRENGTH, TURNS_PER_M = range(8)
"""The rows of `tile_terms`."""


def tile_terms(scenario: RoomScenario) -> np.ndarray:
    """All that `tile_path` needs and that does not depend on the user, (8, tiles)."""
    walls, wavelength_m = scenario.walls, scenario.wavelength_m
    centres = np.concatenate([wall.centres for wall in walls])
    along = np.concatenate([np.tile(wall.direction, (wall.tiles, 1)) for wall in walls])
    to_bs = scenario.bs_position - centres
    distance = np.hypot(*to_bs.T)
    antennas = 10 ** ((scenario.bs_gain_dbi + scenario.user_gain_dbi) / 20)
    strength = scenario.gain * antennas * scenario.tile_rows * (wavelength_m / (4 * math.pi)) ** 2
    cosine, turns_per_m = np.vecdot(to_bs, along) / distance, -1 / wavelength_m
    rows = (*centres.T, *along.T, cosine, distance, strength / distance, turns_per_m)
    return np.array(np.broadcast_arrays(*rows))


def tile_path(x: Any, y: Any, terms: Any, tile: Any) -> tuple[Any, Any, Any]:
    """The amplitude over σ of one column of cells, the tilt ψ/2 and the phase, both in turns.

    The user is at (x, y), and `tile` indexes the columns of `terms`. ψ = π (u_T + u) is the phase
    step between a tile's columns.
    """
    dx, dy = x - terms[X, tile], y - terms[Y, tile]
    distance = (dx * dx + dy * dy) ** 0.5
    nearness = 1 / distance
    cosine = (dx * terms[ALONG_X, tile] + dy * terms[ALONG_Y, tile]) * nearness
    return (
        terms[STRENGTH, tile] * nearness,
        (terms[BS_COSINE, tile] + cosine) * 0.25,
        (terms[BS_DISTANCE, tile] + distance) * terms[TURNS_PER_M, tile],
    )


def array_factor(cosine: Any, columns: tuple[int, ...]) -> Any:
    """sin(Cψ/2) / sin(ψ/2) from cos(ψ/2), by Chebyshev's recurrence, which has no singularity.

    Four columns give 2 (cos(ψ/2) + cos(3ψ/2)). C is the length of `columns`: a tuple's length is
    known to the compiler, which can then unroll the loop.
    """
    previous, factor = 0.0, 1.0
    for _ in range(len(columns) - 1):
        previous, factor = factor, 2 * cosine * factor - previous
    return factor
