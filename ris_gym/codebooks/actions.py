"""Actions: checking one, and turning it into the coefficients that the hardware sets."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.arrays import numeric, phasor
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.physics.family import channel_model
from ris_gym.physics.hardware import round_phases
from ris_gym.physics.scenario import Scenario

Probe = tuple[np.ndarray, np.ndarray | None, np.ndarray]
"""RIS coefficients (..., K·N), BS weights (..., M) or None, and the action as it is observed."""

_PREPARED_ENTRIES = 2**23
"""A larger codebook is not copied: its codewords are rounded as they are played."""
MAX_COMBINATIONS = 2**16
"""The most combinations of codewords in a `Discrete` space. A network has an output for each."""


class CodewordActions:
    """Indices: the BS codeword if there are several antennas, then one codeword for each surface.

    An index is observed as its binary digits, each ±1, which stays short for any codebook.
    Where an action has only one index, its last axis may be left out.
    """

    def __init__(self, scenario: Scenario, codebook: Codebook, batch: tuple[int, ...]) -> None:
        precision = channel_model(scenario).precision
        self._scenario, self._precision, self._ris = scenario, precision, codebook.ris
        self._is_prepared = codebook.ris.size <= _PREPARED_ENTRIES
        if self._is_prepared:
            self._ris = self._as_set(codebook.ris)
        self._bs = None if codebook.bs is None else codebook.bs.astype(precision)
        sizes = [len(self._ris)] * scenario.surface_count
        self._sizes = sizes if self._bs is None else [len(self._bs), *sizes]
        self.space = spaces.MultiDiscrete(self._sizes)
        self._batch, self._shape = batch, (*batch, len(self._sizes))
        places = np.arange(max(1, (max(self._sizes) - 1).bit_length()))[::-1]
        self._digits = np.empty((max(self._sizes), len(places)), np.float32)
        for digit, place in zip(self._digits.T, places, strict=True):
            digit[:] = 2 * (np.arange(len(digit)) >> place & 1) - 1
        self.observed_size = len(self._sizes) * len(places)

    def decode(self, action: Any) -> Probe:
        indices = action if type(action) is np.ndarray else numeric("the action", action)
        if indices.shape != self._shape or indices.dtype.kind not in "iu":
            lone = indices.shape == self._batch and len(self._sizes) == 1
            if not lone or indices.dtype.kind not in "iu":
                raise self._refusal(f"{indices.dtype} of shape {indices.shape}")
            indices = indices[..., None]
        if self._shape == (1,) and self._is_prepared:
            index = indices.item()  # plain indexing is several times faster than `take`
            if 0 <= index < self._sizes[0]:
                return self._ris[index], None, self._digits[index]
        outside = (indices < 0) | (indices >= self.space.nvec)
        if outside.any():
            raise self._refusal(f"{indices[outside.any(axis=-1)][0].tolist()}")
        indices = indices.astype(np.intp, copy=False)
        observed = self._digits.take(indices, axis=0).reshape(*self._batch, -1)
        bs = None if self._bs is None else self._bs.take(indices[..., 0], axis=0)
        ris = self._ris.take(indices if bs is None else indices[..., 1:], axis=0)
        ris = ris if self._is_prepared else self._as_set(ris)
        return ris.reshape(*self._batch, -1), bs, observed

    def _as_set(self, codewords: np.ndarray) -> np.ndarray:
        return round_phases(self._scenario, codewords).astype(self._precision, copy=False)

    def _refusal(self, got: str) -> InputError:
        ranges = ", ".join(f"0 to {size - 1}" for size in self._sizes)
        return InputError(
            f"Expected an action of integers with shape {self._shape}, "
            f"in the range ({ranges}), got {got}."
        )


class DiscreteActions:
    """One integer for a whole action, for algorithms such as DQN that need a `Discrete` space.

    It counts through the combinations of `CodewordActions`' indices, the last one fastest.
    """

    def __init__(self, scenario: Scenario, codebook: Codebook, batch: tuple[int, ...]) -> None:
        self._codewords, self._batch = CodewordActions(scenario, codebook, batch), batch
        self._sizes = self._codewords.space.nvec.tolist()
        count = math.prod(self._sizes)
        if len(self._sizes) > 1 and count > MAX_COMBINATIONS:
            raise InputError(
                f'actions="discrete" numbers at most {MAX_COMBINATIONS:,} combinations of '
                f"codewords, but here there are {' × '.join(map(str, self._sizes))} = {count:,}. "
                "Give a smaller codebook_size, or keep the default actions."
            )
        self.space: Any = spaces.Discrete(count)
        self.observed_size = self._codewords.observed_size

    def decode(self, action: Any) -> Probe:
        if len(self._sizes) == 1:
            return self._codewords.decode(action)
        numbers = numeric("the action", action)
        if numbers.shape != self._batch or numbers.dtype.kind not in "iu":
            raise self._refusal(f"{numbers.dtype} of shape {numbers.shape}")
        outside = (numbers < 0) | (numbers >= self.space.n)
        if outside.any():
            raise self._refusal(f"{numbers[outside][0]}")
        return self._codewords.decode(split_action(numbers, self._sizes))

    def _refusal(self, got: str) -> InputError:
        return InputError(
            f"Expected an action of integers with shape {self._batch}, "
            f"in the range 0 to {self.space.n - 1}, got {got}."
        )


def split_action(numbers: np.ndarray, sizes: list[int]) -> np.ndarray:
    """The codeword indices (..., len(sizes)) that the `Discrete` actions (...) stand for."""
    return np.stack(np.unravel_index(numbers.astype(np.intp), sizes), axis=-1)


class PhaseActions:
    """Phases over π: the BS's if there are several antennas, then each surface's.

    They are observed wrapped into [−1, 1].
    """

    def __init__(self, scenario: Scenario, batch: tuple[int, ...]) -> None:
        if scenario.fixed_configurations:
            raise UnsupportedTask(
                f"Only the measured configurations can be played on {scenario.name!r}, and not "
                "any phases. Use an environment or an agent that picks codewords."
            )
        self._scenario = scenario
        self._bs_size = scenario.probe_layout.bs_size
        self.observed_size = self._bs_size + scenario.surface_count * scenario.elements
        self.space = spaces.Box(-1, 1, (self.observed_size,), np.float32)
        self._shape = (*batch, self.observed_size)
        self._real = np.finfo(channel_model(scenario).precision).dtype

    def decode(self, action: Any) -> Probe:
        phases = numeric("the action", action)
        if phases.shape != self._shape or phases.dtype.kind == "c":
            raise InputError(
                f"Expected an action of real phases over π with shape {self._shape}, "
                f"got {phases.dtype} of shape {phases.shape}."
            )
        largest = np.abs(phases).max()
        if not largest <= 1:
            if not np.isfinite(largest):
                raise InputError("Expected an action of finite phases over π, got NaN or infinity.")
            phases = phases - 2 * np.rint(phases / 2)
        coefficients = phasor(np.multiply(phases, np.pi, dtype=self._real))
        ris = round_phases(self._scenario, coefficients[..., self._bs_size :])
        return ris, coefficients[..., : self._bs_size] if self._bs_size else None, phases


def actions_for(
    scenario: Scenario, codebook: Codebook | None, batch: tuple[int, ...]
) -> CodewordActions | PhaseActions:
    """Indices into the codebook, or phases if there is none."""
    return CodewordActions(scenario, codebook, batch) if codebook else PhaseActions(scenario, batch)
