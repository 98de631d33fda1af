"""The cells that `ml` scans: as dense, in each place and direction, as the channel changes."""

import math

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.room.channel import RoomModel
from ris_gym.families.room.sharpness import PATCHES, lobe_area_m2, sharpness

LOSS = 0.35
"""To second order, the share of its match that a user loses at the nearest cell, at worst."""
MAX_CELLS = 2**22
MAX_ENTRIES = 2**30
"""Cells × tiles: the work of one scan."""

_HEXAGONAL = math.sqrt(3 * LOSS) * np.array([[1, 0], [0.5, math.sqrt(3) / 2]])
"""The lattice that comes within sqrt(LOSS) of every point with the fewest cells."""


def scan_cells(model: RoomModel) -> np.ndarray:
    """The cells (n, 2). Each patch of the area gets a lattice stretched to fit its main lobe."""
    area, tiles = model.scenario.area, model.scenario.elements
    count = area.size.prod() / lobe_area_m2(model) / np.linalg.det(_HEXAGONAL)
    if not count <= (limit := min(MAX_CELLS, MAX_ENTRIES // tiles)):
        raise UnsupportedTask(
            f"This room is too large for ml: {area.size[0]:g} × {area.size[1]:g} m at "
            f"{model.scenario.frequency_hz / 1e9:g} GHz needs {count:,.0f} cells, and the limit "
            f"with {tiles:,} tiles is {limit:,}. Use a smaller area or a lower frequency."
        )
    size, centres = area.size / PATCHES, area.lattice(PATCHES, PATCHES)
    stretches = np.linalg.cholesky(sharpness(model))
    cells = []
    for centre, stretch in zip(centres, stretches, strict=True):
        basis = _HEXAGONAL @ np.linalg.inv(stretch)
        reach = np.ceil(size / 2 @ np.abs(np.linalg.inv(basis))).astype(int) + 1
        points = centre + (np.indices(2 * reach + 1).reshape(2, -1).T - reach) @ basis
        inside = points.clip(area.low, area.high)  # those just outside cover the area's edge
        near = (((points - inside) @ stretch) ** 2).sum(axis=1) < LOSS
        cells.append(inside[near & (np.abs(inside - centre) <= size * 0.500001).all(axis=1)])
    return np.concatenate(cells)
