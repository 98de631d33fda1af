"""The cells that `ml` scans: as dense, in each place and direction, as the channel changes."""

import math

import numpy as np

from ris_gym.channels.room import RoomModel
from ris_gym.errors import UnsupportedTask

LOSS = 0.35
"""To second order, the share of its match that a user loses at the nearest cell, at worst."""
MAX_CELLS = 2**22
MAX_ENTRIES = 2**30
"""Cells × tiles: the work of one scan."""

_PATCHES = 16
_SAMPLES = 3
_HEXAGONAL = math.sqrt(3 * LOSS) * np.array([[1, 0], [0.5, math.sqrt(3) / 2]])
"""The lattice that comes within sqrt(LOSS) of every point with the fewest cells."""


def scan_cells(model: RoomModel) -> np.ndarray:
    """The cells (n, 2). Each patch of the area gets a lattice stretched to fit its main lobe."""
    area, tiles = model.scenario.area, model.scenario.elements
    size, centres = area.size / _PATCHES, area.lattice(_PATCHES, _PATCHES)
    samples = (area.lattice(_SAMPLES, _SAMPLES) - area.centre) / _PATCHES
    stretches, count = [], 0.0
    for centre in centres:
        sharpness = _sharpness(model, centre + samples) + np.diag(3 * LOSS / size**2)
        stretches.append(np.linalg.cholesky(sharpness))
        count += size.prod() * np.linalg.det(stretches[-1]) / np.linalg.det(_HEXAGONAL)
        if count > MAX_CELLS or count * tiles > MAX_ENTRIES:
            raise UnsupportedTask(
                f"This room is too large for ml: with {tiles:,} tiles its search is limited to "
                f"{min(MAX_CELLS, MAX_ENTRIES // tiles):,} cells, and an area of "
                f"{area.size[0]:g} × {area.size[1]:g} m at {model.scenario.frequency_hz / 1e9:g} "
                'GHz needs more. Use a smaller area, a lower frequency or the estimator "ga-pso".'
            )
    cells = []
    for centre, stretch in zip(centres, stretches, strict=True):
        basis = _HEXAGONAL @ np.linalg.inv(stretch)
        reach = np.ceil(size / 2 @ np.abs(np.linalg.inv(basis))).astype(int) + 1
        points = centre + (np.indices(2 * reach + 1).reshape(2, -1).T - reach) @ basis
        inside = points.clip(area.low, area.high)  # those just outside cover the area's edge
        near = (((points - inside) @ stretch) ** 2).sum(axis=1) < LOSS
        cells.append(inside[near & (np.abs(inside - centre) <= size * 0.500001).all(axis=1)])
    return np.concatenate(cells)


def _sharpness(model: RoomModel, positions: np.ndarray) -> np.ndarray:
    """G (2, 2), averaged over `positions`: h(p + δ) matches h(p) by 1 − δᵀGδ, whatever the gain."""
    step_m = 1e-4 * model.scenario.wavelength_m
    channels = model.line_of_sight(positions[:, None] + step_m * np.eye(3, 2, -1))
    channels /= np.linalg.norm(channels, axis=-1, keepdims=True) + 1e-300
    here = channels[:, :1]
    slopes = (channels[:, 1:] - here) / step_m
    slopes -= np.vecdot(here, slopes)[..., None] * here
    return (slopes.conj() @ slopes.mT).real.mean(axis=0)
