"""What a family of scenarios must provide for the rest of the package to run on it."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ris_gym.core.arrays import Array
from ris_gym.physics.scenario import Scenario

SPLITS = ("train", "validation", "test")

_SURVEY_POSITIONS, _SURVEY_COEFFICIENTS = 4096, 2**23


class ChannelModel(ABC):
    """The channel of one scenario, as a function of the position and of the fading.

    All amplitudes are multiplied by sqrt(P) / σ, so that the noise has unit power.
    """

    scenario: Scenario

    fading_size: int
    """How many CN(0, 1) numbers one episode's fading takes."""

    pilot_scale: float
    """The RMS size of a pilot, noise included, under random phases for a user at the centre."""

    precision: type[np.complexfloating]
    """The narrowest type whose rounding stays far below the noise."""

    def users(
        self, uniform: np.ndarray, split: str, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions (n, 2) from `uniform` draws (n, 2) unless pinned, and what `paths` takes.

        A simulated channel takes the positions themselves.
        """
        positions = self.scenario.area.at(uniform) if pinned is None else pinned
        return positions, positions

    def survey_positions(self) -> np.ndarray:
        """Where fingerprints may be taken, (n, 2): a square lattice, coarser for large arrays."""
        site = self.scenario
        size = site.antennas * site.surface_count * site.elements
        count = min(_SURVEY_POSITIONS, max(64, _SURVEY_COEFFICIENTS // size))
        along_x = min(count, max(1, round(math.sqrt(count * np.divide(*site.area.size)))))
        return site.area.lattice(along_x, count // along_x)

    @abstractmethod
    def paths(self, positions: Array, fading: Array, /) -> tuple[Array, Array]:
        """The direct path (..., M) and the cascade (..., M, K·N), on NumPy or torch.

        `positions` is (..., 2) in metres. `fading` is (..., fading_size), and sets the precision.
        """

    @abstractmethod
    def aim(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The RIS (..., K, N) and BS (..., M) coefficients that focus on `targets` (..., 2)."""

    @abstractmethod
    def fisher_information(
        self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        """The Fisher matrix (..., 2, 2) of the position, with any other unknown eliminated.

        `ris` is (..., T, K, N), `bs` (..., T, M) and `positions` (..., 2); leading axes broadcast.
        """

    def random_codewords(self, generator: np.random.Generator, count: int, size: int) -> np.ndarray:
        """The `"random"` RIS codebook (count, size)."""
        return np.exp(2j * np.pi * generator.random((count, size)))
