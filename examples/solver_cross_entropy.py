"""Rank any optimiser on the solver task: here, a cross-entropy search in a dozen lines.

    ris-gym evaluate examples/solver_cross_entropy.py:CrossEntropy --task solver

To use a library's optimiser, hand `cost` to it in `minimise`.
"""

import numpy as np

import ris_eval
from ris_agents.solvers import CallbackAgent


class CrossEntropy(CallbackAgent):
    def minimise(self, cost, rng):
        area = self.problem.scenario.area
        points = area.at(rng.random((40 * self.candidates, 2)))  # a wide look first
        mean, spread_m = points[cost(points).argmin()], 0.05
        while True:  # the search is ended when the budget is spent
            points = rng.normal(mean, spread_m, (self.candidates, 2))
            elite = points[np.argsort(cost(points))[:10]]
            mean, spread_m = elite.mean(axis=0), elite.std(axis=0)


if __name__ == "__main__":
    print(ris_eval.evaluate(CrossEntropy, task="solver", episodes=20))
