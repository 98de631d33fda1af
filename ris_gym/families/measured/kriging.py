"""Interpolation between surveyed positions."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

NEIGHBOURS = 12
_POOL = 48
"""The neighbours are chosen among so many that are the nearest in metres."""
_LENGTHS_GAPS, _NUGGETS, _STRETCHES = (1.5, 4, 12), (0.001, 0.01, 0.1, 0.5), (0, 0.5, 1)
_SAMPLE, _FOR_SLOPES = 128, 12


class Kriging:
    """Weights that predict a value anywhere from those at the nearest of some `places` (n, D).

    A beam changes quickly across its direction and slowly along it. So around each place,
    distances are stretched in the directions in which the values change quickly.
    """

    def __init__(self, places: np.ndarray) -> None:
        self.places, self._tree = places, KDTree(places)
        self.gap_m = float(self._tree.query(places, 2)[0][:, 1].mean())
        """The mean distance from a place to the nearest other one."""
        self._length_m, self._nugget = 3 * self.gap_m, 0.1
        self._stretches = np.tile(np.eye(places.shape[1]), (len(places), 1, 1))

    def tune(self, levels_db: np.ndarray, known: np.ndarray) -> None:
        """Choose the settings that best predict the `known` of `levels_db` (n, V) when left out.

        Strong levels count most, since they tell the most.
        """
        rows, columns = (slice(None, None, 1 + size // _SAMPLE) for size in levels_db.shape)
        levels_db, known, targets = levels_db[:, columns], known[rows, columns], self.places[rows]
        strengths = 10 ** ((levels_db - levels_db.max(axis=1, keepdims=True)) / 20)
        rates, axes = self._rates_of_change(strengths)
        stretches, errors = {each: axes * rates[:, None] ** each for each in _STRETCHES}, {}
        for stretch, self._stretches in stretches.items():
            near = self.nearest(targets, 1 + NEIGHBOURS)[:, 1:]
            for length, self._nugget in product(_LENGTHS_GAPS, _NUGGETS):
                self._length_m = length * self.gap_m
                predicted = self.mixing(near, self.weights(targets, near)) @ levels_db
                misses = abs(predicted - levels_db[rows]) * known * strengths[rows]
                errors[stretch, self._length_m, self._nugget] = misses.sum()
        stretch, self._length_m, self._nugget = min(errors, key=errors.__getitem__)
        self._stretches = stretches[stretch]

    def nearest(self, targets: np.ndarray, count: int = NEIGHBOURS) -> np.ndarray:
        """The places (m, k) that are nearest to `targets` (m, D), the nearest first."""
        pool = self._tree.query(targets, min(_POOL, len(self.places)))[1]
        order = np.linalg.norm(self.offsets(targets, pool), axis=-1).argsort(axis=1, kind="stable")
        return np.take_along_axis(pool, order[:, :count], axis=1)

    def others(self) -> np.ndarray:
        """The same for each place, without itself."""
        return self.nearest(self.places, 1 + NEIGHBOURS)[:, 1:]

    def offsets(self, targets: np.ndarray, near: np.ndarray) -> np.ndarray:
        """From `targets` (m, D) to the places `near` (m, k), stretched: (m, k, D)."""
        return (self.places[near] - targets[:, None]) @ self._stretches[
            self._tree.query(targets)[1]
        ]

    def weights(self, targets: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The weights (m, k) of the places `near`, which sum to 1: ordinary kriging."""
        points = self.offsets(targets, near)
        among = self._correlation(points[:, :, None] - points[:, None])
        among += self._nugget * np.eye(near.shape[1])
        wanted = np.stack([self._correlation(points), np.ones(near.shape)], axis=-1)
        simple, level = np.moveaxis(np.linalg.solve(among, wanted), -1, 0)
        return simple + level * ((1 - simple.sum(axis=1)) / level.sum(axis=1))[:, None]

    def mixing(self, near: np.ndarray, weights: np.ndarray | float) -> sparse.csr_array:
        """The matrix (m, n) that sums the values at the places `near`, with these weights."""
        starts = np.arange(len(near) + 1) * near.shape[1]
        entries = np.broadcast_to(weights, near.shape).flatten(), near.flatten(), starts
        return sparse.csr_array(entries, shape=(len(near), len(self.places)))

    def _correlation(self, offsets: np.ndarray) -> np.ndarray:
        """Matérn's, of order 3/2."""
        distance = np.linalg.norm(offsets, axis=-1) / self._length_m
        return (1 + distance) * np.exp(-distance)

    def _rates_of_change(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How fast `values` (n, V) change around each place, (n, D), along axes (n, D, D).

        The rates of a place multiply to 1, and the axes are columns.
        """
        near = self._tree.query(self.places, min(_FOR_SLOPES, len(self.places)))[1]
        points = self.places[near] - self.places[near].mean(axis=1, keepdims=True)
        fits = np.linalg.pinv(points, rcond=0.1).swapaxes(0, 1)
        slopes = np.stack([self.mixing(near, weights) @ values for weights in fits], axis=1)
        tensors = slopes @ slopes.mT
        tensors /= np.linalg.trace(tensors)[:, None, None] + 1e-300
        squares, axes = np.linalg.eigh(tensors[near[:, :5]].mean(axis=1))
        rates = np.sqrt(squares + 0.005)
        return rates / np.exp(np.log(rates).mean(axis=1, keepdims=True)), axes
