"""Playing the solver environment with one of `ris_gym.search`'s optimisers."""

from collections.abc import Generator
from contextlib import suppress

import numpy as np

from ris_agents.solvers.base import SolverAgent
from ris_gym.agent import Problem, Step
from ris_gym.search import Optimiser
from ris_gym.search.protocol import Draws


class SearchAgent(SolverAgent):
    """Runs an optimiser for as many iterations as the budget holds."""

    def __init__(self, optimiser: Optimiser) -> None:
        self._given = optimiser

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        self.optimiser = self._given.within(self.steps, self.candidates)
        self.optimiser.prepare(problem.scenario)

    def propose(self, step: Step) -> np.ndarray:
        if step.costs is None:
            self._player = self._play(Draws(step.rng.generators()))
            return next(self._player)
        return self._player.send(step.costs)

    def _play(self, draws: Draws) -> Generator[np.ndarray, np.ndarray, None]:
        """Cut the search's questions into steps. Places left empty repeat earlier candidates."""
        scenario, size = self.problem.scenario, self.candidates
        points = np.tile(scenario.area.centre, (len(draws.episodes), size, 1))
        search = self.optimiser.search(scenario, draws)
        with suppress(StopIteration):
            episodes, positions = next(search)
            while True:
                answers = []
                for start in range(0, positions.shape[1], size):
                    part = positions[:, start : start + size]
                    points[episodes, : part.shape[1]] = part
                    answers.append((yield points)[episodes, : part.shape[1]])
                episodes, positions = search.send(np.concatenate(answers, axis=1))
        while True:
            yield points
