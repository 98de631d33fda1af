"""The room's channel: one near-field path over each tile, and no direct link."""

import math

import numpy as np

from ris_gym.core.arrays import phasor, unit_modulus
from ris_gym.families.room.profile import room_profile
from ris_gym.families.room.scenario import RoomScenario
from ris_gym.families.room.tiles import array_factor, tile_path, tile_terms
from ris_gym.physics.channel import RicianModel


class RoomModel(RicianModel):
    """Eqs. 1–3 of Aguiar, Paulino and Pessoa (arXiv:2405.01928), with each tile's array factor."""

    scenario: RoomScenario
    has_steerable_beams = False  # the tiles lie all around the user, so a beam is a spot

    def __init__(self, scenario: RoomScenario) -> None:
        super().__init__(scenario)
        self.terms, self.columns = tile_terms(scenario), tuple(range(scenario.tile_columns))

    def tile_gains(self, positions: np.ndarray) -> np.ndarray:
        """sqrt(P) h_k / σ at φ₀ = 0, complex128 (..., tiles), for `positions` (..., 2)."""
        x, y = np.split(positions.astype(float), 2, axis=-1)
        amplitude, tilt, turns = tile_path(x, y, self.terms, slice(None))
        amplitude = amplitude * array_factor(np.cos(2 * math.pi * tilt), self.columns)
        return amplitude * phasor(2 * math.pi * turns)

    def matched(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tile is weighted by its gain towards the target, and the weights have norm 1."""
        from ris_gym.families.room.kernel import fill_tile_channels

        places, leading = np.array(targets, float).reshape(-1, 2), targets.shape[:-1]
        parts = np.empty((len(places), 2, self.scenario.elements))
        fill_tile_channels(places, self.terms, self.columns, parts)
        tiles = parts[:, 0] - 1j * parts[:, 1]
        tiles *= (np.vecdot(tiles, tiles).real[:, None] + 1e-300) ** -0.5
        return tiles.reshape(*leading, 1, -1), np.ones((*leading, 1), complex)

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ris, bs = self.matched(targets)
        return unit_modulus(ris), bs

    def line_of_sight(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tiles = self.tile_gains(positions)
        return np.zeros_like(tiles[..., :1]), tiles[..., None, :]

    def random_codewords(self, generator: np.random.Generator, count: int, size: int) -> np.ndarray:
        """Phases of 0 or π, as in the paper."""
        codewords = np.where(generator.random((count, size)) < 0.5, 1.0, -1)
        profile = room_profile()
        if size == profile.shape[1]:
            codewords[: len(profile)] = profile[:count]
        return codewords
