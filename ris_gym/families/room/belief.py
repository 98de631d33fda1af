"""The room's accelerators: compiled tile channels, and `ml`'s scan for the sharpest peaks."""

import numpy as np

from ris_gym.families.room.ml import best_positions
from ris_gym.families.room.signals import tile_channels
from ris_gym.inference.belief import Belief
from ris_gym.physics.gaussian_law import RicianLaw
from ris_gym.physics.measurements import Measurements


class RoomBelief(Belief):
    """The plain belief, whose thorough search is that of `ml`.

    At high power and with few pilots, thousands of cells can outscore the right one.
    """

    def thorough_starts(self, heard: Measurements, log_weights: np.ndarray) -> np.ndarray:
        starts, scenario = super().thorough_starts(heard, log_weights), heard.scenario
        if scenario.rician_factor == 0 or scenario.failed_fraction == 1:
            return starts
        return np.concatenate([best_positions(heard)[:, None], starts], axis=1)


class RoomLaw(RicianLaw):
    """The plain law, with the tiles' channels from the compiled kernel."""

    has_many_peaks = True

    def line_of_sight(self, positions: np.ndarray) -> np.ndarray:
        parts = tile_channels(self.model, positions.reshape(-1, 2).astype(float, copy=False))
        sight = np.zeros((len(parts), 1 + parts.shape[-1]), complex)
        sight.real[:, 1:], sight.imag[:, 1:] = parts[:, 0], parts[:, 1]
        return sight.reshape(*positions.shape[:-1], -1)
