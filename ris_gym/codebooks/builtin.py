"""The built-in kinds of codebook.

Aimed kinds give each surface its own block of the shared table: with K surfaces and V codewords,
rows k·V/K to (k + 1)·V/K are made for surface k, though any surface may play any row.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ris_gym.codebooks.codebook import Codebook, check_size
from ris_gym.codebooks.hierarchy import tree_beams
from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError
from ris_gym.families.registry import channel_model
from ris_gym.physics.scenario import Scenario

BS_CODEWORDS = 16
RANDOM_SEED = 20_250_324


def _beams(scenario: Scenario, size: int) -> Codebook:
    """Beams at the centres of equal cells of the area."""
    model, blocks = channel_model(scenario), []
    for surface, count in enumerate(_shares(scenario, size)):
        targets = scenario.area.at(_grid(count, aspect=1, offset=0.5))
        blocks.append(model.aim(targets)[0][:, surface])
    return Codebook(np.concatenate(blocks), _bs_beams(scenario))


def _hierarchical(scenario: Scenario, size: int) -> Codebook:
    """Wide to narrow beams, over a binary tree of rectangles."""
    blocks = [tree_beams(scenario, *share) for share in enumerate(_shares(scenario, size))]
    return Codebook(np.concatenate(blocks), _bs_beams(scenario))


def _dft(scenario: Scenario, size: int) -> Codebook:
    """The surface's two-dimensional DFT, over- or undersampled to `size`, and the BS's own."""
    rows, columns = scenario.surface_shape
    frequencies = _grid(size, aspect=rows / columns if rows > 1 else 0, offset=0)
    ris = phasor(-2 * np.pi * frequencies @ np.indices((rows, columns)).reshape(2, -1))
    bs = np.fft.fft(np.eye(scenario.antennas))
    return Codebook(ris, bs if scenario.antennas > 1 else None)


def _random(scenario: Scenario, size: int) -> Codebook:
    """Independent phases from a fixed seed. A larger size extends a smaller one."""
    generator = np.random.default_rng(RANDOM_SEED)
    bs = phasor(2 * np.pi * generator.random((BS_CODEWORDS, scenario.antennas)))
    ris = channel_model(scenario).random_codewords(generator, size, scenario.elements)
    return Codebook(ris, bs if scenario.antennas > 1 else None)


CODEBOOKS: dict[str, tuple[Callable[[Scenario, int], Codebook], Callable[[Scenario], int]]] = {
    "beams": (_beams, lambda scenario: 64 * scenario.surface_count),
    "random": (_random, lambda scenario: 256),
    "dft": (_dft, lambda scenario: scenario.elements),
    "hierarchical": (_hierarchical, lambda scenario: 126 * scenario.surface_count),
}
"""For each kind, how to build it and its default size."""


@lru_cache(maxsize=4)
def builtin_codebook(scenario: Scenario, kind: str, size: int | None) -> Codebook:
    """The codebook of a kind in `CODEBOOKS`."""
    build, default_size = CODEBOOKS[kind]
    size = default_size(scenario) if size is None else size
    check_size(size, scenario.elements)
    return build(scenario, size)


def _bs_beams(scenario: Scenario) -> np.ndarray | None:
    if scenario.antennas == 1:
        return None
    return channel_model(scenario).aim(scenario.area.at(_grid(BS_CODEWORDS, 1, 0.5)))[1]


def _shares(scenario: Scenario, size: int) -> list[int]:
    if size < scenario.surface_count:
        raise InputError(
            f"Expected codebook_size of at least {scenario.surface_count}, one for each surface."
        )
    return _even_split(size, scenario.surface_count)


def _even_split(total: int, parts: int) -> list[int]:
    return [(total + parts - 1 - part) // parts for part in range(parts)]


def _grid(count: int, aspect: float, offset: float) -> np.ndarray:
    """`count` points (count, 2) in the unit square, in lines that differ by one point at most.

    `aspect` is the ratio of lines to points in a line; `offset` is a point's place in its cell.
    """
    lines = min(count, max(1, round(math.sqrt(count * aspect))))
    points = [
        np.column_stack([np.full(n, (line + offset) / lines), (np.arange(n) + offset) / n])
        for line, n in enumerate(_even_split(count, lines))
    ]
    return np.concatenate(points)
