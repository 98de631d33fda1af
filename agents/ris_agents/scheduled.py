"""The agents that are named after an estimator."""

import numpy as np

from ris_agents.solvers.searching import SearchAgent
from ris_gym.agent import Agent, Problem, Step
from ris_gym.codebooks.schedule import fixed_actions
from ris_gym.core.errors import UnsupportedTask
from ris_gym.estimators import find_estimator
from ris_gym.inference.point import Estimator
from ris_gym.search import Optimiser


class Scheduled(Agent):
    """Plays the fixed schedule, and leaves the rest to an estimator.

    The solver environment has played that schedule already, so there the estimator, which must be
    an optimiser, proposes the positions.
    """

    adaptive = False

    def __init__(self, estimator: str | Estimator) -> None:
        self._given = estimator

    def setup(self, problem: Problem) -> None:
        self._solver: SearchAgent | None = None
        self.problem, self.estimator = problem, None
        if problem.evaluations is None:
            self.estimator = self._given
        elif isinstance(optimiser := find_estimator(self._given), Optimiser):
            self._solver = SearchAgent(optimiser)
            self._solver.setup(problem)
        else:
            raise UnsupportedTask("This estimator needs the pilots, and the solver gives costs.")

    def act(self, step: Step) -> np.ndarray:
        if self._solver is not None:
            return self._solver.act(step)
        return np.tile(fixed_actions(self.problem.action_space, step.t), (len(step.observation), 1))
