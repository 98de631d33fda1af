"""What a real surface does with the coefficients that it is asked for, on NumPy or torch."""

import math

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, constant, detached, phasor
from ris_gym.physics.scenario import Scenario


def round_phases(scenario: Scenario, ris: Array) -> Array:
    """The coefficients that a surface with `phase_bits` really sets. Gradients pass straight."""
    return rounded_to_bits(ris, scenario.phase_bits)


def rounded_to_bits(ris: Array, bits: int | None) -> Array:
    """`round_phases`, for a surface with so many bits."""
    if bits is None:
        return ris
    xp = array_namespace(ris)
    step = 2 * math.pi / 2**bits
    asked = detached(ris)
    return phasor(xp.round(xp.atan2(asked.imag, asked.real) / step) * step) + (ris - asked)


def phase_levels(ris: np.ndarray, bits: int) -> np.ndarray:
    """The integers, from 0 to 2^`bits` − 1, that `round_phases` rounds the phases to."""
    return np.round(np.angle(ris) / (2 * math.pi / 2**bits)).astype(np.int32) % 2**bits


def with_amplitude(scenario: Scenario, ris: Array) -> Array:
    """`ris` times `element_amplitude` at its phases, interpolated linearly round the circle."""
    if scenario.element_amplitude is None:
        return ris
    xp, count = array_namespace(ris), len(scenario.element_amplitude)
    place = xp.atan2(ris.imag, ris.real) * (count / (2 * math.pi))
    below = xp.floor(detached(place))
    table, index = constant(np.array(scenario.element_amplitude), place), xp.astype(below, xp.int64)
    low, high = table[index % count], table[(index + 1) % count]
    return ris * (low + (high - low) * (place - below))


def reflection(scenario: Scenario, ris: Array) -> Array:
    """What the elements reflect when they are asked for the unit-modulus `ris`."""
    return with_amplitude(scenario, round_phases(scenario, ris))
