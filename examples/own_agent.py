"""An adaptive agent: `ris-gym evaluate examples/own_agent.py:AimAtBelief --task siso`."""

import numpy as np

import ris_gym


class AimAtBelief(ris_gym.Agent):
    """Draws a position near the posterior mean, and plays the beam that is aimed closest to it."""

    def setup(self, problem):
        if problem.scenario.surface_count > 1 or problem.scenario.antennas > 1:
            raise ris_gym.UnsupportedTask("AimAtBelief handles one antenna and one surface.")
        self.targets = problem.scenario.area.lattice(8, 8)  # where the default beams point

    def act(self, step):
        belief = ris_gym.posterior(step.measurements)
        spread = np.sqrt(np.diagonal(belief.covariance, axis1=1, axis2=2)) + 8
        guesses = belief.mean + spread * step.rng.normal(2)
        distances = np.linalg.norm(guesses[:, None] - self.targets, axis=-1)
        return distances.argmin(axis=1, keepdims=True)
