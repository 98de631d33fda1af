"""The `genie` bound. It reads the true channel, so it lives outside the agent protocol."""

import numpy as np

from ris_eval.result import Track
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.belief import prepare
from ris_gym.physics.family import family_of, pilot_law
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


class Genie:
    """No probes can tell more of the position than h_d and every h_k themselves."""

    track: Track = "bound"
    agent, estimator, control_bits = None, "posterior", 0

    def __init__(self, scenario: Scenario, split: str, seed: int) -> None:
        self._estimate = family_of(scenario).part("genie")
        if self._estimate is None:
            pilot_law(scenario)  # with no law, there is no bound either
            raise UnsupportedTask(
                f"There is no genie on {scenario.name!r}: its true channel would give the position "
                "away. The position error bound takes its place."
            )
        self._stream = EpisodeStream(scenario, split, seed)
        prepare(scenario)

    def play(
        self, first: int, count: int, pinned: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The true and the estimated positions of `count` episodes."""
        positions = self._stream.positions(first, count) if pinned is None else pinned
        return positions, self._estimate(self._stream, first, positions)
