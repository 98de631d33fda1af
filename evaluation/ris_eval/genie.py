"""The `genie` bound. It reads the true channel, so it lives outside the agent protocol."""

import numpy as np

from ris_eval.player import Played, scored
from ris_eval.result import Track
from ris_gym.core.errors import UnsupportedTask
from ris_gym.inference.belief import prepare
from ris_gym.physics.family import family_of, pilot_law
from ris_gym.physics.link import genie_link
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream


class Genie:
    """No probes can tell more of the position, or of the best beam, than the channel itself."""

    track: Track = "bound"
    agent, estimator, control_bits = None, "posterior", 0

    def __init__(self, scenario: Scenario, split: str, seed: int) -> None:
        self._stream = EpisodeStream(scenario, split, seed)
        if scenario.has_data_step:
            self.estimator = "none"
            return
        if scenario.frames > 1:
            raise UnsupportedTask("There is no genie for the position of a user who moves.")
        self._estimate = family_of(scenario).part("genie")
        if self._estimate is None:
            pilot_law(scenario)  # with no law, there is no bound either
            raise UnsupportedTask(
                f"There is no genie on {scenario.name!r}: its true channel would give the position "
                "away. The position error bound takes its place."
            )
        prepare(scenario)

    def play(self, first: int, count: int, pinned: np.ndarray | None) -> Played:
        """What it achieves in `count` episodes."""
        stream = self._stream
        if stream.scenario.has_data_step:
            links = (
                genie_link(stream.model, x.channel) for x in stream.frames(first, count, pinned)
            )
            ends = [{"rate": rate, "gain": gain, "genie_rate": rate} for rate, gain in links]
            return scored(stream.scenario, ends)
        positions = stream.positions(first, count) if pinned is None else pinned
        estimates = self._estimate(stream, first, positions)
        return scored(stream.scenario, [{"position": positions, "estimate": estimates}])
