"""Arrivals in a pilot's tones, found with no model of the site."""

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, constant, detached, phasor, power_of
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


def strongest_echo(scenario: GeometricScenario, pilot: Array, first: Array) -> Array:
    """One complex number for what the surfaces sent in `pilot`, on NumPy or torch.

    The direct path can be 50 dB stronger than they are, and the clock and the phases are random.
    So all is taken relative to the episode's `first` pilot, and the direct path is removed. With
    several tones, the result's modulus is the amplitude of the strongest arrival that is left, and
    its angle grows from −45° to 45° with that arrival's delay.
    """
    if scenario.subcarriers == 1:
        turned = pilot * (first.conj() / (abs(first) + 1e-20))
        return turned - abs(first) if scenario.direct_link else turned
    xp, count = array_namespace(pilot), scenario.subcarriers
    if scenario.direct_link:
        reference = detached(first) + 0j
        lag = xp.sum(reference[..., 1:] * reference[..., :-1].conj(), axis=-1)
        indices = constant(tone_indices(scenario), lag.real)
        pilot = pilot * phasor(-xp.atan2(lag.imag, lag.real)[..., None] * indices)
        # The direct path is now the same on every tone, but for a slight tilt if the lag was off.
        shapes = np.linalg.qr(np.vander(tone_indices(scenario), min(2, count - 1)))[0]
        shapes = constant(shapes, pilot)
        pilot = pilot - (pilot @ shapes) @ shapes.mT
    profile = delay_profile(pilot, 2 * count)
    energy = power_of(profile)
    delay = xp.astype(xp.argmax(energy, axis=-1), energy.dtype) / (2 * count)
    return (xp.max(energy, axis=-1) / count + 1e-12) ** 0.5 * phasor((delay - 0.5) * (np.pi / 2))
