"""An agent in a package of its own. After `pip install .` here: ris-gym evaluate diagonal-sweep"""

import numpy as np

import ris_gym


class DiagonalSweep(ris_gym.Agent):
    """Steps evenly through the task's codebook, which for aimed beams crosses the area."""

    def act(self, step: ris_gym.Step) -> np.ndarray:
        share = (step.t + 0.5) / self.problem.scenario.pilots
        action = (share * self.problem.action_space.nvec).astype(int)
        return np.tile(action, (len(step.observation), 1))
