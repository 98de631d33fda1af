"""Arrivals in a pilot's tones, found with no model of the site."""

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, phasor, power_of
from ris_gym.families.geometric.paths import tone_indices
from ris_gym.families.geometric.scenario import GeometricScenario

OVERSAMPLING = 4
"""A delay profile has this many bins for each tone."""


def delay_profile(tones: Array, bins: int | None = None) -> Array:
    """Σ_i y[i] exp(+j 2π i b / bins) for each bin b, (..., bins). Bin b is b / bins of a turn."""
    import scipy.fft  # NumPy's own is several times slower in float32

    library = scipy.fft if isinstance(tones, np.ndarray) else array_namespace(tones).fft
    return library.ifft(tones, n=bins or OVERSAMPLING * tones.shape[-1], norm="forward")


def strongest_arrival(scenario: GeometricScenario, pilots: np.ndarray) -> np.ndarray:
    """The delay (batch,), in turns, at which `pilots` (batch, t, F) have the most energy."""
    indices, energy = tone_indices(scenario), power_of(delay_profile(pilots)).sum(axis=1)
    turns, bin_width = energy.argmax(axis=1) / energy.shape[1], 1 / energy.shape[1]
    moments = (2j * np.pi * indices[:, None]) ** np.arange(3)
    for _ in range(3):  # Newton's method, from the best bin
        turned = pilots * phasor(2 * np.pi * turns[:, None, None] * indices)
        value, slope, bend = np.moveaxis(turned @ moments, -1, 0)
        rise = (value.conj() * slope).real.sum(axis=1)
        curvature = -(power_of(slope) + (value.conj() * bend).real).sum(axis=1)
        turns = turns + (rise / np.maximum(curvature, 1e-30)).clip(-bin_width, bin_width)
    return turns
