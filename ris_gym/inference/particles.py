"""Clouds of weighted states, and how one is renewed without blurring it.

After resampling, many states are copies of each other. They are spread out again by the kernel of
Liu and West (2001), which keeps a cloud's mean and covariance. Here it is applied to each of a few
*groups* of neighbours, so that separate peaks and curved ridges keep their shape too.
"""

import math
from typing import NamedTuple

import numpy as np

from ris_gym.core.arrays import even_points
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.area import Area
from ris_gym.physics.motion import bounced

_HALVINGS = 3
"""A cloud is cut in two this many times, which makes eight groups."""
_KERNEL = 0.5
"""The share of a group's deviation that is drawn anew."""
_GROWTH = 1.01
"""Resampling narrows a cloud a little each time, and this gives that back."""
_TAILS = 1.3
"""Cutting takes a group's tails away, so its density is widened by this much."""


class Cloud(NamedTuple):
    """N weighted states for each episode. A state is a position, and then a velocity."""

    states: np.ndarray
    """(batch, N, D + 2)."""
    weights: np.ndarray
    """(batch, N), summing to 1."""
    misfits: np.ndarray
    """Of this frame's pilots, (batch, N)."""

    @classmethod
    def equal(cls, states: np.ndarray) -> "Cloud":
        shape = states.shape[:2]
        return cls(states, np.full(shape, 1 / shape[1]), np.zeros(shape))

    @property
    def positions(self) -> np.ndarray:
        return self.states[..., :-2]

    def part(self, episodes: slice | np.ndarray) -> "Cloud":
        return Cloud(*(each[episodes] for each in self))

    def spread_m(self) -> np.ndarray:
        """The RMS distance (batch,) of the positions from their mean."""
        offsets = self.positions - np.vecmat(self.weights, self.positions)[:, None]
        return np.sqrt(np.vecmat(self.weights, offsets * offsets).sum(axis=1))

    def resampled(self, count: int, shifts: np.ndarray | float = 0.5) -> "Cloud":
        """`count` equally weighted states, at levels that are shifted by `shifts` (batch, 1)."""
        batch, size = self.weights.shape
        ends = np.floor(self.weights.cumsum(axis=1) * count + shifts).clip(max=count).astype(int)
        ends[:, -1] = count
        picks = np.repeat(np.arange(batch * size), np.diff(ends, prepend=0).ravel())
        states = self.states.reshape(batch * size, -1).take(picks, axis=0)
        cloud = Cloud.equal(states.reshape(batch, count, -1))
        return cloud._replace(misfits=self.misfits.take(picks).reshape(batch, count))

    def renewed(self, count: int, area: Area, generator: np.random.Generator) -> np.ndarray:
        """`count` distinct states (batch, count, D + 2) with the same distribution."""
        groups = Groups.of(self.resampled(count, generator.random()).states)
        normal = generator.standard_normal(groups.offsets.shape[1:])
        normal -= normal.mean(axis=1, keepdims=True)
        offsets = math.sqrt(1 - _KERNEL**2) * groups.offsets + _KERNEL * normal @ groups.roots.mT
        states = groups.means[:, :, None] + _GROWTH * offsets
        return bounced(area, states.reshape(len(states), count, -1))

    def posterior(self, area: Area) -> Posterior:
        """The positions alone. Their density is that of the groups."""
        batch, count = self.weights.shape

        def log_density(positions: np.ndarray) -> np.ndarray:
            densities = Groups.of(self.resampled(count).states).densities(positions)[0]
            return np.where(area.contains(positions), np.log(densities.sum(1) + 1e-300), -np.inf)

        points = self.positions.reshape(batch * count, -1)
        sizes, counts = np.zeros_like(points), np.full(batch, count)
        weights, misfits = self.weights.ravel(), self.misfits.ravel()
        return Posterior(points, sizes, weights, misfits, counts, log_density)


class Groups(NamedTuple):
    """Equally weighted states, cut into G groups of n neighbours, with a Gaussian for each."""

    means: np.ndarray
    """(batch, G, D + 2)."""
    offsets: np.ndarray
    """The states less their group's mean, (batch, G, n, D + 2)."""
    roots: np.ndarray
    """Lower triangular square roots of the covariances, (batch, G, D + 2, D + 2)."""

    @classmethod
    def of(cls, states: np.ndarray) -> "Groups":
        """Each cut halves a group across the axis of space along which it is the widest."""
        batch, count, size = states.shape
        groups, flat = states, states.reshape(-1, size)
        for _ in range(_HALVINGS):
            rows, count = np.arange(len(groups)), count // 2
            sample = np.ascontiguousarray(groups[:, :: max(1, count // 16), :-2].mT)
            order = groups[rows, :, sample.var(axis=-1).argmax(axis=1)].argsort(axis=1)
            flat = flat.take((order + rows[:, None] * 2 * count).ravel(), axis=0)
            groups = flat.reshape(-1, count, size)
        groups = groups.reshape(batch, -1, count, size)
        means = np.full(count, 1 / count) @ groups
        offsets = groups - means[:, :, None]
        covariance = offsets.mT @ offsets * ((1 + 1e-6 * np.eye(size)) / count)
        return cls(means, offsets, np.linalg.cholesky(covariance + 1e-22 * np.eye(size)))

    def densities(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's share of the density at `positions` (batch, S, D), (batch, G, S).

        Also returns the positions in each group's own deviations, (batch, G, S, D).
        """
        dimensions, roots = positions.shape[-1], self.roots[..., :-2, :-2]
        white = (positions[:, None] - self.means[:, :, None, :-2]) @ np.linalg.inv(roots).mT
        volumes = np.linalg.diagonal(roots).prod(axis=-1) * (2 * np.pi * _TAILS**2) ** (
            dimensions / 2
        )
        exponents = np.einsum("bgsd,bgsd->bgs", white, white) / (-2 * _TAILS**2)
        return np.exp(exponents.clip(-200)) / (volumes[..., None] * roots.shape[1]), white

    def velocities(self, white: np.ndarray, chosen: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Velocities (batch, S, 2) that go with those positions, in the groups `chosen` (batch, S).

        `normal` (S, 2) is standard normal.
        """
        episodes, samples = np.arange(len(chosen))[:, None], np.arange(len(normal))
        draws = np.dstack([white[episodes, chosen, samples], np.tile(normal, (len(white), 1, 1))])
        roots = self.roots[episodes, chosen, -2:]
        return self.means[episodes, chosen, -2:] + np.matvec(roots, draws)


def normalised(log_weights: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp((log_weights - log_weights.max(axis=-1, keepdims=True)).clip(-200))
    return weights / weights.sum(axis=-1, keepdims=True)


def effective_count(weights: np.ndarray) -> np.ndarray:
    """How many equally weighted states these weights (..., N) are worth."""
    return 1 / np.vecdot(weights, weights)


def anywhere(area: Area, count: int, generator: np.random.Generator) -> np.ndarray:
    """Positions (count, D) that cover the area evenly, and differ from call to call."""
    shift = generator.random(area.dimensions)
    return area.uniform((even_points(count, area.dimensions) + shift) % 1)
