"""Finding the peaks of a likelihood, and how wide they are, by Newton's method.

Slopes and curvatures are finite differences over a stencil that follows the peak's own width and
tilt. So one method serves a peak of metres and a peak of a micrometre, and any likelihood.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ris_gym.inference.cells import Cells
from ris_gym.physics.area import Area
from ris_gym.physics.law import Likelihood

KEPT = 4
"""How many peaks are followed to their tops."""
_FIRST_STEPS, _MOST_STEPS = 2, 24
_CANDIDATES_A_START = 24
_APART_CELLS = 1.6
"""Starts are at least this far apart, so that they do not all lie on one peak."""
_WIDEST_STENCIL_CELLS, _LONGEST_STEP_CELLS = 0.25, 1.0
_SETTLED_RISE = 0.05
"""A climb ends when Newton's method promises less than this much more log-likelihood."""
_HOPELESS_RISES, _HOPELESS_GAP = 3.0, 30.0
"""It is also given up if it stays this far below the best peak after this many times that rise."""


class Peaks(NamedTuple):
    """P peaks in each episode. Some may be the same one."""

    positions: np.ndarray
    """(batch, P, D)."""
    roots: np.ndarray
    """Square roots R of their covariances R Rᵀ, (batch, P, D, D)."""
    log_densities: np.ndarray
    """(batch, P)."""
    misfits: np.ndarray


def distinct_starts(cells: Cells, log_weights: np.ndarray, count: int) -> np.ndarray:
    """The centres (batch, count, D) of good cells, each chosen away from the better ones."""
    pool = min(len(cells), count * _CANDIDATES_A_START)
    best = np.argpartition(log_weights, -pool, axis=1)[:, -pool:]
    weights = np.take_along_axis(log_weights, best, axis=1).astype(float)
    centres, rows, starts = cells.centres[best], np.arange(len(best)), []
    for _ in range(count):
        pick = weights.argmax(axis=1)
        starts.append(start := centres[rows, pick])
        apart = (centres - start[:, None]) / cells.sizes[best[rows, pick], None]
        weights[np.vecdot(apart, apart) < _APART_CELLS**2] -= 1e6  # used only if nothing is left
    return np.stack(starts, axis=1)


def find_peaks(
    likelihood: Likelihood, episodes: np.ndarray, starts: np.ndarray, cells: Cells, area: Area
) -> Peaks:
    """Climb a few steps from all `starts` (m, n, D), and then from ever fewer of the best."""
    climb = _Climb(likelihood, episodes, starts, cells, area)
    while (count := len(climb.heights[0])) > KEPT:
        for _ in range(_FIRST_STEPS):
            climb.step()
        climb.keep(max(KEPT, count // 4))
    for _ in range(_MOST_STEPS):
        climb.step()
        if not climb.going.any():
            break
    return Peaks(climb.positions, climb.roots, climb.heights, climb.misfits)


class _Climb:
    """Every array is (episodes, starts, …). A climb that has ended is left as it is."""

    def __init__(
        self,
        likelihood: Likelihood,
        episodes: np.ndarray,
        starts: np.ndarray,
        cells: Cells,
        area: Area,
    ) -> None:
        self._likelihood, self._episodes, self._area = likelihood, episodes, area
        dimensions, identity = area.dimensions, np.eye(area.dimensions)
        self._pairs = np.array(list(combinations(range(dimensions), 2))).T
        diagonals = identity[self._pairs[0]] + identity[self._pairs[1]]
        self._stencil = np.concatenate([identity[:1] * 0, identity, -identity, diagonals])
        self.positions, self.steps = starts.copy(), np.zeros_like(starts)
        self.cell_sizes = cells.sizes[cells.holding(starts)]
        self.axes = _WIDEST_STENCIL_CELLS * self.cell_sizes[..., None] * identity
        self.roots = self.axes.copy()
        self.heights, self.rises = np.full(starts.shape[:2], -np.inf), np.zeros(starts.shape[:2])
        self.misfits, self.going = np.zeros(starts.shape[:2]), np.ones(starts.shape[:2], bool)

    def keep(self, count: int) -> None:
        """Drop all but the climbs that promise to end the highest."""
        order = np.argsort(-(self.heights + self.rises / 2), axis=1, kind="stable")[:, :count]
        kept = np.arange(len(order))[:, None], order
        arrays = ("positions", "steps", "cell_sizes", "axes", "roots", "heights", "rises")
        for name in (*arrays, "misfits", "going"):
            setattr(self, name, getattr(self, name)[kept])

    def step(self) -> None:
        """Try each climb's next point. Go on from there if it is higher, and else try nearer."""
        live = np.nonzero(self.going)
        if not len(live[0]):
            return
        area, margin = self._area, self.cell_sizes[live]  # an edge must not trap a climb
        trials = self.positions[live] + self.steps[live]
        trials = trials.clip(area.low - margin, area.high + margin)
        points = trials[:, None] + self._stencil @ self.axes[live].mT
        values, misfits = self._likelihood(points, self._episodes[live[0]])
        gained = values[:, 0] - self.heights[live]
        higher = gained > 0
        self.steps[live] /= 3
        self.rises[live] /= 3
        moved = live[0][higher], live[1][higher]
        self.positions[moved], self.heights[moved] = trials[higher], values[higher, 0]
        self.misfits[moved] = misfits[higher, 0]
        self._plan(moved, values[higher])
        best = self.heights.max(axis=1, keepdims=True)
        hopeless = self.heights + _HOPELESS_RISES * self.rises + _HOPELESS_GAP < best
        self.going &= (self.rises > _SETTLED_RISE) & ~hopeless

    def _plan(self, moved: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> None:
        """Newton's step, the peak's width and the next stencil, from this stencil's `values`."""
        axes, sizes, dimensions = self.axes[moved], self.cell_sizes[moved], self._area.dimensions
        rise = values[:, 1:] - values[:, :1]
        ahead, behind, diagonal = np.split(rise, [dimensions, 2 * dimensions], axis=1)
        slope, curvature = (ahead - behind) / 2, -(ahead + behind)[..., None] * np.eye(dimensions)
        first, second = self._pairs
        mixed = ahead[:, first] + ahead[:, second] - diagonal
        curvature[:, first, second] = curvature[:, second, first] = mixed
        # Curving upwards counts as curving downwards, and no peak is wider than the area.
        bends, directions = np.linalg.eigh(curvature)
        in_sides = axes / self._area.size[:, None]
        precision = (directions * abs(bends)[:, None]) @ directions.mT + 12 * in_sides.mT @ in_sides
        bends, directions = np.linalg.eigh(precision)
        root = directions / np.sqrt(np.maximum(bends, 1e-12 * bends[:, -1:]))[:, None]
        in_deviations, root = np.vecmat(slope, root), axes @ root
        step, distance = np.matvec(root, in_deviations), np.linalg.norm(in_deviations, axis=1)
        share = 1 / np.maximum(1, np.linalg.norm(step / sizes, axis=1) / _LONGEST_STEP_CELLS)
        self.roots[moved], self.steps[moved] = root, step * share[:, None]
        # A stencil that was much wider than the peak has not measured it, whatever the slope.
        unresolved = bends[:, -1] > 100
        self.rises[moved] = distance**2 * share * (1 - share / 2) + unresolved
        # Far from the top, differences over one deviation would drown in rounding.
        left, widths, _ = np.linalg.svd(root / sizes[..., None])
        widths = np.minimum(widths * np.maximum(1, 0.1 * distance)[:, None], _WIDEST_STENCIL_CELLS)
        self.axes[moved] = sizes[..., None] * left * widths[:, None]
