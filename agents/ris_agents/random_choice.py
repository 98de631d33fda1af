"""The `random` agent."""

import numpy as np

from ris_gym.agent import Agent, Step


class RandomChoice(Agent):
    """Picks every codeword uniformly and independently. An agent that has learned beats this."""

    def act(self, step: Step) -> np.ndarray:
        return step.rng.integers(self.problem.action_space.nvec)
