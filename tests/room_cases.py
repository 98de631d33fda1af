"""Rooms, episodes and an independent version of the room's physics, for the tests."""

import cmath
import math

import numpy as np

import ris_gym
from ris_gym.codebooks.schedule import FixedSchedule
from ris_gym.physics.stream import EpisodeStream

OPTIMISERS = ("pso", "ga", "guided-pso", "ga-pso", "gradient")
OTHER_ROOM = {
    "frequency_hz": 4.9e9,
    "area": {"x": (1, 6), "y": (1.5, 5)},
    "bs_position": (3, 4),
    "walls": [
        {"first_tile": (0.2, 0.1), "axis_deg": 5, "tiles": 40, "pitch_m": 0.17},
        {"first_tile": (0, 6), "axis_deg": 270, "tiles": 33, "pitch_m": 0.17},
    ],
    "tile_columns": 5,
    "tile_rows": 12,
    "bs_gain_dbi": 9,
}


def episodes(count, scenario="room", **fields):
    """The measurements and positions of validation episodes under the fixed schedule."""
    site = ris_gym.load_scenario(scenario, **fields)
    positions, channel = EpisodeStream(site, "validation", 0).draw(0, count)
    return FixedSchedule(site, ris_gym.load_codebook(None, site)).play(channel), positions


def errors_m(estimates, positions):
    return np.linalg.norm(estimates - positions, axis=-1)


def plain_tiles(scenario, user):
    """Each tile's channel over σ, as a sum over its columns of cells."""
    wavelength = 299_792_458 / scenario.frequency_hz
    decibels = scenario.power_dbm - scenario.noise_dbm
    decibels += scenario.bs_gain_dbi + scenario.user_gain_dbi
    channels = []
    for wall in scenario.walls:
        along = cmath.rect(1, math.radians(wall.axis_deg))
        for index in range(wall.tiles):
            tile = complex(*wall.first_tile) + index * wall.pitch_m * along
            h, psi = 10 ** (decibels / 20) * scenario.tile_rows, 0
            for end in (scenario.bs_position, user):
                leg = (complex(*end) - tile) / along
                h *= cmath.rect(
                    wavelength / (4 * math.pi * abs(leg)), -math.tau * abs(leg) / wavelength
                )
                psi += math.pi * leg.real / abs(leg)
            offsets = np.arange(scenario.tile_columns) - (scenario.tile_columns - 1) / 2
            channels.append(h * np.exp(1j * psi * offsets).sum())
    return np.array(channels)


def plain_cost(measurements, episode, position):
    """Eq. 4 of the paper, at the best φ₀."""
    signal = measurements.ris[episode, :, 0] @ plain_tiles(measurements.scenario, position)
    pilots = measurements.pilots[episode]
    gaps, weights = np.angle(pilots) - np.angle(signal), np.abs(pilots) ** 2
    offset = np.angle(weights @ np.exp(2j * gaps)) / 2
    return weights @ np.sin(gaps - offset) ** 2
