"""Non-adaptive schedules of codewords."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from ris_gym.codebooks.actions import CodewordActions
from ris_gym.codebooks.codebook import Codebook
from ris_gym.physics.family import channel_model
from ris_gym.physics.history import History
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario


class Schedule:
    """The same actions in every episode."""

    def __init__(self, scenario: Scenario, decoder: CodewordActions, actions: np.ndarray) -> None:
        self._scenario, self.actions = scenario, actions
        """(T, action size)."""
        self._probes = [decoder.decode(action)[:2] for action in self.actions]
        self.ris = np.array([ris for ris, _ in self._probes])
        """The coefficients that the surfaces set, (T, K·N)."""

    def play(self, channel: Any) -> Measurements:
        """What a sensing environment would measure in these episodes."""
        scenario, model = self._scenario, channel_model(self._scenario)
        history = History(scenario, channel.noise.size // (scenario.pilots * scenario.tones))
        for t, (ris, bs) in enumerate(self._probes):
            history.steps.append((ris, bs, model.measure(channel, t, ris, bs)))
        return history.measurements()


class FixedSchedule(Schedule):
    """Pilot t takes codeword t, everywhere. A codebook that runs out starts again."""

    def __init__(self, scenario: Scenario, codebook: Codebook) -> None:
        decoder = CodewordActions(scenario, codebook, ())
        super().__init__(scenario, decoder, fixed_actions(decoder.space, range(scenario.pilots)))


def fixed_actions(space: spaces.MultiDiscrete, t: ArrayLike) -> np.ndarray:
    """The fixed schedule's actions (..., action size) at the steps `t` (...)."""
    return np.asarray(t)[..., None] % space.nvec
