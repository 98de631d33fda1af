"""Gaussian mixtures over a user's state, and the clouds of points by which pilots change them.

A state is a position and then a velocity. Pilots depend on the position alone, so only positions
are drawn: each point keeps the Gaussian that its velocity has there. The points are evenly spread
and have their Gaussian's exact mean and covariance, so a few hundred do the work of thousands.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from ris_gym.core.arrays import even_points
from ris_gym.inference.posterior import Posterior
from ris_gym.physics.area import Area
from ris_gym.physics.motion import Motion

_OVERLAP = 2.0
"""The two sides of a cut overlap by this many deviations. Sharp cuts would wear the tails away."""
_GROWTH = 1.05
"""A Gaussian that is fitted to few points is a little too narrow. Its covariance grows by this."""
_POSTERIOR_POINTS = 512
_FRAMES_OF_POINTS = 16
"""Successive frames use different points, so that their small errors do not add up."""


class Cloud(NamedTuple):
    """N weighted points for each episode."""

    states: np.ndarray
    """A position, and the mean velocity there, (batch, N, D + 2)."""
    doubts: np.ndarray
    """The covariance of that velocity, (batch, N, 2, 2)."""
    weights: np.ndarray
    """(batch, N), summing to 1."""

    @classmethod
    def unknown_velocity(cls, positions: np.ndarray, motion: Motion) -> "Cloud":
        """Equally weighted `positions` (batch, N, D), with the stationary law of velocities."""
        shape = positions.shape[:2]
        doubts = np.broadcast_to(motion.deviation_mps**2 * np.eye(2), (*shape, 2, 2))
        return cls(motion.start(positions, np.zeros(2)), doubts, np.full(shape, 1 / shape[1]))

    @property
    def positions(self) -> np.ndarray:
        return self.states[..., :-2]

    def part(self, episodes: np.ndarray) -> "Cloud":
        return Cloud(*(each[episodes] for each in self))

    def mixed_with(self, other: "Cloud", share: float) -> "Cloud":
        """The points of both, with `share` of the weight on the other's."""
        states, doubts = (np.hstack(pair) for pair in zip(self[:2], other[:2], strict=True))
        return Cloud(states, doubts, np.hstack([(1 - share) * self.weights, share * other.weights]))

    def fitted(self, halvings: int) -> "Mixture":
        """The mixture of 2^`halvings` Gaussians that stands for these points.

        Groups of points are cut again and again at their mean, across the axis of space along
        which they are the widest. So separate peaks and curved ridges keep their shape.
        """
        (batch, count, size), weights = self.states.shape, self.weights[:, None]
        centre = weights @ self.states
        offsets = np.ascontiguousarray((self.states - centre).mT)
        places, episodes = offsets[:, :-2], np.arange(batch)[:, None]
        squares = places * places
        for _ in range(halvings):
            masses = weights.sum(axis=-1, keepdims=True) + 1e-200
            means = weights @ places.mT / masses
            variances = weights @ squares.mT / masses - means * means
            axes, deviation = variances.argmax(axis=-1), variances.max(axis=-1).clip(1e-24) ** 0.5
            beyond = places[episodes, axes] - np.take_along_axis(means, axes[..., None], -1)
            upper = weights * (0.5 + beyond / (_OVERLAP * deviation[..., None])).clip(0, 1)
            weights = np.hstack([weights - upper, upper])
        masses = weights.sum(axis=-1) + 1e-200
        weights = weights / masses[..., None]
        means = weights @ offsets.mT
        products = (offsets[:, :, None] * offsets[:, None]).reshape(batch, size * size, count)
        second = (weights @ products.mT).reshape(batch, -1, size, size)
        covariances = second * (1 + 1e-10 * np.eye(size)) - means[..., None] * means[..., None, :]
        doubts = weights @ self.doubts.reshape(batch, count, 4)
        covariances[..., -2:, -2:] += doubts.reshape(batch, -1, 2, 2)
        return Mixture(masses, centre + means, _GROWTH * covariances)


class Mixture(NamedTuple):
    """G Gaussians for each episode."""

    masses: np.ndarray
    """(batch, G), summing to 1."""
    means: np.ndarray
    """(batch, G, D + 2)."""
    covariances: np.ndarray

    def part(self, episodes: slice | np.ndarray) -> "Mixture":
        return Mixture(*(each[episodes] for each in self))

    def roots(self) -> np.ndarray:
        """Lower triangular square roots of the covariances."""
        identity = np.eye(self.means.shape[-1])
        return np.linalg.cholesky(self.covariances * (1 + 1e-8 * identity) + 1e-20 * identity)

    def moved(self, motion: Motion) -> "Mixture":
        """One frame later, as if the area had no edge."""
        move, kick = motion.transition, motion.kick
        covariances = move @ self.covariances @ move.T + kick @ kick.T
        return Mixture(self.masses, np.matvec(move, self.means), covariances)

    def merged(self) -> "Mixture":
        """The one Gaussian with the same mean and covariance."""
        mean = self.masses[:, None] @ self.means
        offsets = self.means - mean
        second = self.covariances + offsets[..., None] * offsets[..., None, :]
        covariance = (self.masses[..., None, None] * second).sum(axis=1, keepdims=True)
        return Mixture(np.ones((len(mean), 1)), mean, covariance)

    def spread_m(self) -> np.ndarray:
        """The RMS distance (batch,) of the position from its mean."""
        return np.sqrt(np.linalg.trace(self.merged().covariances[:, 0, :-2, :-2]))

    def cloud(self, count: int, turn: int = 0) -> Cloud:
        """`count` points, equally many from each Gaussian. Another `turn` gives other points."""
        (batch, groups, size), roots = self.means.shape, self.roots()
        normal = _even_normal(groups, count // groups, size - 2, turn % _FRAMES_OF_POINTS)
        states = (self.means[:, :, None] + normal @ roots[..., :-2].mT).reshape(batch, count, size)
        doubts = roots[..., -2:, -2:] @ roots[..., -2:, -2:].mT
        weights = self.masses * (groups / count)
        return Cloud(states, *(np.repeat(each, count // groups, 1) for each in (doubts, weights)))

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, Cloud]:
        """The density (batch, S) at `positions` (batch, S, D), and those as a cloud.

        Each takes its velocity from the Gaussian that gives it the most density.
        """
        roots, dimensions = self.roots(), positions.shape[-1]
        of_position = roots[..., :-2, :-2]
        white = (positions[:, None] - self.means[:, :, None, :-2]) @ np.linalg.inv(of_position).mT
        volumes = np.linalg.diagonal(of_position).prod(axis=-1) * (2 * np.pi) ** (dimensions / 2)
        parts = np.exp((np.einsum("bgsd,bgsd->bgs", white, white) / -2).clip(-200))
        parts *= (self.masses / volumes)[..., None]
        best = np.arange(len(parts))[:, None], parts.argmax(axis=1)
        rows, own = roots[..., -2:, :][best], white[*best, np.arange(positions.shape[1])]
        velocities = self.means[..., -2:][best] + np.matvec(rows[..., :-2], own)
        doubts, weights = (
            rows[..., -2:] @ rows[..., -2:].mT,
            np.full(own.shape[:2], 1 / len(own[0])),
        )
        return parts.sum(axis=1), Cloud(np.dstack([positions, velocities]), doubts, weights)

    def posterior(self, area: Area, misfits: np.ndarray) -> Posterior:
        """That of the position alone. `misfits` (batch,) are those of the latest frame."""

        def log_density(positions: np.ndarray) -> np.ndarray:
            values = np.log(self.at(positions)[0] + 1e-300)
            return np.where(area.contains(positions), values, -np.inf)

        cloud = self.cloud(_POSTERIOR_POINTS)
        points = cloud.positions.reshape(-1, area.dimensions)
        counts = np.full(len(misfits), _POSTERIOR_POINTS)
        sizes, misfits = np.zeros_like(points), np.repeat(misfits, counts)
        return Posterior(points, sizes, cloud.weights.ravel(), misfits, counts, log_density)


@lru_cache(maxsize=8 * _FRAMES_OF_POINTS)
def _even_normal(groups: int, count: int, dimensions: int, turn: int) -> np.ndarray:
    """Evenly spread N(0, I) points (groups, count, dimensions). Each group's moments are exact."""
    shift = np.random.default_rng(turn).random(dimensions)
    uniform = (even_points(groups * count, dimensions) + shift) % 1
    normal = scipy.special.ndtri(uniform.clip(1e-4, 1 - 1e-4)).reshape(groups, count, dimensions)
    normal -= normal.mean(axis=1, keepdims=True)
    return normal @ np.linalg.inv(np.linalg.cholesky(normal.mT @ normal / count)).mT
