"""The far-field posterior of the position, under a uniform prior on the area."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.estimators import Estimator
from ris_gym.families.far_field import grid_kernel
from ris_gym.families.far_field.grid import grid_for
from ris_gym.families.far_field.grid_kernel import Evidence, Grid
from ris_gym.families.far_field.moments import RELATIVE_FLOOR
from ris_gym.families.registry import far_field_model
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

COARSE = 4.0
"""Cells up to 2.8 posterior standard deviations wide, which is enough for the mean."""
FINE = 0.1
"""Cells up to 0.45 standard deviations wide, for covariances and regions."""

_SPARE_CELLS = 2**15
_CHUNK_ENTRIES = 2**16
_EVEN_STEPS = 1.324717957244746 ** -np.array([1.0, 2.0])
"""Multiples of these powers of the plastic number fill the unit square evenly."""
_DIAGONAL_FROM_PILOTS = 10
"""From here on, one eigendecomposition an episode is cheaper than a Cholesky factor a cell."""


@dataclass(frozen=True)
class Posterior:
    """A batch of posteriors, each constant over the rectangular cells of its own grid."""

    cells: np.ndarray
    """The centre x and y, width, height, probability and misfit of each cell, by episode."""
    counts: np.ndarray
    """How many cells each episode has, (batch,)."""

    @cached_property
    def mean(self) -> np.ndarray:
        """(batch, 2), in metres."""
        return np.add.reduceat(self.cells[:, :2] * self.cells[:, 4:5], self._starts)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(batch, 2, 2), in square metres."""
        x, y = (self.cells[:, :2] - np.repeat(self.mean, self.counts, axis=0)).T
        width, height = self.cells[:, 2:4].T
        entries = self._expect(x * x + width**2 / 12, x * y, y * y + height**2 / 12)
        return entries[:, [[0, 1], [1, 2]]]

    @property
    def misfit(self) -> np.ndarray:
        """The mean whitened squared residual, (batch,): about 1 for each complex pilot."""
        return self._expect(self.cells[:, 5])[:, 0]

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` positions (batch, count, 2) from each posterior, spread evenly over its mass.

        `shifts` (batch, 3) is uniform in [0, 1), and is all the randomness that is used.
        """
        steps, total = np.arange(count), np.cumsum(self.cells[:, 4])
        levels = np.arange(len(shifts))[:, None] + (steps + shifts[:, :1]) / count
        ends = self._starts[:, None], (self._starts + self.counts - 1)[:, None]
        cells = self.cells[np.searchsorted(total, levels).clip(*ends)]
        within = (shifts[:, None, 1:] + steps[:, None] * _EVEN_STEPS) % 1
        return cells[..., :2] + (within - 0.5) * cells[..., 2:4]

    def credible_level(self, positions: np.ndarray) -> np.ndarray:
        """The probability of the smallest highest-density region that holds each position.

        `credible_level(p) <= 0.9` says whether p (batch, 2) is in its episode's 90% region.
        """
        if np.shape(positions) != self.mean.shape:
            raise InputError(f"Expected positions {self.mean.shape}, got {np.shape(positions)}.")
        offsets = np.abs(self.cells[:, :2] - np.repeat(positions, self.counts, axis=0))
        holds = (offsets <= self.cells[:, 2:4] / 2).all(axis=1)
        density = self.cells[:, 4] / (self.cells[:, 2] * self.cells[:, 3])
        own = np.repeat(np.maximum.reduceat(density * holds, self._starts), self.counts)
        return self._expect((np.sign(density - own) + 1) / 2)[:, 0]

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def _expect(self, *quantities: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.array(quantities) * self.cells[:, 4], self._starts, axis=1).T


def posterior(measurements: Measurements) -> Posterior:
    """The posterior of each episode's position, given its pilots."""
    measurements.check_values()
    return _joined(posterior_parts(measurements, FINE))


def posterior_parts(
    measurements: Measurements, sharpness: float = COARSE, cells: tuple[int, int] | None = None
) -> Iterator[Posterior]:
    """The posteriors of unchecked measurements, a few episodes at a time to bound the memory.

    `cells` along x and y, each rounded up to an even number, gives a fixed grid.
    """
    if len(measurements) == 0:
        raise InputError("Expected the measurements of at least one episode.")
    entries = measurements.ris[0].size + measurements.pilots.shape[1] ** 2
    chunk = min(256, max(1, _CHUNK_ENTRIES // (1 + entries)))
    grid = grid_for(measurements.scenario, cells)
    if cells is not None:
        chunk, sharpness = 1, math.inf
    for start in range(0, len(measurements), chunk):
        part = measurements if chunk >= len(measurements) else measurements[start : start + chunk]
        yield _solve(grid, _pilot_evidence(part), sharpness)


def posterior_mean(measurements: Measurements, rng: EpisodeRandom | None = None) -> np.ndarray:
    """The `"posterior"` estimator."""
    return np.concatenate([part.mean for part in posterior_parts(measurements)])


def prepare(scenario: Scenario) -> Estimator:
    """Build the scenario's grid and load the compiled kernel, by one run on no pilots."""
    ris = np.empty((1, 0, scenario.surface_count, scenario.elements))
    bs = np.empty((1, 0, scenario.antennas))
    posterior_mean(Measurements(scenario, ris, bs, np.empty((1, 0))))
    return posterior_mean


def posterior_given_links(scenario: Scenario, links: list[np.ndarray]) -> Posterior:
    """The exact posterior given the noiseless h_d and h_k, which only the genie knows."""
    shares = [math.sqrt(scenario.line_of_sight_share), math.sqrt(scenario.scattered_share + 1e-18)]
    seen = np.concatenate(links if scenario.direct_link else links[1:], axis=-1, dtype=complex)
    nothing = np.empty((len(seen), 0, 0, 0), complex)
    pilots = np.full((len(seen), 2), shares, complex)
    evidence = Evidence(grid_kernel.LINKS, False, False, seen[:, None].copy(), nothing, pilots)
    grid = grid_for(scenario, None)
    if not scenario.direct_link:
        shapes = grid.shapes - [0, 0, scenario.antennas]
        shapes[0] = 0
        grid = grid._replace(shapes=shapes)
    return _solve(grid, evidence, COARSE)


def _solve(grid: Grid, evidence: Evidence, sharpness: float) -> Posterior:
    spare = _SPARE_CELLS + 4 * grid.columns * grid.rows
    return Posterior(*grid_kernel.leaves(grid, evidence, sharpness, spare))


def _pilot_evidence(measurements: Measurements) -> Evidence:
    scenario = measurements.scenario
    model = far_field_model(scenario, "The posterior")
    moments = model.moments(measurements.ris, measurements.bs)
    weights, scatter = np.concatenate(moments.weights, axis=-1), moments.scatter
    pilots, kind = measurements.pilots.astype(complex), grid_kernel.GENERAL
    one_by_one = scenario.antennas == scenario.surface_count == 1
    if scenario.measurement == "power":
        kind = grid_kernel.POWER
    elif one_by_one and pilots.shape[1] >= _DIAGONAL_FROM_PILOTS:
        kind = grid_kernel.DIAGONAL
        spread, basis = np.linalg.eigh(scatter[:, 1])
        spread = np.maximum(spread, RELATIVE_FLOOR * spread[:, -1:])
        rotate = basis.conj().mT
        column = rotate @ measurements.bs * (model.link_gain[0] * scenario.scattered_share**0.5)
        scatter = np.stack([column, spread[..., None]], axis=1)
        weights, pilots = rotate @ weights, np.matvec(rotate, pilots)
    random_phase = scenario.random_phase and kind != grid_kernel.POWER
    arrays = map(np.ascontiguousarray, (weights, scatter, pilots))
    return Evidence(kind, random_phase, model.precision is np.complex64, *arrays)


def _joined(parts: Iterable[Posterior]) -> Posterior:
    cells, counts = zip(*((part.cells, part.counts) for part in parts), strict=True)
    return Posterior(np.concatenate(cells), np.concatenate(counts))
