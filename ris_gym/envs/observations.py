"""Observations: flat float32 vectors in [−1, 1]."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ris_gym.core.errors import one_of
from ris_gym.families.registry import channel_model, far_field_model
from ris_gym.physics.history import History
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

OBSERVATIONS = ("history", "pilot", "belief")
_BELIEF_SIZE = 5


class Observer:
    """Lays out [pilots, actions, progress, belief]; steps yet to come are zero.

    `"pilot"` has one pilot and no actions, and only `"belief"` has the last part. A pilot y is
    the real and imaginary part of y / (|y| + s), with s twice a typical pilot; where only power
    is measured, y is its square root.
    """

    def __init__(
        self, scenario: Scenario, kind: str, action_size: int, batch: tuple[int, ...]
    ) -> None:
        self._remembers = one_of("observation", kind, OBSERVATIONS) != "pilot"
        self._believes = kind == "belief"
        if self._believes:
            far_field_model(scenario, 'observation="belief"')
        self._pilots, self._action_size = scenario.pilots, action_size
        self._powers = scenario.measurement == "power"
        self._scale = 2 * channel_model(scenario).pilot_scale
        recorded = scenario.pilots * (2 + action_size) if self._remembers else 2
        size = recorded + 1 + _BELIEF_SIZE * self._believes
        self.space = spaces.Box(-1, 1, (size,), np.float32)
        self._values = np.zeros((*batch, size), np.float32)
        self._progress = recorded
        self._make_views()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_views()  # a copy of a view is no longer a view

    def start(self) -> np.ndarray:
        """The observation before the first pilot."""
        self._values.fill(0)
        if self._believes:
            self._entries[-3:-1] = 1 / np.sqrt(3)  # the uniform prior
        return self._values.copy()

    def observe(self, t: int, pilot: Any, action: np.ndarray, history: History) -> np.ndarray:
        """The observation after pilot t."""
        if self._powers:
            pilot = np.sqrt(pilot)
        squashed = pilot * (1 / (np.abs(pilot) + self._scale))
        if self._remembers:
            self._pilot_slots[t] = squashed
            self._action_slots[t] = action
        else:
            self._pilot_slots[0] = squashed
        self._entries[self._progress] = (t + 1) / self._pilots
        if self._believes:
            self._values[..., -_BELIEF_SIZE:] = _belief(history.measurements())
        return self._values.copy()

    def _make_views(self) -> None:
        """Views with the step first, because indexing a first axis is the fastest."""
        slots = self._pilots if self._remembers else 1
        self._entries = self._values.T
        self._pilot_slots = self._values[..., : 2 * slots].view(np.complex64).T
        actions = self._values[..., 2 * slots : self._progress]
        shape = (*actions.shape[:-1], slots, self._action_size * self._remembers)
        self._action_slots = np.moveaxis(actions.reshape(shape), -2, 0)


def _belief(measurements: Measurements) -> np.ndarray:
    """The posterior's mean and standard deviations, in half-sides of the area, and correlation."""
    from ris_gym.inference.posterior import posterior_parts

    area, rows = measurements.scenario.area, []
    for part in posterior_parts(measurements):
        spread = np.sqrt(np.diagonal(part.covariance, axis1=1, axis2=2))
        correlation = part.covariance[:, 0, 1] / (spread[:, 0] * spread[:, 1])
        place = 2 * (part.mean - area.centre) / area.size
        rows.append(np.column_stack([place, 2 * spread / area.size, correlation]))
    return np.concatenate(rows).clip(-1, 1)
