"""The record of one frame's probes and pilots."""

from typing import Any

import numpy as np

from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario


class History:
    """Keeps each step as it comes, and copies it into arrays only when measurements are wanted."""

    def __init__(self, scenario: Scenario, count: int, frame: int = 0) -> None:
        self._scenario, self._count, self.frame = scenario, count, frame
        self.steps: list[tuple[np.ndarray, np.ndarray | None, Any]] = []
        """The RIS coefficients, BS weights and pilot of each step."""
        self._arrays: tuple[np.ndarray, ...] = ()
        self._copied = 0
        self._latest: Measurements | None = None

    def measurements(self) -> Measurements:
        """The steps so far, in read-only arrays that later steps and episodes leave alone."""
        scenario, steps = self._scenario, len(self.steps)
        if self._latest is not None and steps == self._copied:
            return self._latest
        if not self._arrays:
            leading, is_complex = (self._count, scenario.pilots), scenario.receiver.is_complex
            self._arrays = (
                np.empty((*leading, scenario.surface_count * scenario.elements), complex),
                np.ones((*leading, scenario.antennas), complex),
                np.empty((*leading, *scenario.pilot_shape), complex if is_complex else float),
            )
        columns = zip(*self.steps[self._copied :], strict=True)
        for array, values in zip(self._arrays, columns, strict=False):
            if values[0] is None:
                continue
            if self._count > len(values):  # stacking the steps first would copy them twice
                for t, value in enumerate(values, self._copied):
                    array[:, t] = value.reshape(-1, *array.shape[2:])
            else:
                fresh = np.array(values).reshape(len(values), -1, *array.shape[2:])
                array[:, self._copied : steps] = fresh.swapaxes(0, 1)
        self._copied = steps
        ris, bs, pilots = views = [array[:, :steps] for array in self._arrays]
        for view in views:
            view.setflags(write=False)
        shape = (self._count, steps, scenario.surface_count, scenario.elements)
        self._latest = Measurements(scenario, ris.reshape(shape), bs, pilots, self.frame)
        return self._latest
