"""Episode streams: a split and a seed name an endless, indexed sequence of episodes."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ris_gym.core.errors import one_of, whole_number
from ris_gym.core.randomness import EpisodeRandom, Tape, derive_key
from ris_gym.core.threads import in_threads
from ris_gym.physics.channel import SPLITS, Episodes
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.family import channel_model
from ris_gym.physics.motion import Motion
from ris_gym.physics.scenario import Scenario

_CHUNK_DRAWS = 2**16
"""Channels are computed in chunks of about this many coefficients, which fit the CPU's cache."""


class EpisodeStream:
    """Draws episode i the same way whenever, and in whatever batch, it is asked for."""

    def __init__(self, scenario: Scenario, split: str, seed: int) -> None:
        self.scenario = scenario
        self.model = channel_model(scenario)
        self._name = (one_of("split", split, SPLITS), whole_number("the seed", seed, 0))
        self._tapes: dict[str, Tape] = {}
        size = max(scenario.probe_layout.coefficients, scenario.pilots * scenario.tones)
        self.chunk = min(256, max(1, _CHUNK_DRAWS // size))
        """How many episodes it is most efficient to draw at once."""

    def draws(self, first: int, count: int, frame: int = 0) -> EpisodeDraws:
        """The random numbers of episodes `first` to `first + count`."""
        return EpisodeDraws(self._tape, self._name[0], first, count, frame)

    def positions(self, first: int, count: int) -> np.ndarray:
        """Their users, (count, D)."""
        return self.model.positions(self.draws(first, count))

    def paths(self, first: int, starts: np.ndarray) -> Iterator[np.ndarray]:
        """Where users who start at `starts` (count, D) are in each frame, (count, D)."""
        yield (states := starts)
        for frame in range(1, self.scenario.frames):
            states = self.walked(first, frame, states)
            yield states[:, :-2]

    def walked(self, first: int, frame: int, states: np.ndarray) -> np.ndarray:
        """The users' states (count, D + 2) in `frame`, from those in the frame before.

        Those of frame 0 are the positions alone, (count, D).
        """
        motion = Motion(self.scenario)

        def normal(frame: int) -> np.ndarray:
            pairs = self.draws(first, len(states), frame).complex_normal("velocity", 1)
            return pairs.astype(complex).view(float) * math.sqrt(2)

        return motion.step(motion.start(states, normal(0)) if frame == 1 else states, normal(frame))

    def draw(
        self, first: int, count: int, positions: np.ndarray | None = None, frame: int = 0
    ) -> Episodes:
        """The episodes themselves. `positions` (count, D) replaces their users.

        A later `frame` needs the positions, which `paths` gives.
        """
        pieces, whole = round(count / self.chunk), list[np.ndarray]()
        if pieces <= 1:
            return self.model.draw(self.draws(first, count, frame), positions)

        def drawn(span: tuple[int, int]) -> Episodes:
            start, end = span
            pinned = None if positions is None else positions[start:end]
            return self.model.draw(self.draws(first + start, end - start, frame), pinned)

        spans = list(pairwise(piece * count // pieces for piece in range(pieces + 1)))
        drawings = (in_threads if self.model.is_built_in else map)(drawn, spans)
        for (start, end), (users, channel) in zip(spans, drawings, strict=True):
            parts = (users, *channel)
            whole = whole or [np.empty((count, *part.shape[1:]), part.dtype) for part in parts]
            for array, part in zip(whole, parts, strict=True):
                array[start:end] = part
        return Episodes(whole[0], channel._make(whole[1:]))

    def frames(
        self, first: int, count: int, starts: np.ndarray | None = None
    ) -> Iterator[Episodes]:
        """Every frame of the episodes in turn. `starts` (count, D) replaces their first places."""
        yield (opening := self.draw(first, count, starts))
        for frame, positions in enumerate(self.paths(first, opening.positions)):
            if frame:
                yield self.draw(first, count, positions, frame)

    def randomness(self, owner: str, first: int, count: int, frame: int = 0) -> EpisodeRandom:
        """The private random numbers of `owner`, an agent or an estimator, in these episodes."""
        owner = f"{owner} in frame {frame}" if frame else owner
        return EpisodeRandom(derive_key(*self._name, "private", owner), first, count)

    def _tape(self, quantity: str) -> Tape:
        if quantity not in self._tapes:
            self._tapes[quantity] = Tape(derive_key(*self._name, quantity))
        return self._tapes[quantity]
