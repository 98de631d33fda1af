"""Outside baselines for the solver environment."""

from collections.abc import Callable

import numpy as np

from ris_agents.solvers.base import SolverAgent
from ris_agents.solvers.callback import CallbackAgent
from ris_gym.agent import Step


class RandomSearch(SolverAgent):
    """Tries uniform positions, and learns nothing from their costs."""

    def propose(self, step: Step) -> np.ndarray:
        area = self.problem.scenario.area
        return area.at(step.rng.random(self.candidates, area.dimensions))


class DifferentialEvolution(CallbackAgent):
    """SciPy's, with its default strategy, a generation a step and no polishing."""

    def minimise(self, cost: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        from scipy.optimize import differential_evolution

        area = self.problem.scenario.area
        differential_evolution(
            lambda points: cost(points.T),
            list(zip(area.low, area.high, strict=True)),
            popsize=max(1, self.candidates // area.dimensions),  # for each dimension
            maxiter=self.steps,
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=rng,
        )
