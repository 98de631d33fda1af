"""A posterior of the position, in the one form that every way of computing it gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ris_gym.core.arrays import distance, even_steps
from ris_gym.core.errors import InputError

_RIVAL_SAMPLES, _PEAK_SAMPLES, _PEAK_STEPS = 128, 64, 4
_VALLEY_DEPTH = 3.0
"""Two points are on different peaks if the log density between them dips this far below both."""


@dataclass(frozen=True)
class Posterior:
    """A batch of posteriors. Each is a list of boxes, and is uniform inside each box.

    The episodes' boxes lie end to end. Boxes of no size are weighted points, and each episode then
    has equally many.
    """

    points: np.ndarray
    """The boxes' centres, (boxes, D), in metres."""
    sizes: np.ndarray
    """Their sides, (boxes, D)."""
    probabilities: np.ndarray
    misfits: np.ndarray
    counts: np.ndarray
    """How many boxes each episode has, (batch,)."""
    log_density: Callable[[np.ndarray], np.ndarray]
    """The log density (batch, S) at any positions (batch, S, D)."""

    @classmethod
    def joined(cls, parts: Iterable["Posterior"]) -> "Posterior":
        """The episodes of all the parts, in order."""
        parts = list(parts)
        ends = np.cumsum([len(part.counts) for part in parts])

        def log_density(positions: np.ndarray) -> np.ndarray:
            pairs = zip(parts, np.split(positions, ends[:-1]), strict=True)
            return np.concatenate([part.log_density(own) for part, own in pairs])

        names = ("points", "sizes", "probabilities", "misfits", "counts")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, log_density=log_density)

    @cached_property
    def mean(self) -> np.ndarray:
        """(batch, D), in metres."""
        return self.expectation(self.points)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(batch, D, D), in square metres."""
        dimensions = self.points.shape[1]
        offsets = (self.points - np.repeat(self.mean, self.counts, axis=0)).T
        products = (offsets[:, None] * (offsets * self.probabilities)).reshape(dimensions**2, -1)
        products[:: dimensions + 1] += self.sizes.T**2 * (self.probabilities / 12)
        return np.add.reduceat(products, self._starts, axis=1).T.reshape(-1, dimensions, dimensions)

    @property
    def misfit(self) -> np.ndarray:
        """The mean whitened squared residual, (batch,): about 1 for each complex pilot."""
        return self.expectation(self.misfits)

    def expectation(self, values: np.ndarray) -> np.ndarray:
        """Each episode's mean of `values`, which has an entry or a row for each box."""
        return np.add.reduceat((values.T * self.probabilities).T, self._starts)

    def sample(self, count: int, shifts: np.ndarray) -> np.ndarray:
        """`count` positions (batch, count, D) from each posterior, spread evenly over its mass.

        `shifts` (batch, 1 + D) is uniform in [0, 1), and is all the randomness that is used.
        """
        levels, within = spread_evenly(count, shifts)
        ends = self._starts[:, None], (self._starts + self.counts - 1)[:, None]
        levels = levels + np.arange(len(shifts))[:, None]
        boxes = np.searchsorted(np.cumsum(self.probabilities), levels).clip(*ends)
        return self.points[boxes] + (within - 0.5) * self.sizes[boxes]

    def credible_level(self, positions: np.ndarray) -> np.ndarray:
        """The probability of the smallest highest-density region that holds each position.

        `credible_level(p) <= 0.9` says whether p (batch, D) is in its episode's 90% region.
        """
        if np.shape(positions) != self.mean.shape:
            raise InputError(f"Expected positions {self.mean.shape}, got {np.shape(positions)}.")
        own = np.repeat(self.log_density(np.asarray(positions, float)[:, None])[:, 0], self.counts)
        if self.sizes.any():
            others = np.log(self.probabilities / self.sizes.prod(axis=1))
        else:
            others = self.log_density(self.points.reshape(len(self.counts), self.counts[0], -1))
        return self.expectation((others.ravel() > own) + (others.ravel() == own) / 2)

    def peak(self, scale_m: float) -> np.ndarray:
        """The centre (batch, D) of the heaviest peak. Unlike the mean, rival peaks do not move it.

        It starts at the sample with the best expected reward for the error scale `scale_m`, and
        moves a few times to the mean of the points nearby.
        """
        count, dimensions = self.mean.shape
        samples = self.sample(_PEAK_SAMPLES, np.full((count, 1 + dimensions), 0.5))
        apart_m = distance(samples[:, :, None], samples[:, None])
        best = np.arange(count), np.log1p(apart_m / scale_m).sum(axis=-1).argmin(axis=1)
        centre, width_m = samples[best], scale_m + 2 * np.quantile(apart_m[best], 0.1, axis=1)
        for _ in range(_PEAK_STEPS):
            offsets = self.points - np.repeat(centre, self.counts, axis=0)
            nearness = (1 + np.vecdot(offsets, offsets) / np.repeat(width_m**2, self.counts)) ** -2
            pull = self.expectation(offsets * nearness[:, None])
            centre = centre + pull / self.expectation(nearness)[:, None]
        return centre

    def rival_share(self, beyond_m: float = 0) -> np.ndarray:
        """The probability (batch,) that lies on other peaks, over `beyond_m` from the highest."""
        count, dimensions = self.mean.shape
        samples = self.sample(_RIVAL_SAMPLES, np.full((count, 1 + dimensions), 0.5))
        heights = self.log_density(samples)
        top = samples[np.arange(count), heights.argmax(axis=1), None]
        valleys = [self.log_density(top + share * (samples - top)) for share in (0.2, 0.45, 0.7)]
        apart = np.min(valleys, axis=0) < heights - _VALLEY_DEPTH
        return (apart & (np.linalg.norm(samples - top, axis=-1) > beyond_m)).mean(axis=1)

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts


def samples_of(parts: Iterable[Posterior], count: int, shifts: np.ndarray) -> np.ndarray:
    """`Posterior.sample` for the episodes of all the parts, in order."""
    samples, done = [], 0
    for part in parts:
        samples.append(part.sample(count, shifts[done : done + len(part.counts)]))
        done += len(part.counts)
    return np.concatenate(samples)


def spread_evenly(count: int, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Uniform draws that are spread evenly: levels (batch, count), and places (batch, count, D)."""
    steps = np.arange(count)
    within = (shifts[:, None, 1:] + steps[:, None] * even_steps(shifts.shape[1] - 1)) % 1
    return (steps + shifts[:, :1]) / count, within
