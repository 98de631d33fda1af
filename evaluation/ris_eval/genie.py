"""The `genie` bound. It reads the true channel, so it lives outside the agent protocol."""

import numpy as np

from ris_eval.result import Track
from ris_gym.families.registry import far_field_model
from ris_gym.inference.posterior import posterior_given_links, prepare
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


class Genie:
    """No probes can tell more of the position than h_d and every h_k themselves."""

    track: Track = "bound"
    agent, estimator, control_bits = None, "posterior", 0

    def __init__(self, scenario: Scenario, split: str, seed: int) -> None:
        self._model = far_field_model(scenario, "genie")
        self._stream = EpisodeStream(scenario, split, seed)
        prepare(scenario)

    def play(
        self, first: int, count: int, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true and the estimated positions of `count` episodes."""
        positions = self._stream.positions(first, count) if pinned is None else pinned
        links = self._model.user_links(positions, self._stream.fading(first, count).astype(complex))
        return positions, posterior_given_links(self._model.scenario, links).mean
