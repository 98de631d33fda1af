"""Random numbers addressed by episode, so that no draw depends on the batch that it is in."""

import math
from hashlib import blake2b
from operator import index

import numpy as np

from ris_gym.core.arrays import phasor


def derive_key(*parts: object) -> int:
    """A 128-bit key from which the parts cannot be read back.

    A NumPy scalar gives the same key as the Python value that it equals.
    """
    plain = tuple(part.item() if isinstance(part, np.generic) else part for part in parts)
    return int.from_bytes(blake2b(repr(plain).encode(), digest_size=16).digest())


class Tape:
    """An endless table of random words, with one row for each episode.

    PCG64 jumps to any row in constant time, so rows can be read in any order and number, and by
    several threads at once.
    """

    def __init__(self, key: int) -> None:
        self._key, self._spare = key, list[tuple[np.random.PCG64DXSM, int]]()
        """The generators that no thread is reading, each with the word that it has come to."""

    def words(self, first: int, count: int, width: int) -> np.ndarray:
        """Rows `first` to `first + count`, as uint64 (count, width)."""
        first, count, width = index(first), index(count), index(width)  # NumPy's would overflow
        try:
            generator, offset = self._spare.pop()
        except IndexError:
            generator, offset = np.random.PCG64DXSM(self._key), 0
        if first * width != offset:
            generator.advance((first * width - offset) % 2**128)
        words = generator.random_raw((count, width))
        self._spare.append((generator, (first + count) * width))
        return words

    def uniform(self, first: int, count: int, width: int) -> np.ndarray:
        """Uniform float64 in [0, 1), (count, width)."""
        return (self.words(first, count, width) >> 11) * 2.0**-53

    def complex_normal(self, first: int, count: int, width: int) -> np.ndarray:
        """CN(0, 1) as complex64 (count, width), by a Box–Muller transform of one word each.

        NumPy's own normals use a varying number of words, and are several times slower.
        """
        words = self.words(first, count, width)
        halves = words.view(np.int32).reshape(-1, 2)
        radius, angle = halves[:, 0].astype(np.float32), halves[:, 1].astype(np.float32)
        np.abs(radius, out=radius)
        radius += 0.5
        radius *= 2.0**-31
        np.log(radius, out=radius)
        np.negative(radius, out=radius)
        np.sqrt(radius, out=radius)
        angle *= math.pi * 2.0**-31
        normal = np.empty((words.size, 2), np.float32)
        np.multiply(np.cos(angle), radius, out=normal[:, 0])
        np.multiply(np.sin(angle), radius, out=normal[:, 1])
        return normal.view(np.complex64).reshape(count, width)


class EpisodeRandom:
    """The source of randomness that agents and estimators are given.

    Each method takes the shape of one episode's draw and returns (batch, *shape). An episode's
    numbers depend on the episode and on the calls made so far, never on the rest of the batch.
    They are unrelated to its position, fading and noise.
    """

    def __init__(self, key: int, first: int, count: int) -> None:
        self._key, self._first, self._count = key, index(first), index(count)
        self._calls = 0

    def random(self, *shape: int) -> np.ndarray:
        """Uniform in [0, 1)."""
        width = math.prod(map(index, shape))
        values = Tape(self._next_key()).uniform(self._first, self._count, width)
        return values.reshape(self._count, *shape)

    def normal(self, *shape: int) -> np.ndarray:
        """Standard normal."""
        radius = np.sqrt(-2 * np.log1p(-self.random(*shape)))
        return radius * phasor(2 * np.pi * self.random(*shape)).real

    def integers(self, high: int | np.ndarray, *shape: int) -> np.ndarray:
        """Uniform in 0 … high − 1. An array `high` is broadcast against `shape`."""
        return (self.random(*np.broadcast_shapes(shape, np.shape(high))) * high).astype(np.int64)

    def generators(self) -> list[np.random.Generator]:
        """A NumPy generator for each episode, for draws whose number varies between episodes."""
        key = self._next_key()
        episodes = range(self._first, self._first + self._count)
        return [np.random.default_rng(derive_key(key, episode)) for episode in episodes]

    def _next_key(self) -> int:
        self._calls += 1
        return derive_key(self._key, self._calls)
