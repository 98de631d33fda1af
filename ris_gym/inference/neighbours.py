"""How much the channel differs between a surveyed position and the next."""

from typing import NamedTuple

import numpy as np

MOST_PAIRS = 512


class Neighbours(NamedTuple):
    """Pairs of nearest positions. A new user differs from the survey about as they do."""

    first: np.ndarray
    second: np.ndarray
    turn: np.ndarray
    """The unit phasor that lines the second's channel up with the first's; 1 if `coherent`."""
    coherent: bool
    """Whether the common phase carries over from one position to the next."""

    def differences(self, values: np.ndarray) -> np.ndarray:
        """(..., pairs), from `values` (..., positions) that are linear in the channel."""
        return values[..., self.first] - self.turn * values[..., self.second]


def find_neighbours(positions: np.ndarray, channels: np.ndarray) -> Neighbours:
    """Pair an even sample of `positions` (n, 2) with the nearest other place."""
    from scipy.spatial import KDTree

    places, record = np.unique(positions, axis=0, return_index=True)
    sample = np.unique(np.linspace(0, len(places) - 1, MOST_PAIRS).round().astype(int))
    first, second = record[sample], record[KDTree(places).query(places[sample], 2)[1][:, 1]]
    own, other = (channels[rows].reshape(len(rows), -1) for rows in (first, second))
    overlap = np.vecdot(other, own)
    coherent = bool(np.cos(np.angle(overlap)).mean() > 0.5)
    return Neighbours(first, second, np.exp(1j * np.angle(overlap) * (not coherent)), coherent)
