"""Powers that a radio has rounded, as to whole dBm.

Rounding is an error in proportion to the reading. To whole dB, it outweighs the noise from 27 dB
above it. No option is needed, since rounded readings show their step: they lie on a grid.
"""

import math

import numpy as np

from ris_gym.physics.measurements import Measurements

STEPS_DB = (0.1, 0.25, 0.5, 1.0)
"""The grids that are recognised."""
_EXACT_DB, _NEARLY_DB, _FEWEST_LEVELS = 1e-9, 1e-4, 4
"""Readings are on a grid if they are exact multiples of its step in dBm. If they differ by nearly
such multiples, it takes a few distinct ones to rule out chance."""
_LEAST_SHARE = 0.25
"""A reading errs at least as one of this share of the median does. A deep null would otherwise
leave a ridge of likelihood so narrow that the search stalls on it."""


def rounding_noise(heard: Measurements) -> np.ndarray:
    """The power (batch, t) over σ² of a noise that errs as the rounding does. 0 if unrounded.

    A step of Δ dB gives a power P the variance (P Δ ln(10) / 10)² / 12. Noise of power n gives it
    2 n P.
    """
    noise = np.zeros(heard.pilots.shape[:2])
    if heard.scenario.receiver.is_complex or noise.size == 0:
        return noise
    powers = heard.pilots.real.reshape(*heard.pilots.shape[:2], -1).astype(float)
    levels_dbm = 10 * np.log10(np.where(powers > 0, powers, np.nan)) + heard.scenario.noise_dbm
    steps_db = _steps_db(levels_dbm.reshape(len(heard), -1))
    for episode in np.flatnonzero(steps_db):
        share = (steps_db[episode] * math.log(10) / 10) ** 2 / 24
        copies = _copies(powers[episode], heard.ris[episode], heard.bs[episode])
        least = _LEAST_SHARE * np.median(powers[episode])
        noise[episode] = share * (powers[episode].clip(least) * copies).mean(axis=1)
    return noise


def _steps_db(levels_dbm: np.ndarray) -> np.ndarray:
    """The coarsest grid (batch,) that holds each row of levels, or 0. A NaN is on every grid."""
    above = levels_dbm - np.fmin.reduce(levels_dbm, axis=1, keepdims=True)
    distinct = 1 + (np.diff(np.sort(above), axis=1) > STEPS_DB[0] / 2).sum(axis=1)
    found = np.zeros(len(levels_dbm))
    for step in STEPS_DB:
        exact, nearly = (
            ~(abs(values - step * np.rint(values / step)) > tolerance).any(axis=1)
            for values, tolerance in ((levels_dbm, _EXACT_DB), (above, _NEARLY_DB))
        )
        found[exact | (nearly & (distinct >= _FEWEST_LEVELS))] = step
    return found


def _copies(powers: np.ndarray, ris: np.ndarray, bs: np.ndarray) -> np.ndarray:
    """For each of one episode's readings (t, F), how many have the same rounding error.

    Averaging them does not lessen it. They are the equal readings of one probe. If most readings
    are equal, the signal hardly moves within one step, and they share it whatever the probe.
    """
    numbers: dict[bytes, int] = {}
    probes = np.hstack([ris.reshape(len(ris), -1), bs])
    probe = np.array([numbers.setdefault(each.tobytes(), len(numbers)) for each in probes])
    _, level, of_level = np.unique(powers, return_inverse=True, return_counts=True)
    if of_level.max() > powers.size / 2:
        return of_level[level]
    pairs = probe[:, None] * len(of_level) + level
    _, pair, of_pair = np.unique(pairs, return_inverse=True, return_counts=True)
    return of_pair[pair]
