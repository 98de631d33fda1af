"""What the planners share: samples of the posterior."""

from abc import abstractmethod

import numpy as np

from ris_gym.agent import Agent, Problem, Step
from ris_gym.core.errors import whole_number
from ris_gym.families.registry import far_field_model
from ris_gym.inference.posterior import posterior_parts, prepare
from ris_gym.physics.measurements import Measurements

_CHUNK_ENTRIES = 2**19
_OPENING_SAMPLES = 1024


class Planner(Agent):
    """Chooses each probe from `samples` positions that stand for the posterior.

    The first probe is the same in every episode, so `setup` finds it, with more samples.
    """

    observation = "pilot"
    grid: tuple[int, int] | None = None
    """Cells along x and y of a fixed grid, in place of the one that refines itself."""

    def __init__(self, samples: int) -> None:
        self._samples = whole_number("samples", samples, 4, 4096)

    def setup(self, problem: Problem) -> None:
        scenario = problem.scenario
        self.model = far_field_model(scenario, "This agent")
        prepare(scenario)
        self.prepare(problem)
        ris = np.empty((1, 0, scenario.surface_count, scenario.elements), complex)
        nothing = Measurements(scenario, ris, np.empty((1, 0, scenario.antennas)), np.empty((1, 0)))
        side = int(_OPENING_SAMPLES**0.5)
        self._opening = self.choose(nothing, scenario.area.lattice(side, side)[None])

    def prepare(self, problem: Problem) -> None:
        """Whatever `choose` needs."""

    @abstractmethod
    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        """The actions of a few episodes, given their samples `positions` (batch, S, 2)."""

    def act(self, step: Step) -> np.ndarray:
        heard, samples = step.measurements, self._samples
        if step.t == 0:
            return np.repeat(self._opening, len(heard), axis=0)
        shifts, positions, done = step.rng.random(3), [], 0
        for part in posterior_parts(heard, cells=self.grid):
            positions.append(part.sample(samples, shifts[done : done + len(part.counts)]))
            done += len(part.counts)
        drawn, links = np.concatenate(positions), len(self.model.arrays)
        chunk = max(1, _CHUNK_ENTRIES // (samples * (heard.ris[0, 0].size + (links * step.t) ** 2)))
        parts = (slice(start, start + chunk) for start in range(0, len(heard), chunk))
        return np.concatenate([self.choose(heard[part], drawn[part]) for part in parts])
