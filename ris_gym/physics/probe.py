"""The layout of a probe: which arrays are set before a pilot, and in what order."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from array_api_compat import array_namespace

from ris_gym.core.arrays import Array

Part = TypeVar("Part")


class ProbeLayout(NamedTuple):
    """An action has one *slot* for each array that can be steered.

    The BS comes first, and then each surface. A BS with one antenna has nothing to steer, and so
    no slot: its weight is always 1.
    """

    antennas: int
    surfaces: int
    elements: int

    @property
    def bs_size(self) -> int:
        """How many phases the BS takes."""
        return self.antennas if self.antennas > 1 else 0

    @property
    def sizes(self) -> list[int]:
        """How many phases each slot takes."""
        return self.slots([self.elements] * self.surfaces, self.antennas)

    @property
    def coefficients(self) -> int:
        """Antennas × surfaces × elements: the size of one episode's cascaded channel."""
        return self.antennas * self.surfaces * self.elements

    def slots(self, surfaces: Sequence[Part], bs: Part) -> list[Part]:
        """Something of each surface and of the BS, in the order of an action."""
        return [bs, *surfaces] if self.bs_size else list(surfaces)

    def steered(self, bs: Part) -> Part | None:
        """`bs`, or None if the BS has no slot."""
        return bs if self.bs_size else None

    def arrays(self, slots: Sequence[Array]) -> tuple[list[Array], Array]:
        """Each surface's coefficients (..., N) and the BS's (..., M), from those of the slots."""
        if self.bs_size:
            return list(slots[1:]), slots[0]
        return list(slots), array_namespace(slots[0]).ones_like(slots[0][:1, :1, :1])


def configuration_codewords(count: int) -> np.ndarray:
    """Codewords (count, digits) for a surface whose phases are unknown, as in a measured table.

    They only name its configurations: each spells its number in binary, with 1 for 0 and −1 for 1.
    """
    digits = np.arange(count)[:, None] >> np.arange((count - 1).bit_length()) & 1
    return (1 - 2 * digits).astype(complex)


def configuration_numbers(codewords: np.ndarray) -> np.ndarray:
    """The numbers (...) that such `codewords` (..., digits) spell."""
    return (codewords.real < 0) @ (1 << np.arange(codewords.shape[-1]))
