"""The first stage of `ml`: a matched filter over every cell, in float32."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from ris_gym.codebooks.loading import load_codebook
from ris_gym.codebooks.schedule import FixedSchedule
from ris_gym.families.room.channel import RoomModel
from ris_gym.families.room.ml_cells import scan_cells
from ris_gym.families.room.signals import ProbeMatrix, split, tile_channels
from ris_gym.physics.hardware import reflection

_STORED_ENTRIES = 2**24
"""A table of more complex numbers than this (128 MB) is made anew, block by block, in each scan."""
_BLOCK_ENTRIES = 2**20
_SCORES = 2**19


class Scanner:
    """Finds the cells whose noiseless pilots best match the measured ones."""

    def __init__(self, model: RoomModel) -> None:
        scenario, self._model = model.scenario, model
        self.cells = scan_cells(model)
        self._block = max(1, _BLOCK_ENTRIES // max(scenario.elements, scenario.pilots))
        self._schedule = reflection(
            scenario, FixedSchedule(scenario, load_codebook(None, scenario)).ris
        )
        self._powers = not scenario.receiver.is_complex
        self._channels: list[np.ndarray] = []
        self._signals: list[np.ndarray] = []
        if len(self.cells) * scenario.elements <= _STORED_ENTRIES:
            self._channels = list(self._channel_blocks())
        if len(self.cells) * scenario.pilots <= _STORED_ENTRIES:
            self._signals = list(self._signal_blocks(ProbeMatrix(model, self._schedule)))

    def is_scheduled(self, probes: ProbeMatrix) -> bool:
        """Whether these are the default fixed schedule's, whose `exact` scan is the quickest."""
        return np.array_equal(probes.coefficients, self._schedule)

    def exact(self, probes: list[ProbeMatrix], pilots: np.ndarray, count: int) -> np.ndarray:
        """The `count` cells (m, count, 2) with the largest |s(p)ᴴ y|² / ‖s(p)‖².

        Where only power is measured, s and y are moduli, less their means.
        """
        found, pilots = [], pilots - pilots.mean(axis=1, keepdims=True) * self._powers
        for shared, rows in groupby(range(len(probes)), probes.__getitem__):
            found.append(self._best(self._signal_blocks(shared), pilots[list(rows)], count))
        return np.concatenate(found)

    def rough(self, probes: list[ProbeMatrix], pilots: np.ndarray, count: int) -> np.ndarray:
        """Likewise by |h(p)ᴴ ĥ|² / ‖h(p)‖², with ĥ the least-norm channel that gives the pilots.

        One table serves all probes, which saves a factor of about T.
        """
        channels = []
        for each, heard in zip(probes, pilots, strict=True):
            adjoint = each.coefficients.conj().T
            gram = each.coefficients @ adjoint + 1e-6 * len(adjoint) * np.eye(len(heard))
            channels.append(adjoint @ np.linalg.solve(gram, heard))
        return self._best(self._channel_blocks(), np.array(channels), count)

    def _channel_blocks(self) -> Iterable[np.ndarray]:
        starts = range(0, len(self.cells), self._block)
        return self._channels or (
            _unit(tile_channels(self._model, self.cells[start : start + self._block]))
            for start in starts
        )

    def _signal_blocks(self, probes: ProbeMatrix) -> Iterable[np.ndarray]:
        if self._signals and self.is_scheduled(probes):
            return self._signals
        signals = map(probes.apply, self._channel_blocks())
        return map(_unit, map(_centred_moduli, signals) if self._powers else signals)

    def _best(self, blocks: Iterable[np.ndarray], vectors: np.ndarray, count: int) -> np.ndarray:
        """For each of the complex `vectors`, the cells whose split rows in `blocks` match best."""
        filters = np.stack([_unit(split(vectors)), _unit(split(1j * vectors))], axis=1)
        cells, scores = np.empty((len(vectors), 0), int), np.empty((len(vectors), 0), np.float32)
        for number, block in enumerate(blocks):
            places, values = map(np.concatenate, zip(*_matches(block, filters, count), strict=True))
            kept, scores = _largest(np.hstack([scores, values]), count)
            cells = np.take_along_axis(np.hstack([cells, places + number * self._block]), kept, 1)
        return self.cells[cells]


def _matches(
    block: np.ndarray, filters: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`_largest` of the squared correlations with a block, for a few episodes at a time."""
    rows, chunk = block.reshape(len(block), -1), max(1, _SCORES // len(block))
    for start in range(0, len(filters), chunk):
        pairs = filters[start : start + chunk].reshape(-1, rows.shape[1])
        parts = pairs @ rows.T if len(pairs) > 2 else np.matvec(rows, pairs)  # faster for one
        parts *= parts
        yield _largest(parts[::2] + parts[1::2], count)


def _largest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and values of each row's `count` largest, in no order."""
    count = min(count, scores.shape[1])
    places = scores.argpartition(-count, axis=1)[:, -count:]
    return places, scores[np.arange(len(scores))[:, None], places]


def _centred_moduli(signals: np.ndarray) -> np.ndarray:
    moduli = np.sqrt(signals[:, 0] ** 2 + signals[:, 1] ** 2)
    signals[:, 0], signals[:, 1] = moduli - moduli.mean(axis=1, keepdims=True), 0
    return signals


def _unit(values: np.ndarray) -> np.ndarray:
    """Split rows (n, 2, size), scaled in place to a norm of 1, as float32."""
    rows = values.reshape(len(values), -1)
    rows *= 1 / (np.sqrt(np.vecdot(rows, rows)) + 1e-30)[:, None]
    return rows.astype(np.float32, copy=False).reshape(values.shape)
