"""A stand-in for a radio with a two-bit surface, at the site `street`.

It reads one line of JSON for each pilot, with the surface's levels, and answers with the tones that
it hears, over the noise's amplitude. It knows nothing of ris-gym.
"""

import json
import sys

import numpy as np

USER, BS, SURFACE = np.array([3.0, 9.0, 1.5]), np.array([-15, 12, 8]), np.array([0, 0, 6])
LIGHT_M_S, CARRIER_HZ, CLOCK_BIAS_S = 299_792_458, 28e9, 47e-9
WAVELENGTH_M = LIGHT_M_S / CARRIER_HZ
TONES_HZ = CARRIER_HZ + 7.68e6 * (np.arange(32) - 15.5)
GAIN = 10 ** ((20 + 115) / 20) / 32**0.5  # 20 dBm over 32 tones, and −115 dBm of noise on each

row, column = (np.indices((16, 16)).reshape(2, -1) - 7.5) * WAVELENGTH_M / 2
ELEMENTS = SURFACE + np.column_stack([-column, 0 * row, row])  # the surface faces +y


def free_space(length_m):
    """The gain on each tone, (..., 32)."""
    length_m = np.asarray(length_m)[..., None]
    return (
        WAVELENGTH_M
        / (4 * np.pi * length_m)
        * np.exp(-2j * np.pi * TONES_HZ * length_m / LIGHT_M_S)
    )


def hop(point):
    """Between each element and `point`, with the element's pattern, (256, 32)."""
    length_m = np.linalg.norm(point - ELEMENTS, axis=1)
    return np.sqrt(np.pi * point[1] / length_m)[:, None] * free_space(length_m)


direct, cascade = free_space(np.linalg.norm(USER - BS)), hop(BS) * hop(USER)
clock, generator = np.exp(-2j * np.pi * TONES_HZ * CLOCK_BIAS_S), np.random.default_rng(0)
for line in sys.stdin:
    reflected = 1j ** np.array(json.loads(line))
    noise = generator.normal(size=(32, 2)).view(complex)[:, 0] / 2**0.5
    tones = GAIN * clock * (direct + reflected @ cascade) + noise
    print(json.dumps([tones.real.tolist(), tones.imag.tolist()]), flush=True)
