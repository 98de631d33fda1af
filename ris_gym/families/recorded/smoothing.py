"""The part of a recorded channel that changes smoothly with the position, and the rest.

A record holds its own multipath, which is gone a few wavelengths away. A polynomial through the
nearest records averages that out, and so predicts a new user better than the nearest record does.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ris_gym.core.arrays import chunks, unit_modulus

WIDTHS = (6, 12, 24, 48)
"""How many neighbours a fit may take. The one that best predicts left-out records is used."""
_LEFT_OUT = 512
_RIDGE = 0.05
"""Keeps slopes and curvatures small along directions in which the neighbours do not spread."""


class Smoothed(NamedTuple):
    """Of n records with X coefficients each."""

    values: np.ndarray
    """The fitted channel at each record, (n, X)."""
    slopes: np.ndarray
    """Its change with each metre along each axis, (n, D, X)."""
    errors: np.ndarray
    """How m of the records differ from what the other places predict for them, (m, X)."""
    error_places: np.ndarray
    """Where those are, (m, D)."""


def smooth(places: np.ndarray, channels: np.ndarray, coherent: bool) -> Smoothed:
    """Fit `channels` (n, X) around each of `places` (n, D).

    Unless `coherent`, each record has a common phase of its own, which is taken out.
    """
    distinct = np.unique(places, axis=0, return_index=True)[1]
    tree, widths = KDTree(places[distinct]), {min(each, len(distinct) - 1) for each in WIDTHS}

    def fits(records: np.ndarray, width: int, with_own: bool) -> np.ndarray:
        """The value and the slopes (m, 1 + D, X) at these records."""
        found = np.empty((len(records), 1 + places.shape[1], channels.shape[1]), complex)
        for rows in chunks(len(records), width * channels.shape[1]):
            own = records[rows]
            near = distinct[tree.query(places[own], 1 + width)[1]]
            near[:, 0] = own
            near = near if with_own else near[:, 1:]
            others = channels[near]
            if not coherent:
                others *= unit_modulus(np.vecdot(others, channels[own, None]))[..., None]
            found[rows] = _fitter(places[near] - places[own, None]) @ others
        return found

    some = distinct[:: -(-len(distinct) // _LEFT_OUT)]
    errors = {width: channels[some] - fits(some, width, False)[:, 0] for width in sorted(widths)}
    best = min(errors, key=lambda width: np.linalg.norm(errors[width], axis=1).sum())
    fitted = fits(np.arange(len(places)), best, True)
    return Smoothed(fitted[:, 0], fitted[:, 1:], errors[best], places[some])


def _fitter(offsets: np.ndarray) -> np.ndarray:
    """The matrices (m, 1 + D, k) from values at `offsets` (m, k, D) to a value and slopes at 0.

    They fit a quadratic by least squares, in which the nearer points weigh more.
    """
    dimensions, distances = offsets.shape[-1], np.linalg.norm(offsets, axis=-1, keepdims=True)
    reach = distances.max(axis=1, keepdims=True)
    scaled, weights = offsets / reach, np.exp(-2 * (distances / reach) ** 2)
    first, second = np.array(list(combinations_with_replacement(range(dimensions), 2))).T
    terms = np.dstack([np.ones_like(weights), scaled, scaled[..., first] * scaled[..., second]])
    ridge = np.diag(_RIDGE * (np.arange(terms.shape[-1]) > 0))
    fitter = np.linalg.solve((weights * terms).mT @ terms + ridge, (weights * terms).mT)
    fitter[:, 1:] /= reach
    return fitter[:, : 1 + dimensions]
