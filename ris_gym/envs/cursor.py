"""An environment's place in its episode stream."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ris_gym.core.errors import InputError, one_of, whole_number
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.physics.channel import SPLITS, Episodes
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


class Cursor:
    """Gives `reset` its meaning: which episodes come next, and where their users are.

    Small batches are served from a block drawn ahead, which doubles while it is read in order.
    """

    first: int
    """The index of the current episode, or of the batch's first."""
    _block: Episodes
    _block_first: int
    _block_size: int

    def __init__(self, scenario: Scenario, split: str, batch: tuple[int, ...]) -> None:
        self._scenario, self._split, self._batch = scenario, one_of("split", split, SPLITS), batch
        self.count = batch[0] if batch else 1
        self._restart(secrets.randbits(128))

    def advance(self, seed: int | None, options: Mapping[str, Any] | None) -> Episodes:
        """The next episodes, with no batch axis if the environment has none."""
        episode, pinned = self._read(options) if options is not None else (None, None)
        if seed is not None:
            self._restart(seed)
        first = self.first = self.first + self.count if episode is None else episode
        offset = first - self._block_first
        if pinned is not None:
            block, offset = self._draw_pinned(first, pinned), 0
        elif 0 <= offset <= self._block_size - self.count:
            block = self._block
        else:
            ahead = min(2 * offset, self._stream.chunk) if offset == self._block_size else 0
            self._block_first, self._block_size = first, max(1, ahead // self.count) * self.count
            block = self._block = self._stream.draw(first, self._block_size)
            offset = 0
        rows = slice(offset, offset + self.count) if self._batch else offset
        positions, channel = block
        return Episodes(positions[rows], channel._make([part[rows] for part in channel]))

    def walk(self, frame: int, states: np.ndarray) -> tuple[np.ndarray, Episodes]:
        """A later frame of the current episodes, and its users' states.

        `states` are those of the frame before, as `EpisodeStream.walked` takes them.
        """
        states = self._stream.walked(self.first, frame, np.atleast_2d(states))
        positions, channel = self._stream.draw(self.first, self.count, states[:, :-2], frame)
        rows = slice(None) if self._batch else 0
        return states, Episodes(positions[rows], channel._make([part[rows] for part in channel]))

    def randomness(self, owner: str, frame: int = 0) -> EpisodeRandom:
        """The private random numbers of an agent or estimator in the current episodes."""
        return self._stream.randomness(owner, self.first, self.count, frame)

    def _draw_pinned(self, first: int, pinned: np.ndarray) -> Episodes:
        """Episodes whose users are at `pinned` (count, D), or their own where a row is NaN."""
        free = np.isnan(pinned[:, 0])
        if not free.any():
            return self._stream.draw(first, self.count, pinned)
        usual = self._stream.draw(first, self.count)
        moved = self._stream.draw(first, self.count, np.where(free[:, None], usual[0], pinned))
        for part, own in zip(moved.channel, usual.channel, strict=True):
            part[free] = own[free]
        return moved

    def _restart(self, seed: int) -> None:
        self._stream = EpisodeStream(self._scenario, self._split, seed)
        self.first = -self.count
        self._block_first = self._block_size = 0

    def _read(self, options: Mapping[str, Any]) -> tuple[int | None, np.ndarray | None]:
        if not isinstance(options, Mapping):
            raise InputError(f"Expected the reset options to be a dict, got {options!r}.")
        if self._batch and "reset_mask" in options:
            self._check_mask(options["reset_mask"])
        episode, pinned = options.get("episode"), options.get("position")
        if episode is not None:
            episode = whole_number('options["episode"]', episode, 0, 2**63 - 1)
        if self._batch and isinstance(pinned, list | tuple) and any(p is None for p in pinned):
            return episode, self._read_slots(pinned)
        if pinned is not None:
            pinned = self._scenario.area.checked(pinned)
            one = pinned.shape[-1:]
            if pinned.shape not in (one, self._batch + one):
                each = f" or {self._batch + one}" if self._batch else ""
                raise InputError(
                    f'Expected options["position"] of shape {one}{each}, got {pinned.shape}.'
                )
            pinned = np.broadcast_to(pinned, (self.count, *one))
        return episode, pinned

    def _read_slots(self, places: Sequence[Any]) -> np.ndarray:
        """A position or None for each slot, as (count, D) with NaN for None."""
        free = np.full(self._scenario.area.dimensions, np.nan)
        rows = [free if place is None else self._scenario.area.checked(place) for place in places]
        if len(rows) != self.count or any(row.shape != free.shape for row in rows):
            raise InputError(
                f'Expected options["position"] to hold a position or None for each of the '
                f"{self.count} slots, got {places!r}."
            )
        return np.array(rows)

    def _check_mask(self, mask: Any) -> None:
        """Gymnasium's mask names the slots to reset, and here that can only be all of them."""
        if not isinstance(mask, np.ndarray) or mask.dtype != bool or mask.shape != self._batch:
            raise InputError(
                f'Expected options["reset_mask"] to be a boolean array of shape {self._batch}, '
                f"got {mask!r}."
            )
        if not mask.all():
            raise InputError(
                'The slots run in lockstep, so options["reset_mask"] must be true for all of them. '
                'To reset some alone, give make_vec vectorization_mode="sync".'
            )
