"""The far field's accelerator: the posterior on a quadtree, by the compiled `grid_kernel`."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ris_gym.core.arrays import chunks, inverse_root, map_arrays
from ris_gym.core.threads import in_threads
from ris_gym.families.far_field import grid_kernel
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.families.far_field.grid import grid_for
from ris_gym.families.far_field.grid_kernel import Evidence, Grid
from ris_gym.families.far_field.law import FarFieldLaw
from ris_gym.inference.belief import Belief, Sampler, Value
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.gaussian_law import MOST_EXACT_PILOTS
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import RELATIVE_FLOOR, with_noise
from ris_gym.physics.rounding import rounding_noise
from ris_gym.physics.stream import EpisodeStream

COARSE = 4.0
"""Cells up to 2.8 posterior standard deviations wide, which is enough for the mean."""
FINE = 0.1
"""Cells up to 0.45 standard deviations wide, for covariances and regions."""

_SPARE_CELLS = 2**15
_DIAGONAL_FROM_PILOTS = 10
"""From here on, one eigendecomposition an episode is cheaper than a Cholesky factor a cell."""
_MOST_FACTORED_PILOTS = 32
"""Beyond this, links that share no eigenvectors are made diagonal only near the peak."""
_CELLS_A_PIECE, _FEWEST_A_PIECE = 2**14, 32
"""A thread's piece has about this many first-level cells: a millisecond or two, so that starting
it costs little. But NumPy needs some episodes to be quick."""


class QuadtreeBelief(Belief):
    """Uses the quadtree. The plain belief takes an unknown level, and many or rounded powers."""

    law: FarFieldLaw
    long_from = 16

    @property
    def best_batch_size(self) -> None:
        return None

    @property
    def work(self) -> float:
        grid, scenario = grid_for(self.law.model), self.law.scenario
        size = scenario.surface_count * scenario.elements + scenario.pilots**2 / 6
        return max(500, 2 * grid.columns * grid.rows) * scenario.pilots * size

    def with_samplers(self, use: Callable[[slice, Sampler], Value]) -> Iterator[Value]:
        if not self._uses_quadtree(MOST_EXACT_PILOTS):
            return super().with_samplers(use)
        return self._with_trees(COARSE, lambda rows, posterior: use(rows, posterior.sample))

    def variances(self) -> np.ndarray:
        return np.concatenate([np.linalg.trace(each.covariance) for each in self.posteriors(False)])

    def posteriors(self, fine: bool = True) -> Iterator[Posterior]:
        if not self._uses_quadtree(self.law.most_exact_pilots) or rounding_noise(self.heard).any():
            return super().posteriors()
        return self._with_trees(FINE if fine else COARSE, lambda rows, posterior: posterior)

    def _with_trees(
        self, sharpness: float, use: Callable[[slice, Posterior], Value]
    ) -> Iterator[Value]:
        """`use` of a few episodes at a time, and of their posterior."""
        heard, grid = self.heard, grid_for(self.law.model, self.fixed_grid)
        sharpness, most = (math.inf, 1) if self.fixed_grid else (sharpness, _most_episodes(grid))
        parts = chunks(len(heard), 1 + heard.ris[0].size + heard.pilots.shape[1] ** 2, 2**16, most)

        def solve(rows: slice) -> Value:
            evidence = self._evidence(grid, heard[rows] if len(parts) > 1 else heard)
            return use(rows, _solve(grid, evidence, sharpness))

        return in_threads(solve, parts)

    def _uses_quadtree(self, most_powers: int) -> bool:
        receiver, is_short = self.law.receiver, self.heard.pilots.shape[1] <= most_powers
        return receiver.knows_level and (receiver.is_complex or is_short)

    def _evidence(self, grid: Grid, heard: Measurements) -> Evidence:
        scenario, model, receiver = heard.scenario, self.law.model, self.law.receiver
        kind = grid_kernel.GENERAL if receiver.is_complex else grid_kernel.POWER
        turned = receiver.is_complex and not receiver.has_reference
        arrays = (*self.law.prepare(heard.ris, heard.bs), heard.pilots.astype(complex))
        evidence = Evidence(
            kind, turned, model.precision is np.complex64, *map(np.ascontiguousarray, arrays)
        )
        pilots = heard.pilots.shape[1] if receiver.is_complex else 0
        if scenario.antennas == scenario.surface_count == 1 and pilots >= _DIAGONAL_FROM_PILOTS:
            direct = heard.bs * (model.link_gain[0] * scenario.scattered_share**0.5)
            return _diagonal(evidence, direct, reflection(scenario, heard.ris)[:, :, 0] * heard.bs)
        if pilots > _MOST_FACTORED_PILOTS:
            some = slice(None, None, math.ceil(pilots / _MOST_FACTORED_PILOTS))
            rough = _solve(grid, self._evidence(grid, heard.of_pilots(some)), COARSE)
            return _diagonal_near(evidence, self.law.link_powers(rough.mean))
        return evidence


def _diagonal(evidence: Evidence, direct: np.ndarray, reflected: np.ndarray) -> Evidence:
    """For one antenna and one surface, whose scatter is that of the column `direct` (batch, T, 1)
    and, but for a factor, of the columns `reflected` (batch, T, N).
    """
    scatter, (pilots, elements) = evidence.scatter[:, 1], reflected.shape[1:]
    if pilots <= 2 * elements:
        spread, basis = np.linalg.eigh(scatter)
    else:  # beyond these few columns there is neither signal nor noise that was heard
        span = np.linalg.qr(np.dstack([direct, reflected, evidence.pilots]))[0]
        spread, basis = np.linalg.eigh(span.conj().mT @ scatter @ span)
        basis = span @ basis
    spread = np.maximum(spread, RELATIVE_FLOOR * spread[:, -1:])[..., None]
    return _in_basis(evidence, basis, [basis.conj().mT @ direct, 0 * spread, spread])


def _diagonal_near(evidence: Evidence, powers: np.ndarray) -> Evidence:
    """In a basis where the covariance is diagonal if the links have the `powers` ρ² (batch, links).

    Elsewhere each new pilot keeps its exact mean and variance, and only their correlations are
    lost. Of all such bases, this one also makes diagonal a shift of power from link to link.
    """
    scatter = evidence.scatter * powers[..., None, None]
    whiten = inverse_root(with_noise(scatter.sum(axis=1)))
    shift = np.tensordot(np.arange(1.0, 1 + powers.shape[1]), scatter, (0, 1))
    basis = whiten.conj().mT @ np.linalg.eigh(whiten @ shift @ whiten.conj().mT)[1]
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)  # the noise then keeps a variance of 1
    spreads = np.vecdot(basis.mT, (evidence.scatter.swapaxes(0, 1) @ basis).mT)
    spreads = spreads.real.clip(0)[..., None]
    return _in_basis(evidence, basis, [0 * spreads[0], *spreads])


def _in_basis(evidence: Evidence, basis: np.ndarray, scatter: list[np.ndarray]) -> Evidence:
    rotate = basis.conj().mT
    return evidence._replace(
        kind=grid_kernel.DIAGONAL,
        weights=rotate @ evidence.weights,
        scatter=np.ascontiguousarray(np.stack(scatter, axis=1), complex),
        pilots=np.matvec(rotate, evidence.pilots),
    )


def _most_episodes(grid: Grid) -> int:
    return max(_FEWEST_A_PIECE, _CELLS_A_PIECE // (grid.columns * grid.rows))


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

    def solve(rows: slice) -> np.ndarray:
        some = map_arrays(lambda part: part[rows], evidence)
        return _solve(grid, some, COARSE).mean

    pieces = chunks(len(seen), 1, most=_most_episodes(grid))
    return np.concatenate(list(in_threads(solve, pieces)))


def _solve(grid: Grid, evidence: Evidence, sharpness: float) -> Posterior:
    spare = _SPARE_CELLS + 4 * grid.columns * grid.rows
    cells, counts, mean, covariance = grid_kernel.leaves(grid, evidence, sharpness, spare)
    lookup = partial(_log_density, cells, counts)
    posterior = Posterior(cells[:, :2], cells[:, 2:4], cells[:, 4], cells[:, 5], counts, lookup)
    vars(posterior).update(mean=mean, covariance=covariance)  # fills those cached properties
    return posterior


def _log_density(cells: np.ndarray, counts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """That of the cell which holds each of `positions` (batch, S, 2)."""
    values = np.empty(positions.shape[:2])
    for own, points, row in zip(np.split(cells, counts.cumsum()), positions, values, strict=False):
        x, y, width, height, probability = own[:, :5].T
        holds = (abs(points[:, :1] - x) <= width / 2) & (abs(points[:, 1:] - y) <= height / 2)
        row[:] = np.where(holds, np.log(probability / (width * height)), -np.inf).max(axis=1)
    return values
