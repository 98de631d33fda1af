"""The `spotlight` agent."""

import numpy as np

from ris_agents.planners.base import BeliefAgent, focusing
from ris_gym.agent import Problem, Step
from ris_gym.core.arrays import chunks, phasor
from ris_gym.core.threads import in_threads


class Spotlight(BeliefAgent):
    """Lights the belief with a beam that is partly random, so that no two pilots repeat.

    The rows of H are an array's responses towards samples of the belief. From random phases θ, it
    plays the phases of Hᴴ H θ. One such round is best: more would narrow the beam, and lose users.

    Such a beam is slow to rule a rival peak out, so where those abound it answers with the
    belief's heaviest peak, in place of its mean.
    """

    continuous = True

    def __init__(self, samples: int = 128) -> None:
        super().__init__(samples)

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        is_one_fix = problem.scenario.frames == 1 and not problem.scenario.has_data_step
        if type(self).estimator is None and self.law.has_many_peaks and is_one_fix:
            self.estimator = "posterior-peak"

    def act(self, step: Step) -> np.ndarray:
        return spotlight_phases(self, step, self.draw(step)) / np.pi


def spotlight_phases(agent: BeliefAgent, step: Step, positions: np.ndarray) -> np.ndarray:
    """The probes (batch, action size), in radians, that light `positions` (batch, S, D)."""
    sizes = agent.scenario.probe_layout.sizes
    phases = (2 * np.pi * step.rng.random(sum(sizes))).astype(np.float32)
    each = positions.shape[1] * sum(sizes)

    def light(rows: slice) -> np.ndarray:
        slots = np.split(phases[rows], np.cumsum(sizes)[:-1], axis=1)
        for own, focus in zip(slots, focusing(agent, positions[rows], sized=True), strict=True):
            lit = (focus @ phasor(-own)[..., None]).conj()  # H θ: `focus` is the conjugate of H
            own[:] = np.angle((lit.mT @ focus)[:, 0])
        return phases[rows]

    return np.concatenate(list(in_threads(light, chunks(len(positions), each))))
