"""The noiseless pilots that a user anywhere in the room would have caused.

Complex rows are *split* here: (..., 2, size), with the real parts first.
"""

import numpy as np

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.room.channel import RoomModel
from ris_gym.families.room.kernel import fill_tile_channels
from ris_gym.physics.family import channel_model
from ris_gym.physics.hardware import reflection
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_CACHED_ENTRIES = 2**15
"""Tile channels are made in pieces of this size, which stay in the CPU's cache."""


def searchable_model(scenario: Scenario, needed_by: str) -> RoomModel:
    """The room's model, if its pilots say where the user is."""
    if not isinstance(model := channel_model(scenario), RoomModel):
        raise UnsupportedTask(
            f"{needed_by} needs a room scenario, and {scenario.name!r} is not one."
        )
    if scenario.rician_factor == 0 or scenario.failed_fraction == 1:
        raise UnsupportedTask(
            f"{needed_by} needs a line of sight over some tiles, and with rician_factor=0 or "
            "failed_fraction=1 there is none."
        )
    return model


def split(values: np.ndarray) -> np.ndarray:
    """Complex (..., size) as real (..., 2, size)."""
    return np.stack([values.real, values.imag], axis=-2, dtype=float)


def tile_channels(model: RoomModel, positions: np.ndarray) -> np.ndarray:
    """`model.tile_gains` of float64 `positions` (n, 2), split, and many times faster."""
    channels = np.empty((len(positions), 2, model.terms.shape[1]))
    fill_tile_channels(np.ascontiguousarray(positions), model.terms, model.columns, channels)
    return channels


class ProbeMatrix:
    """One episode's probes, as a real matrix from split tile channels to split pilots."""

    def __init__(self, model: RoomModel, coefficients: np.ndarray) -> None:
        self._model, self.coefficients = model, coefficients
        """Complex (T, tiles)."""
        real, imag = coefficients.real.T, coefficients.imag.T
        binary = np.abs(imag).max() < 1e-15  # half the work
        matrix = real if binary else np.block([[real, imag], [-imag, real]])
        self._matrix = np.ascontiguousarray(matrix, float)
        self.piece = max(1, _CACHED_ENTRIES // len(real))
        """How many positions it is most efficient to pass to `signals` at once."""

    def apply(self, channels: np.ndarray) -> np.ndarray:
        """The split pilots (n, 2, T) of split `channels` (n, 2, tiles), in their precision."""
        matrix = self._matrix.astype(channels.dtype, copy=False)
        return (channels.reshape(-1, len(matrix)) @ matrix).reshape(len(channels), 2, -1)

    def signals(self, positions: np.ndarray) -> np.ndarray:
        """s_t(p), split (n, 2, T), for `positions` (n, 2)."""
        if len(positions) <= self.piece:
            return self.apply(tile_channels(self._model, positions))
        starts = range(0, len(positions), self.piece)
        return np.concatenate([self.signals(positions[at : at + self.piece]) for at in starts])


def probes_of(model: RoomModel, measurements: Measurements) -> list[ProbeMatrix]:
    """Each episode's probes. Neighbours that played the same ones share the object."""
    probes: list[ProbeMatrix] = []
    for ris, bs in zip(measurements.ris, measurements.bs, strict=True):
        coefficients = reflection(model.scenario, ris[:, 0].astype(complex, copy=False)) * bs
        same = probes and np.array_equal(coefficients, probes[-1].coefficients)
        probes.append(probes[-1] if same else ProbeMatrix(model, coefficients))
    return probes
