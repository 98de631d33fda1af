"""The room's channel: one near-field path over each tile, and no direct link."""

import math

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array, constant, phasor
from ris_gym.families.far_field.moments import RELATIVE_FLOOR
from ris_gym.families.room.profile import room_profile
from ris_gym.families.room.scenario import RoomScenario
from ris_gym.families.room.tiles import array_factor, tile_path, tile_terms
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.fisher import Moments, gaussian_information
from ris_gym.physics.hardware import reflection


class RoomModel(ChannelModel):
    """Eqs. 1–3 of Aguiar, Paulino and Pessoa (arXiv:2405.01928), with each tile's array factor.

    With a finite Rician factor, each tile's h becomes sqrt(a) h + sqrt(q) |h| CN(0, 1). The common
    phase φ₀ is the episode stream's to add.
    """

    scenario: RoomScenario
    precision = np.complex128

    def __init__(self, scenario: RoomScenario) -> None:
        self.scenario = scenario
        self.terms, self.columns = tile_terms(scenario), tuple(range(scenario.tile_columns))
        self.fading_size = scenario.elements
        centre = self.line_of_sight(scenario.area.centre)
        self.pilot_scale = math.sqrt(1 + np.vecdot(centre, centre).real)

    def line_of_sight(self, positions: Array) -> Array:
        """sqrt(P) h_k / σ at φ₀ = 0, complex128 (..., tiles), for `positions` (..., 2)."""
        xp = array_namespace(positions)
        positions = xp.astype(positions, xp.float64)
        x, y, terms = positions[..., :1], positions[..., 1:], constant(self.terms, positions)
        amplitude, tilt, turns = tile_path(x, y, terms, slice(None))
        amplitude = amplitude * array_factor(xp.cos(2 * math.pi * tilt), self.columns)
        return amplitude * phasor(2 * math.pi * turns)

    def paths(self, positions: Array, fading: Array) -> tuple[Array, Array]:
        xp, tiles = array_namespace(fading), self.line_of_sight(positions)
        if self.scenario.scattered_share:
            scatter = math.sqrt(self.scenario.scattered_share) * abs(tiles) * fading
            tiles = math.sqrt(self.scenario.line_of_sight_share) * tiles + scatter
        tiles = xp.astype(tiles, fading.dtype, copy=False)
        return xp.zeros_like(tiles[..., :1]), tiles[..., None, :]

    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ris = phasor(-np.angle(self.line_of_sight(targets)))
        return ris[..., None, :], np.ones((*targets.shape[:-1], 1), complex)

    def moments(self, ris: np.ndarray, bs: np.ndarray) -> Moments:
        """The pilots' mean and covariance at φ₀ = 0. Scatter and failed tiles count as Gaussian."""
        scenario, probes = self.scenario, reflection(self.scenario, ris[..., 0, :]) * bs
        working, identity = 1 - scenario.failed_fraction, np.eye(probes.shape[-2])
        steady = working * math.sqrt(scenario.line_of_sight_share)
        spread = working - steady**2

        def moments(users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            tiles, covariance = self.line_of_sight(users), identity
            if spread:
                scatter = probes * np.abs(tiles)[..., None, :]
                covariance = identity + spread * scatter @ scatter.conj().mT
            return steady * np.matvec(probes, tiles), covariance * (1 + RELATIVE_FLOOR * identity)

        return moments

    def fisher_information(
        self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        """The gain is known and φ₀ is not."""
        step_m = 1e-4 * self.scenario.wavelength_m
        return gaussian_information(self.scenario, self.moments(ris, bs), positions, step_m)

    def random_codewords(self, generator: np.random.Generator, count: int, size: int) -> np.ndarray:
        """Phases of 0 or π, as in the paper."""
        codewords = np.where(generator.random((count, size)) < 0.5, 1.0, -1)
        profile = room_profile()
        if size == profile.shape[1]:
            codewords[: len(profile)] = profile[:count]
        return codewords
