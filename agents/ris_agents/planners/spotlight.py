"""The `spotlight` agent."""

import numpy as np

from ris_agents.planners.base import BeliefAgent, focusing
from ris_gym.agent import Step
from ris_gym.core.arrays import chunks, phasor


class Spotlight(BeliefAgent):
    """Lights the belief with a beam that is partly random, so that no two pilots repeat.

    The rows of H are an array's responses towards samples of the belief. From random phases θ, it
    plays the phases of Hᴴ H θ. One such round is best: more would narrow the beam, and lose users.
    """

    continuous = True

    def __init__(self, samples: int = 128) -> None:
        super().__init__(samples)

    def act(self, step: Step) -> np.ndarray:
        return self.phases(step, self.draw(step)) / np.pi

    def phases(self, step: Step, positions: np.ndarray) -> np.ndarray:
        """The probes (batch, action size), in radians, for the samples (batch, S, D)."""
        sizes = self.scenario.probe_layout.sizes
        phases = (2 * np.pi * step.rng.random(sum(sizes))).astype(np.float32)
        for rows in chunks(len(positions), self._samples * sum(sizes), 2**16):
            slots = np.split(phases[rows], np.cumsum(sizes)[:-1], axis=1)
            for own, focus in zip(slots, focusing(self, positions[rows]), strict=True):
                lit = np.matvec(focus, phasor(-own))  # the conjugate of H θ
                own[:] = np.angle((lit.conj()[:, None] @ focus)[:, 0])
        return phases
