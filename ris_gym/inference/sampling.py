"""The posterior of any law, by adaptive importance sampling.

Points are drawn from a mixture of a scan's cells, which cover whatever is broad, and of Gaussians
at the likelihood's peaks, which cover whatever is sharp. Each is weighted by the exact likelihood
over the mixture's density. The mixture is then fitted to those points, and drawn from again. The
draws are evenly spread and always the same, so the result is a function of the pilots alone.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from ris_gym.core.arrays import even_points
from ris_gym.inference.cells import Cells
from ris_gym.inference.peaks import Peaks
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.area import Area
from ris_gym.physics.law import Likelihood

ROUNDS, POINTS = 3, 160
"""In all, these leave the mean an error of about a tenth of the posterior's deviation."""
_WIDENINGS, _WIDENING_SHARES = np.array([1.15, 2.5]), np.array([0.8, 0.2])
"""Each peak gives two Gaussians, because a proposal needs heavier tails than its target."""
_LEAST_SHARE = 0.1
"""Of a round's points, at least this many go to the cells, and as many to the peaks."""
_PRIOR_POINTS = 6
"""When a Gaussian is fitted again, its old shape counts as much as this many points."""
_RUN = 16
"""A draw picks a run of this many cells, and then one of them, which saves a long running sum."""
_NEGLIGIBLE = np.float32(-60)
"""Smaller log weights would only make the arithmetic slow."""


class CellMixture:
    """A distribution that is uniform inside each cell."""

    def __init__(self, cells: Cells, log_weights: np.ndarray) -> None:
        count, size = len(log_weights), len(cells)
        self.cells, self._weights = cells, np.zeros((count, size + -size % _RUN), np.float32)
        np.exp(np.maximum(log_weights, _NEGLIGIBLE), out=self._weights[:, :size])
        self._runs = self._weights.reshape(count, -1, _RUN)
        self._totals = (self._runs @ np.ones(_RUN, np.float32)).cumsum(axis=1, dtype=float)

    def draw(self, levels: np.ndarray, within: np.ndarray) -> np.ndarray:
        """Points (batch, S, D). `levels` (batch, S) and `within` (…, S, D) are uniform draws."""
        rows, levels = np.arange(len(levels))[:, None], levels * self._totals[:, -1:]
        run = np.array(list(map(np.searchsorted, self._totals[:, :-1], levels)))
        to_end = self._runs[rows, run][..., ::-1].cumsum(axis=-1)
        beyond = (to_end < (self._totals[rows, run] - levels)[..., None]).sum(axis=-1)
        picks = np.minimum(run * _RUN + (_RUN - 1 - beyond).clip(0), len(self.cells) - 1)
        return self.cells.centres[picks] + (within - 0.5) * self.cells.sizes[picks]

    def density(self, points: np.ndarray) -> np.ndarray:
        """At `points` (batch, S, D) in the bounding box."""
        cell = self.cells.holding(points)
        weights = np.take_along_axis(self._weights, cell, axis=1)
        return weights / self._totals[:, -1:] / self.cells.volumes[cell]


class _Proposal(NamedTuple):
    """The cells' share comes first in `shares` (batch, 1 + P), and then each peak's."""

    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    def draw(self, broad: CellMixture, uniform: np.ndarray) -> np.ndarray:
        """Points (batch, S, D), from `uniform` (S, 1 + D)."""
        rows, ends = np.arange(len(self.shares))[:, None], self.shares.cumsum(axis=1)
        levels = (np.arange(len(uniform)) + 0.5) / len(uniform)
        peak = (levels[:, None] >= ends[:, None, 1:-1]).sum(axis=-1)
        widening = _WIDENINGS[(uniform[:, :1] > _WIDENING_SHARES[0]).astype(int)]
        normal = scipy.special.ndtri(uniform[:, 1:]) * widening
        sharp = self.means[rows, peak] + np.matvec(self.roots[rows, peak], normal)
        from_cells = broad.draw((levels / ends[:, :1]).clip(0, 1), uniform[:, 1:])
        return np.where((levels < ends[:, :1])[..., None], from_cells, sharp)

    def densities(self, points: np.ndarray, of_cells: np.ndarray) -> np.ndarray:
        """Each part's share times its density at `points` (batch, S, D): (batch, 1 + P, S)."""
        dimensions = points.shape[-1]
        white = (points[:, None] - self.means[:, :, None]) @ np.linalg.inv(self.roots).mT
        squared = np.einsum("bpsd,bpsd->bps", white, white)
        gaussians = sum(
            share / width**dimensions * np.exp(np.maximum(squared / (-2 * width**2), -200))
            for share, width in zip(_WIDENING_SHARES, _WIDENINGS, strict=True)
        )
        scale = (2 * np.pi) ** (dimensions / 2) * abs(np.linalg.det(self.roots))
        parts = np.concatenate([of_cells[:, None], gaussians / scale[..., None]], axis=1)
        return parts * self.shares[..., None]

    def refitted(self, points: np.ndarray, weights: np.ndarray, parts: np.ndarray) -> "_Proposal":
        """One step of expectation–maximisation. `parts` is what `densities` gave."""
        owned = weights[:, None] * parts / (parts.sum(axis=1, keepdims=True) + 1e-300)
        mass = owned.sum(axis=-1) + 1e-100
        own = owned[:, 1:] / mass[:, 1:, None]
        enough = 1 / (np.vecdot(own, own) + 1e-100) * (mass[:, 1:] > 1e-9)
        trust = (enough / (enough + _PRIOR_POINTS))[..., None]
        # In units of the old Gaussian, where a micrometre peak loses no digits.
        white = (points[:, None] - self.means[:, :, None]) @ np.linalg.inv(self.roots).mT
        shift = np.vecmat(own, white)
        white -= (trust * shift)[:, :, None]
        covariance = trust[..., None] * (white.mT @ (own[..., None] * white))
        covariance += (1 - trust[..., None]) * np.eye(points.shape[-1])
        means = self.means + np.matvec(self.roots, trust * shift)
        return _Proposal(_floored(mass), means, self.roots @ np.linalg.cholesky(covariance))


def sampled_posterior(
    likelihood: Likelihood, broad: CellMixture, peaks: Peaks, area: Area
) -> Posterior:
    """The posterior under a prior that is uniform over the area."""
    count, dimensions = len(peaks.positions), area.dimensions
    peaks = _inside(peaks, area)
    masses = scipy.special.softmax(peaks.log_densities + np.linalg.slogdet(peaks.roots)[1], axis=1)
    shares = _floored(np.column_stack([np.ones(count), masses]))
    proposals = [_Proposal(shares, peaks.positions, peaks.roots)]
    points, fits = np.empty((count, 0, dimensions)), np.empty((2, count, 0))
    for uniform in _uniform_draws(dimensions):
        fresh = proposals[-1].draw(broad, uniform)
        fit = np.array(likelihood(fresh.clip(area.low, area.high)))
        fit[0][~area.contains(fresh)] = -np.inf
        points, fits = np.concatenate([points, fresh], axis=1), np.concatenate([fits, fit], axis=2)
        of_cells = broad.density(points)
        parts = [proposal.densities(points, of_cells) for proposal in proposals]
        mixture = sum(part.sum(axis=1) for part in parts) / len(parts)
        log_weights = np.maximum(fits[0] - np.log(mixture + 1e-300), -1e300)
        weights = scipy.special.softmax(log_weights, axis=1)
        if len(proposals) < ROUNDS:
            proposals.append(proposals[-1].refitted(points, weights, parts[-1]))
    heaviest = np.arange(count), weights.argmax(axis=1)
    log_total = log_weights[heaviest] - np.log(weights[heaviest] * points.shape[1])

    def log_density(positions: np.ndarray) -> np.ndarray:
        values = likelihood(positions.clip(area.low, area.high)).log_density - log_total[:, None]
        return np.where(area.contains(positions), values, -np.inf)

    return Posterior(
        points=points.clip(area.low, area.high).reshape(-1, dimensions),
        sizes=np.zeros((weights.size, dimensions)),
        probabilities=weights.ravel(),
        misfits=fits[1].ravel(),
        counts=np.full(count, weights.shape[1]),
        log_density=log_density,
    )


def _inside(peaks: Peaks, area: Area) -> Peaks:
    """Each peak that lies beyond an edge, moved to its Gaussian's highest point on that edge.

    The nearest point would not do, since it can lie far off a thin ridge that crosses the edge.
    """
    positions, heights = peaks.positions, peaks.log_densities
    for _ in range(area.dimensions):  # a corner takes a move for each of its edges
        inwards = area.nearest(positions) - positions
        across = np.vecmat(inwards, peaks.roots)
        scale = np.vecdot(inwards, inwards) / (np.vecdot(across, across) + 1e-300)
        deviations = across * scale[..., None]
        positions = positions + np.matvec(peaks.roots, deviations)
        heights = heights - np.vecdot(deviations, deviations) / 2
    return peaks._replace(positions=area.nearest(positions), log_densities=heights)


def _floored(masses: np.ndarray) -> np.ndarray:
    """The masses as shares, such that neither the cells nor the peaks go without points."""
    cells = (masses[:, :1] / masses.sum(axis=1, keepdims=True)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    peaks = np.sqrt(masses[:, 1:] / masses[:, 1:].sum(axis=1, keepdims=True))  # favours weak rivals
    return np.column_stack([cells, (1 - cells) * peaks / peaks.sum(axis=1, keepdims=True)])


@cache
def _uniform_draws(dimensions: int) -> np.ndarray:
    points = even_points(ROUNDS * POINTS, 1 + dimensions).clip(1e-4, 1 - 1e-4)
    return points.reshape(ROUNDS, POINTS, -1)
