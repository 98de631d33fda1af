"""The data beam of an agent that only knows how to locate: the best one under the belief."""

import numpy as np

from ris_agents.planners.base import BeliefAgent, focusing
from ris_agents.planners.bayes import best_combination, slot_tables
from ris_gym.agent import Agent, Problem, Step
from ris_gym.core.arrays import chunks, phasor, power_of, unit_modulus
from ris_gym.core.errors import UnsupportedTask
from ris_gym.core.threads import in_threads
from ris_gym.physics.link import genie_link
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.stream import EpisodeStream

_ROUNDS = 6
_TURNS = 16
"""How many common phases each surface's beam is tried with, where several paths must add up."""


class DataBeam(BeliefAgent):
    """Plays `agent`'s probes, and then the beam with the highest mean rate over the belief.

    That beam is the best combination of codewords or, with no codebook, is shaped freely.
    """

    exact = True

    def __init__(self, agent: Agent, samples: int = 64) -> None:
        super().__init__(samples)
        self._agent, self.continuous = agent, agent.continuous

    def setup(self, problem: Problem) -> None:
        """`problem` has the codebook that the agent plays."""
        try:
            super().setup(problem)
        except UnsupportedTask as error:
            raise UnsupportedTask(
                f"The agent does not choose the data beam, and no belief can choose it. {error}"
            ) from None
        scenario = problem.scenario
        if not self.continuous or scenario.probe_layout.bs_size:
            self._tables = slot_tables(problem)
        typical = EpisodeStream(scenario, "train", 0).draw(0, 32).channel
        self._best_gain = float(np.median(genie_link(self.model, typical).gain))

    def act(self, step: Step) -> np.ndarray:
        heard, scenario = step.measurements, self.scenario
        if step.t < scenario.pilots:
            return self._agent.act(step)
        if step.frame == 0:
            self._new_belief()
        positions, links = self.draw(step), 1 + scenario.surface_count
        each = self._samples * (4 * scenario.probe_layout.coefficients + (links * step.t) ** 2)
        parts = chunks(len(heard), each)
        chosen = in_threads(lambda rows: self._choose(heard[rows], positions[rows]), parts)
        return np.concatenate(list(chosen))

    def _choose(self, heard: Measurements, positions: np.ndarray) -> np.ndarray:
        if not self.continuous:
            return self._best(self._tables, heard, positions)
        scenario, beams = self.scenario, list(map(self._shaped, focusing(self, positions)))
        if not scenario.has_one_path:
            turns = phasor(2 * np.pi * np.arange(_TURNS) / _TURNS)
            options = [beam[:, None] * turns[:, None] for beam in beams]
            if scenario.probe_layout.bs_size:  # it must weigh the user against the surfaces
                options[0] = np.hstack([options[0][:, :1], self._tables[0].repeat(len(heard), 0)])
            chosen = zip(options, self._best(options, heard, positions).T, strict=True)
            beams = [own[np.arange(len(heard)), index] for own, index in chosen]
        return np.angle(np.concatenate(beams, axis=1)) / np.pi

    def _best(
        self, options: list[np.ndarray], heard: Measurements, positions: np.ndarray
    ) -> np.ndarray:
        """For each slot, which of its `options` (batch or 1, C, size) to play: (batch, slots)."""
        gains, start = (
            self.law.data_gains(heard, positions),
            np.zeros((len(heard), len(options)), int),
        )
        return best_combination(lambda slots: -np.log1p(gains(slots)).mean(-1), options, start)

    def _shaped(self, focus: np.ndarray) -> np.ndarray:
        """The beam (batch, size) that serves all the places which `focus` (batch, S, size) aims at.

        It starts from the aimed beam that serves them best. Each round then turns every element
        along the slope of Σ log(1 + gain).
        """
        gain = np.float32(self._best_gain / np.count_nonzero(focus[0, 0]) ** 2)
        response, starts = focus.conj(), focus[:, ::4]
        rates = np.log1p(gain * power_of(starts @ response.mT)).sum(axis=-1)
        beam = starts[np.arange(len(focus)), rates.argmax(axis=1)]
        for _ in range(_ROUNDS):
            field = np.matvec(response, beam)
            slope = np.matvec(focus.mT, field / (1 + gain * power_of(field)))
            beam = unit_modulus(beam + unit_modulus(slope))  # half a step, which cannot overshoot
        return beam


def with_data_beam(agent: Agent) -> Agent:
    """An agent that is set up, as one that can take every step of its problem."""
    if agent.chooses_beam or not agent.problem.scenario.has_data_step:
        return agent
    whole = DataBeam(agent)
    whole.problem = agent.problem
    whole.setup(agent.problem)
    return whole
