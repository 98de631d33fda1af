"""What the planners share: a belief that follows the episode, and samples of it."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from ris_gym.agent import Agent, Problem, Step
from ris_gym.core.arrays import chunks, power_of
from ris_gym.core.errors import UnsupportedTask, whole_number
from ris_gym.core.threads import in_threads
from ris_gym.inference.belief import prepare
from ris_gym.inference.tracking import episode_belief
from ris_gym.physics.family import channel_model, pilot_law
from ris_gym.physics.law import FORECAST_PILOTS
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

_OPENING_SAMPLES, _OPENING_COEFFICIENTS = 1024, 2**21
_STAKES = 64


class BeliefAgent(Agent):
    """An agent that can draw `samples` positions from the belief of each episode."""

    observation = "pilot"
    grid: tuple[int, int] | None = None
    """Cells along x and y of a fixed grid, in place of the one that refines itself."""
    exact = False
    """Whether samples come from the exact posterior. The rough one is several times quicker."""

    def __init__(self, samples: int) -> None:
        self._samples = whole_number("samples", samples, 4, 4096)

    def setup(self, problem: Problem) -> None:
        self.scenario, self.law = problem.scenario, pilot_law(problem.scenario)
        self.model = self.law.model
        if not self.law.is_smooth:  # recordings default to `knn`, which ignores the belief
            self.estimator = self.estimator or "posterior"
        prepare(self.scenario)
        self._new_belief()

    def draw(self, step: Step) -> np.ndarray:
        """The samples (batch, S, D), given the pilots so far."""
        self._follow(step)
        belief = self._belief.update(step.measurements)
        shifts = step.rng.random(1 + self.scenario.area.dimensions)
        return (belief.sample_exactly if self.exact else belief.sample)(self._samples, shifts)

    def _follow(self, step: Step) -> None:
        """Start new episodes, or tell the belief how the last frame ended."""
        if step.frame == 0 and step.t <= 1:
            self._new_belief()
        elif step.last_frame is not None and step.t == 0:
            self._belief.update(step.last_frame)

    def _new_belief(self) -> None:
        self._belief: Any = episode_belief(self.scenario)
        self._belief.fixed_grid = self.grid


class Planner(BeliefAgent):
    """Chooses each probe as a function of the pilots so far and of the samples.

    The first probe is the same in every episode, so `setup` finds it, with more samples.
    """

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        self.prepare(problem)
        count = min(_OPENING_SAMPLES, _OPENING_COEFFICIENTS // self._size())
        everywhere = self.scenario.area.evenly(max(count, self._samples))
        nothing = Measurements.before_any_pilot(self.scenario, 1)
        self._opening = self.choose(nothing, everywhere[None])

    def prepare(self, problem: Problem) -> None:
        """Whatever `choose` needs."""

    @abstractmethod
    def choose(self, measurements: Measurements, positions: np.ndarray) -> np.ndarray:
        """The actions of a few episodes, given their samples `positions` (batch, S, D).

        Several threads call it at once, so it must not change the agent.
        """

    def act(self, step: Step) -> np.ndarray:
        heard = step.measurements
        if step.t == step.frame == 0:
            self._follow(step)
            return np.repeat(self._opening, len(heard), axis=0)
        positions, links = self.draw(step), 1 + self.scenario.surface_count
        # A forecast has a covariance for each sample at first, and later one for them all.
        own, shared = (links * min(step.t, 6)) ** 2, min(step.t, FORECAST_PILOTS) ** 2
        parts = chunks(len(heard), self._samples * (self._size() + own) + shared)
        chosen = in_threads(lambda rows: self.choose(heard[rows], positions[rows]), parts)
        return np.concatenate(list(chosen))

    def _size(self) -> int:
        """About how many numbers a forecast keeps for one position."""
        scenario = self.scenario
        return scenario.surface_count * scenario.elements * min(4, scenario.tones)


def focusing(agent: BeliefAgent, positions: np.ndarray, sized: bool = False) -> list[np.ndarray]:
    """For each slot, the coefficients (..., size) that focus on each of `positions` (..., D).

    Entries that a smaller surface does not have are 0. If `sized`, the others may be smaller for
    elements that hardly reach the position.
    """
    ris, bs = (agent.model.matched if sized else agent.model.aim)(positions)
    surfaces = list(np.moveaxis(ris, -2, 0))
    for own, shape in zip(surfaces, agent.scenario.surface_shapes, strict=True):
        own[..., math.prod(shape) :] = 0
    return agent.scenario.probe_layout.slots(surfaces, bs)


def stakes(scenario: Scenario, positions: np.ndarray) -> np.ndarray:
    """Coordinates (batch, S, n) in which the distance between two samples is what a mix-up costs.

    They are the `positions` (batch, S, D) themselves. But for the rate, two places that one beam
    serves are the same, and all that it misses are equally far. A sample's coordinates are then the
    gains that its own beam would have at each of a few of the samples, scaled so that a miss is
    about `error_scale_m` away.
    """
    if not scenario.has_data_step:
        return positions
    try:
        beams = channel_model(scenario).aim(positions)[0].swapaxes(1, 2)
    except UnsupportedTask:  # nothing is known of its beams
        return positions
    some = beams[:, :, :: max(1, positions.shape[1] // _STAKES)]
    gains = power_of(beams @ some.conj().mT).mean(axis=1) / scenario.elements**2
    crowding = gains.mean(axis=1, keepdims=True) * gains.shape[2] + 1e-30
    return gains * (scenario.error_scale_m / np.sqrt(crowding))
