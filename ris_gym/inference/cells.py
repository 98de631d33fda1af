"""Cells that tile the area, as finely in each place and direction as the channel changes there."""

from functools import lru_cache

import numpy as np

from ris_gym.core.arrays import chunks, distance
from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.law import STEP_M, PilotLaw, forward_stencil

LOSS = 0.3
"""About the share of its match that a user loses at the centre of its cell, at the worst."""
MAX_CELLS = 2**22
_PATCHES = (12, 12, 3)
_FEWEST_CELLS = (36, 36, 3)
"""Along each side. The level of a signal changes over the area even where its shape does not."""
_WORST_PLACE = 6.0
"""Beside a surface, a large patch changes much faster than elsewhere. A user there loses at most
this many times as much."""


class Cells:
    """The bounding box is cut into equal *patches*, and each patch into a lattice of its own."""

    def __init__(self, law: PilotLaw) -> None:
        area = law.scenario.area
        self._low, self._patches = area.low, np.array(_PATCHES[: area.dimensions])
        self._patch_size = area.size / self._patches
        corners = self._low + _indices(self._patches) * self._patch_size
        sharpness = _sharpness(law, corners, self._patch_size)
        counts = np.ceil(self._patch_size * np.sqrt(sharpness * area.dimensions / LOSS) / 2)
        counts = np.maximum(counts, _FEWEST_CELLS[: area.dimensions] // self._patches)
        if not (total := counts.prod(axis=1).sum()) <= MAX_CELLS:
            raise UnsupportedTask(
                f"The site {law.scenario.name!r} is too large to search: its beams need "
                f"{total:,.0f} cells, and the limit is {MAX_CELLS:,}. Use a smaller area, a known "
                "height, smaller surfaces or less bandwidth."
            )
        self._counts = counts.astype(int)
        each = self._counts.prod(axis=1)
        self._firsts = each.cumsum() - each
        self.sizes = np.repeat(self._patch_size / self._counts, each, axis=0)
        """The sides of each cell, (n, D), in metres."""
        within = np.concatenate([_indices(count) for count in self._counts])
        self.centres = np.repeat(corners, each, axis=0) + (within + 0.5) * self.sizes
        """(n, D)."""
        self.volumes = self.sizes.prod(axis=1)
        reach = np.abs(area.nearest(self.centres) - self.centres) / self.sizes
        outside = np.where(reach.max(axis=1) > 0.75, -1e30, 0)
        self.log_prior = (np.log(self.volumes) + outside).astype(np.float32)
        """The logarithm of each cell's volume, and hugely negative beyond a polygon's edge."""

    def __len__(self) -> int:
        return len(self.centres)

    def holding(self, positions: np.ndarray) -> np.ndarray:
        """The index (...) of the cell that holds each of `positions` (..., D), or is nearest."""
        scaled = ((positions - self._low) / self._patch_size).clip(0, self._patches * (1 - 1e-12))
        patch = np.ravel_multi_index(tuple(np.moveaxis(scaled.astype(int), -1, 0)), self._patches)
        counts, index = self._counts[patch], np.zeros(patch.shape, int)
        for axis in range(positions.shape[-1]):
            place = (scaled[..., axis] % 1 * counts[..., axis]).astype(int)
            index = index * counts[..., axis] + place
        return self._firsts[patch] + index


@lru_cache(maxsize=4)
def cells_of(law: PilotLaw) -> Cells:
    """The cells for a law, made once."""
    return Cells(law)


def _indices(counts: np.ndarray) -> np.ndarray:
    return np.indices(tuple(counts)).reshape(len(counts), -1).T


def _sharpness(law: PilotLaw, corners: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How fast the channel changes in each patch and along each axis: G (patches, D), in 1/m².

    After a small move δ, the squared correlation of the law's signatures falls from 1 to 1 − G δ².
    """
    dimensions, scenario = len(size), law.scenario
    inner = corners[:, None] + size * (0.25 + 0.5 * _indices(np.full(dimensions, 2)))
    inner = np.concatenate([inner, _beside_surfaces(law, corners, size)[:, None]], axis=1)
    inner, total = scenario.area.nearest(inner), np.zeros((len(inner), dimensions, inner.shape[1]))
    each = inner[0].size * (scenario.surface_count * scenario.elements + scenario.tones)
    for rows in chunks(len(inner), each):
        for signature in law.signatures(forward_stencil(inner[rows])):
            signature = signature / (np.linalg.norm(signature, axis=-1, keepdims=True) + 1e-300)
            stencil = signature.reshape(len(signature), 1 + dimensions, inner.shape[1], -1)
            here, slopes = stencil[:, :1], (stencil[:, 1:] - stencil[:, :1]) / STEP_M
            if not law.receiver.has_reference:  # a common turn of the phase then costs no match
                slopes -= np.vecdot(here, slopes)[..., None] * here
            total[rows] += np.vecdot(slopes, slopes).real
    return np.maximum(total[..., :-1].mean(axis=-1), total[..., -1] / _WORST_PLACE)


def _beside_surfaces(law: PilotLaw, corners: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The point (patches, D) of each patch that is nearest to a surface, seen from above."""
    points = corners + size / 2
    if (surfaces := law.scenario.landmarks().get("RIS")) is not None:
        near = surfaces.clip(corners[:, None, :2], (corners + size)[:, None, :2])
        points[:, :2] = near[np.arange(len(near)), distance(near, surfaces).argmin(axis=1)]
    return points
