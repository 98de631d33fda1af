"""Observations: flat float32 vectors in [−1, 1]."""

from itertools import combinations
from typing import Any

import numpy as np
from gymnasium import spaces

from ris_gym.core.errors import one_of
from ris_gym.physics.area import Area
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.family import channel_model
from ris_gym.physics.history import History
from ris_gym.physics.listener import Listener
from ris_gym.physics.scenario import Scenario

OBSERVATIONS = ("history", "pilot", "belief")


class Observer:
    """Lays out [pilots, actions, progress, clues, belief]; steps yet to come are zero.

    `"pilot"` has one pilot and no actions, and only `"belief"` has the last part. The channel
    model condenses a pilot to one number y, which is shown as the real and imaginary part of
    y / (|y| + s), with s twice its typical size. Only some families have clues: see `Listener`.

    The progress is that of the frame. A later frame's pilots and actions replace those of the frame
    before one by one, so the size is the same for any number of frames.
    """

    def __init__(
        self, scenario: Scenario, kind: str, action_size: int, batch: tuple[int, ...]
    ) -> None:
        self._remembers = one_of("observation", kind, OBSERVATIONS) != "pilot"
        self._believes = kind == "belief"
        if self._believes:  # imported here, since loading Numba takes longer than all the rest
            from ris_gym.inference.belief import prepare
            from ris_gym.inference.tracking import episode_belief

            prepare(scenario)
            self._new_belief = episode_belief
        self._scenario, self._model = scenario, channel_model(scenario)
        self._pilots, self._action_size = scenario.pilots, action_size
        self._scale = 2 * self._model.condensed_scale
        recorded = scenario.pilots * (2 + action_size) if self._remembers else 2
        mean, covariance = scenario.area.moments()
        self._prior = _summary(scenario.area, mean[None], covariance[None])[0]
        self._listener = listener = self._model.listener()
        self._shows_as_heard = (  # a listener that changes nothing would only cost time
            scenario.receiver.is_complex
            and type(listener) is Listener
            and type(self._model).condensed is ChannelModel.condensed
        )
        self._bearings = slice(recorded + 1, recorded + 1 + listener.bearing_count)
        self._clues = slice(self._bearings.stop, self._bearings.stop + listener.clue_count)
        size = self._clues.stop + len(self._prior) * self._believes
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
            self._belief = self._new_belief(self._scenario)
            self._values[..., -len(self._prior) :] = self._prior
        return self._values.copy()

    def observe(self, t: int, pilot: Any, action: np.ndarray, history: History) -> np.ndarray:
        """The observation after pilot t."""
        if not self._shows_as_heard:
            pilot = self._listen(t, pilot, history)
        squashed = pilot * (1 / (np.abs(pilot) + self._scale))
        if self._remembers:
            self._pilot_slots[t] = squashed
            self._action_slots[t] = action
        else:
            self._pilot_slots[0] = squashed
        self._entries[self._progress] = (t + 1) / self._pilots
        if self._believes:
            parts = self._belief.update(history.measurements()).posteriors(fine=False)
            moments = zip(*((each.mean, each.covariance) for each in parts), strict=True)
            summary = _summary(self._scenario.area, *map(np.concatenate, moments))
            self._values[..., -len(self._prior) :] = summary
        return self._values.copy()

    def after_data(self) -> np.ndarray:
        """The observation after a data step, which hears nothing: the progress is back at 0."""
        self._entries[self._progress] = 0
        return self._values.copy()

    def _listen(self, t: int, pilot: Any, history: History) -> Any:
        """The number that stands for the pilot. Any clues go into the observation."""
        if t == 0:
            self._listener = self._model.listener()
        listener = self._listener
        pilot = listener.hear(pilot)
        if listener.bearing_count:
            self._values[..., self._bearings] = listener.bearings(*history.steps[-1][:2])
        if listener.clue_count:
            self._values[..., self._clues] = listener.clues()
        return pilot

    def _make_views(self) -> None:
        """Views with the step first, because indexing a first axis is the fastest."""
        slots = self._pilots if self._remembers else 1
        self._entries = self._values.T
        self._pilot_slots = self._values[..., : 2 * slots].view(np.complex64).T
        actions = self._values[..., 2 * slots : self._progress]
        shape = (*actions.shape[:-1], slots, self._action_size * self._remembers)
        self._action_slots = np.moveaxis(actions.reshape(shape), -2, 0)


def believed_mean(observation: np.ndarray, area: Area) -> np.ndarray:
    """The mean (..., D) in a `"belief"` observation: in half-sides of the area, from its centre."""
    summary = area.dimensions * (area.dimensions + 3) // 2
    return observation[..., -summary : area.dimensions - summary]


def _summary(area: Area, mean: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The means and standard deviations, in half-sides of the area, and then the correlations."""
    spread = np.sqrt(np.linalg.diagonal(covariance))
    first, second = np.transpose(list(combinations(range(area.dimensions), 2)))
    correlations = covariance[:, first, second] / (spread[:, first] * spread[:, second] + 1e-300)
    place = 2 * (mean - area.centre) / area.size
    return np.column_stack([place, 2 * spread / area.size, correlations]).clip(-1, 1)
