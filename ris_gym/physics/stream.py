"""Episode streams: a split and a seed name an endless, indexed sequence of episodes."""

from typing import NamedTuple

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.errors import one_of, whole_number
from ris_gym.core.randomness import EpisodeRandom, Tape, derive_key
from ris_gym.families.registry import channel_model
from ris_gym.physics.channel import SPLITS
from ris_gym.physics.measurement import Channel
from ris_gym.physics.scenario import Scenario

_CHUNK_DRAWS = 2**16
"""Channels are computed in chunks of about this many coefficients, which fit the CPU's cache."""


class Episodes(NamedTuple):
    """The hidden truth of a batch of episodes."""

    positions: np.ndarray
    """(batch, 2), in metres."""
    channel: Channel


class EpisodeStream:
    """Draws episode i the same way whenever, and in whatever batch, it is asked for.

    Each quantity has its own tape, so episode i also keeps its position across scenarios with
    one area, and its fading across powers and numbers of pilots.
    """

    def __init__(self, scenario: Scenario, split: str, seed: int) -> None:
        self.scenario = scenario
        self.model = channel_model(scenario)
        self._name = (one_of("split", split, SPLITS), whole_number("the seed", seed, 0))
        self._tapes: dict[str, Tape] = {}
        size = scenario.antennas * scenario.surface_count * scenario.elements
        self.chunk = min(256, max(1, _CHUNK_DRAWS // size))
        """How many episodes it is most efficient to draw at once."""

    def positions(self, first: int, count: int) -> np.ndarray:
        """The users of episodes `first` to `first + count`, (count, 2)."""
        return self._users(first, count, None)[0]

    def fading(self, first: int, count: int) -> np.ndarray:
        """Their CN(0, 1) fading draws, (count, fading_size)."""
        draws = self._tape("fading").complex_normal(first, count, self.model.fading_size)
        return draws.astype(self.model.precision, copy=False)

    def draw(self, first: int, count: int, positions: np.ndarray | None = None) -> Episodes:
        """Episodes `first` to `first + count`. `positions` (count, 2) replaces their users."""
        scenario, precision = self.scenario, self.model.precision
        positions, users = self._users(first, count, positions)
        size = scenario.surface_count * scenario.elements
        direct = np.empty((count, scenario.antennas), precision)
        cascade = np.empty((count, scenario.antennas, size), precision)
        pieces = max(1, round(count / self.chunk))
        for piece in range(pieces):
            start, end = piece * count // pieces, (piece + 1) * count // pieces
            fading = self.fading(first + start, end - start)
            direct[start:end], cascade[start:end] = self.model.paths(users[start:end], fading)
        if scenario.failed_fraction:
            luck = self._tape("failure").uniform(first, count, size)
            cascade *= (luck >= scenario.failed_fraction)[:, None]
        if scenario.random_phase:
            turn = phasor(2 * np.pi * self._tape("phase").uniform(first, count, 1))
            direct *= turn
            cascade *= turn[..., None]
        noise = self._tape("noise").complex_normal(first, count, scenario.pilots)
        return Episodes(positions, Channel(direct, cascade, noise))

    def randomness(self, owner: str, first: int, count: int) -> EpisodeRandom:
        """The private random numbers of `owner`, an agent or an estimator, in these episodes."""
        return EpisodeRandom(derive_key(*self._name, "private", owner), first, count)

    def _users(self, first: int, count: int, pinned: np.ndarray | None) -> tuple[np.ndarray, ...]:
        uniform = self._tape("position").uniform(first, count, 2)
        return self.model.users(uniform, self._name[0], pinned)

    def _tape(self, quantity: str) -> Tape:
        if quantity not in self._tapes:
            self._tapes[quantity] = Tape(derive_key(*self._name, quantity))
        return self._tapes[quantity]
