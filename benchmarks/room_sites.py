"""The rooms and episodes that the room's benchmarks share."""

from typing import Any

import numpy as np

import ris_gym
from ris_gym.codebooks.schedule import FixedSchedule
from ris_gym.physics.stream import EpisodeStream


def _wall(x: float, y: float, axis_deg: float, tiles: int, pitch_m: float) -> dict[str, Any]:
    return {"first_tile": (x, y), "axis_deg": axis_deg, "tiles": tiles, "pitch_m": pitch_m}


OTHER_ROOMS: dict[str, dict[str, Any]] = {
    "office": {
        "frequency_hz": 5.8e9,
        "area": {"x": (1, 11), "y": (1, 6)},
        "bs_position": (4, 4),
        "walls": [_wall(0.2, 0, 0, 70, 0.165), _wall(0, 0.2, 90, 40, 0.165)],
        "tile_columns": 6,
        "tile_rows": 16,
    },
    "hall": {
        "frequency_hz": 2.4e9,
        "area": {"x": (-7, 7), "y": (1, 12)},
        "bs_position": (-1, 7),
        "walls": [
            _wall(-7.8, 0, 0, 52, 0.3),
            _wall(8, 0.3, 90, 40, 0.3),
            _wall(-8, 0.3, 90, 40, 0.3),
        ],
    },
}
"""Fields for `load_scenario("room", ...)`."""


def scheduled_episodes(
    scenario: ris_gym.Scenario, count: int
) -> tuple[np.ndarray, ris_gym.Measurements]:
    """The positions and measurements of the first test episodes, under the fixed schedule."""
    positions, channel = EpisodeStream(scenario, "test", 0).draw(0, count)
    return positions, FixedSchedule(scenario, ris_gym.load_codebook(None, scenario)).play(channel)
