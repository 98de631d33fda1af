"""What the agents of the solver environment share."""

from abc import abstractmethod

import numpy as np

from ris_gym.agent import Agent, Problem, Step
from ris_gym.core.errors import UnsupportedTask
from ris_gym.envs.solver_core import to_action


class SolverAgent(Agent):
    """An agent that proposes positions in metres. Subclass it and write `propose`."""

    def setup(self, problem: Problem) -> None:
        if problem.evaluations is None:
            raise UnsupportedTask(f"{type(self).__name__} plays only the task 'solver'.")
        self.problem, self.evaluations = problem, problem.evaluations
        self.candidates: int = problem.action_space.shape[0] // problem.scenario.area.dimensions
        self.steps = self.evaluations // self.candidates

    def act(self, step: Step) -> np.ndarray:
        return to_action(self.problem.scenario.area, self.propose(step))

    @abstractmethod
    def propose(self, step: Step) -> np.ndarray:
        """The positions to try next, (batch, candidates, D). `step.costs` answers the last ones."""
