"""The built-in kinds of codebook.

Aimed kinds give each surface its own block of the shared table: with K surfaces and V codewords,
rows k·V/K to (k + 1)·V/K are made for surface k, though any surface may play any row.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from weakref import WeakValueDictionary

import numpy as np

from ris_gym.codebooks.codebook import Codebook, check_size, frozen
from ris_gym.codebooks.hierarchy import tree_beams, tree_regions
from ris_gym.core.arrays import chunks, joined, phasor
from ris_gym.core.errors import InputError
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

BS_CODEWORDS = 16
RANDOM_SEED = 20_250_324
_TREE_NODES = 126
"""Six levels of the tree. Deeper nodes are narrower than a beam, and get one at their centre."""
_KEPT_ENTRIES = 2**22
"""A codebook of more entries (64 MB) is kept only while something uses it."""


def _beams(scenario: Scenario, size: int) -> Codebook:
    """Beams at the centres of equal cells of the area."""
    shares = _shares(scenario, size)
    targets = [_over_area(scenario, count) for count in shares]
    return Codebook(frozen(_aimed(scenario, targets)), _bs_beams(scenario))


def _hierarchical(scenario: Scenario, size: int) -> Codebook:
    """Wide to narrow beams, over a binary tree of rectangles."""
    shares = _shares(scenario, size)
    ris = _aimed(scenario, [np.add(*tree_regions(scenario.area, count)) / 2 for count in shares])
    for surface, block in enumerate(np.split(ris, np.cumsum(shares)[:-1])):
        block[:_TREE_NODES] = tree_beams(scenario, surface, min(len(block), _TREE_NODES))
    return Codebook(frozen(ris), _bs_beams(scenario))


def _dft(scenario: Scenario, size: int) -> Codebook:
    """The surface's two-dimensional DFT, over- or undersampled to `size`, and the BS's own."""
    rows, columns = scenario.surface_shape
    frequencies = _grid(size, aspect=rows / columns if rows > 1 else 0, offset=0)
    places = np.indices((rows, columns)).reshape(2, -1)
    ris = np.empty((size, scenario.elements), complex)
    for block in chunks(*ris.shape):
        ris[block] = phasor(-2 * np.pi * frequencies[block] @ places)
    bs = np.fft.fft(np.eye(scenario.antennas))
    return Codebook(frozen(ris), scenario.probe_layout.steered(bs))


def _random(scenario: Scenario, size: int) -> Codebook:
    """Independent phases from a fixed seed. A larger size extends a smaller one."""
    generator = np.random.default_rng(RANDOM_SEED)
    bs = phasor(2 * np.pi * generator.random((BS_CODEWORDS, scenario.antennas)))
    ris = channel_model(scenario).random_codewords(generator, size, scenario.elements)
    return Codebook(frozen(ris), scenario.probe_layout.steered(bs))


CODEBOOKS: dict[str, tuple[Callable[[Scenario, int], Codebook], Callable[[Scenario], int]]] = {
    "beams": (_beams, lambda scenario: 64 * scenario.surface_count),
    "random": (_random, lambda scenario: 256),
    "dft": (_dft, lambda scenario: scenario.elements),
    "hierarchical": (_hierarchical, lambda scenario: _TREE_NODES * scenario.surface_count),
}
"""For each kind, how to build it and its default size."""


_in_use: WeakValueDictionary[tuple[Scenario, str, int], Codebook] = WeakValueDictionary()


def builtin_codebook(scenario: Scenario, kind: str, size: int | None) -> Codebook:
    """The codebook of a kind in `CODEBOOKS`."""
    size = CODEBOOKS[kind][1](scenario) if size is None else size
    check_size(size, scenario.elements)
    small = size * scenario.elements <= _KEPT_ENTRIES
    return (_kept if small else _shared)(scenario, kind, size)


def _shared(scenario: Scenario, kind: str, size: int) -> Codebook:
    key = scenario, kind, size
    return _in_use.get(key) or _in_use.setdefault(key, CODEBOOKS[kind][0](scenario, size))


_kept = lru_cache(maxsize=4)(_shared)


def _aimed(scenario: Scenario, targets: list[np.ndarray]) -> np.ndarray:
    """Each surface's beams at its own targets (n, 2), one surface after the other, as (V, N)."""
    model, counts = channel_model(scenario), list(map(len, targets))
    ris = np.empty((sum(counts), scenario.elements), complex)
    entries_per_target = scenario.probe_layout.coefficients
    for surface, beams in enumerate(np.split(ris, np.cumsum(counts)[:-1])):
        for block in chunks(len(beams), entries_per_target):
            beams[block] = model.aim(targets[surface][block])[0][:, surface]
    return ris


def _bs_beams(scenario: Scenario) -> np.ndarray | None:
    if not scenario.probe_layout.bs_size:
        return None
    return channel_model(scenario).aim(_over_area(scenario, BS_CODEWORDS))[1]


def _over_area(scenario: Scenario, count: int) -> np.ndarray:
    """Targets (count, D) on a grid over the area, at the middle height."""
    return scenario.area.uniform(
        joined([_grid(count, 1, 0.5), np.full(scenario.area.dimensions - 2, 0.5)])
    )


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
