"""The far field's accelerator: the posterior on a quadtree, by the compiled `grid_kernel`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.families.far_field import grid_kernel
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.families.far_field.grid import grid_for
from ris_gym.families.far_field.grid_kernel import Evidence, Grid
from ris_gym.families.far_field.law import FarFieldLaw
from ris_gym.inference.belief import Belief
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import RELATIVE_FLOOR
from ris_gym.physics.stream import EpisodeStream

COARSE = 4.0
"""Cells up to 2.8 posterior standard deviations wide, which is enough for the mean."""
FINE = 0.1
"""Cells up to 0.45 standard deviations wide, for covariances and regions."""

_SPARE_CELLS = 2**15
_DIAGONAL_FROM_PILOTS = 10
"""From here on, one eigendecomposition an episode is cheaper than a Cholesky factor a cell."""


class QuadtreeBelief(Belief):
    """Uses the quadtree, unless the level is unknown: that is left to the plain belief."""

    law: FarFieldLaw

    @property
    def best_batch_size(self) -> None:
        return None

    @property
    def work(self) -> float:
        grid, scenario = grid_for(self.law.model), self.law.scenario
        size = scenario.surface_count * scenario.elements + scenario.pilots**2 / 6
        return max(500, 2 * grid.columns * grid.rows) * scenario.pilots * size

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        return self.sample_exactly(count, shifts)

    def variances(self) -> np.ndarray:
        return np.concatenate([np.linalg.trace(each.covariance) for each in self.posteriors(False)])

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        if not self.law.receiver.knows_level:
            yield from super().posteriors()
            return
        heard, grid = self.heard, grid_for(self.law.model, self.fixed_grid)
        sharpness, most = (FINE if fine else COARSE, 256) if not self.fixed_grid else (math.inf, 1)
        parts = chunks(len(heard), 1 + heard.ris[0].size + heard.pilots.shape[1] ** 2, 2**16, most)
        for rows in parts:
            yield _solve(grid, self._evidence(heard[rows] if len(parts) > 1 else heard), sharpness)

    def _evidence(self, heard: Measurements) -> Evidence:
        scenario, model, receiver = heard.scenario, self.law.model, self.law.receiver
        weights, scatter = self.law.prepare(heard.ris, heard.bs)
        pilots, kind = heard.pilots.astype(complex), grid_kernel.GENERAL
        one_by_one = scenario.antennas == scenario.surface_count == 1
        if not receiver.is_complex:
            kind = grid_kernel.POWER
        elif one_by_one and pilots.shape[1] >= _DIAGONAL_FROM_PILOTS:
            kind = grid_kernel.DIAGONAL
            spread, basis = np.linalg.eigh(scatter[:, 1])
            spread = np.maximum(spread, RELATIVE_FLOOR * spread[:, -1:])
            rotate = basis.conj().mT
            column = rotate @ heard.bs * (model.link_gain[0] * scenario.scattered_share**0.5)
            scatter = np.stack([column, spread[..., None]], axis=1)
            weights, pilots = rotate @ weights, np.matvec(rotate, pilots)
        turned = receiver.is_complex and not receiver.has_reference
        arrays = map(np.ascontiguousarray, (weights, scatter, pilots))
        return Evidence(kind, turned, model.precision is np.complex64, *arrays)


def genie(stream: EpisodeStream, first: int, positions: np.ndarray) -> np.ndarray:
    """The posterior means given the noiseless h_d and h_k. No probes can tell more than those."""
    model = stream.model
    assert isinstance(model, FarFieldModel)
    fading = model.fading(stream.draws(first, len(positions))).astype(complex)
    scenario, links = model.scenario, model.user_links(positions, fading)
    shares = [math.sqrt(scenario.line_of_sight_share), math.sqrt(scenario.scattered_share + 1e-18)]
    seen = np.concatenate(links if scenario.direct_link else links[1:], axis=-1, dtype=complex)
    nothing = np.empty((len(seen), 0, 0, 0), complex)
    pilots = np.full((len(seen), 2), shares, complex)
    evidence = Evidence(grid_kernel.LINKS, False, False, seen[:, None].copy(), nothing, pilots)
    grid = grid_for(model)
    if not scenario.direct_link:
        shapes = grid.shapes - [0, 0, scenario.antennas]
        shapes[0] = 0
        grid = grid._replace(shapes=shapes)
    return _solve(grid, evidence, COARSE).mean


def _solve(grid: Grid, evidence: Evidence, sharpness: float) -> Posterior:
    spare = _SPARE_CELLS + 4 * grid.columns * grid.rows
    cells, counts = grid_kernel.leaves(grid, evidence, sharpness, spare)
    lookup = partial(_log_density, cells, counts)
    return Posterior(cells[:, :2], cells[:, 2:4], cells[:, 4], cells[:, 5], counts, lookup)


def _log_density(cells: np.ndarray, counts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """That of the cell which holds each of `positions` (batch, S, 2)."""
    values = np.empty(positions.shape[:2])
    for own, points, row in zip(np.split(cells, counts.cumsum()), positions, values, strict=False):
        x, y, width, height, probability = own[:, :5].T
        holds = (abs(points[:, :1] - x) <= width / 2) & (abs(points[:, 1:] - y) <= height / 2)
        row[:] = np.where(holds, np.log(probability / (width * height)), -np.inf).max(axis=1)
    return values
