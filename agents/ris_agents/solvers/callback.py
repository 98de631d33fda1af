"""Playing the solver environment with any optimiser that wants to call the cost itself."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np

from ris_agents.solvers.base import SolverAgent
from ris_gym.agent import Step
from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError


class CallbackAgent(SolverAgent):
    """Subclass it and write `minimise`, as if for one episode and with the cost in hand.

    Each episode's `minimise` waits in a thread while the environment steps. Only one of them runs
    at any time, so they need no locks, and results can be reproduced.
    """

    _runs: "tuple[_Run, ...]" = ()

    @abstractmethod
    def minimise(self, cost: Callable[[Any], Any], rng: np.random.Generator) -> object:
        """Search one episode. `cost` takes positions (..., D) in metres, and gives costs (...).

        A call spends a step for every `candidates` positions or part of that, so ask for whole
        populations. When the budget is spent, the search is ended for you. Its result is not used:
        the estimate is the best position that it tried.
        """

    def propose(self, step: Step) -> np.ndarray:
        if step.t == 0:
            self._stop()
            self._runs = tuple(_Run(self, rng) for rng in step.rng.generators())
        answers = [None] * len(self._runs) if step.costs is None else step.costs
        finished = True
        try:
            points = np.array(list(map(_Run.advance, self._runs, answers)))
            finished = step.t == self.steps - 1
        finally:
            if finished:
                self._stop()
        return points

    def _stop(self) -> None:
        for run in self._runs:
            run.stop()
        self._runs = ()


class _BudgetSpent(BaseException):
    """Unwinds `minimise`. It is no `Exception`, so that an optimiser does not swallow it."""


class _Run:
    """One episode's `minimise`, which goes on to its next question whenever it is answered."""

    def __init__(self, agent: CallbackAgent, rng: np.random.Generator) -> None:
        self._points = np.tile(agent.problem.scenario.area.centre, (agent.candidates, 1))
        self._questions: SimpleQueue[np.ndarray | BaseException | None] = SimpleQueue()
        self._answers: SimpleQueue[np.ndarray | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, args=(agent, rng), daemon=True)
        self._over = False

    def advance(self, costs: np.ndarray | None) -> np.ndarray:
        """The next candidates. Places that the optimiser leaves empty repeat earlier ones."""
        if self._over:
            return self._points
        if costs is None:
            self._thread.start()
        else:
            self._answers.put(costs)
        question = self._questions.get()
        if isinstance(question, BaseException):
            raise question
        if question is None:
            self._over = True
        else:
            self._points[: len(question)] = question
        return self._points

    def stop(self) -> None:
        self._over = True
        if self._thread.is_alive():
            self._answers.put(None)
            self._thread.join(timeout=5)

    def _work(self, agent: CallbackAgent, rng: np.random.Generator) -> None:
        try:
            agent.minimise(self._cost, rng)
            self._questions.put(None)
        except BaseException as error:
            self._questions.put(error)

    def _cost(self, positions: Any) -> Any:
        points = numeric("the positions", positions)
        size, width = self._points.shape
        if points.shape[-1:] != (width,) or points.dtype.kind == "c":
            expected = f"Expected real positions of shape (..., {width})"
            raise InputError(f"{expected}, got {points.shape}.")
        rows = points.reshape(-1, width)
        costs = np.empty(len(rows))
        for start in range(0, len(rows), size):
            self._questions.put(part := rows[start : start + size])
            if self._over or (answer := self._answers.get()) is None:
                raise _BudgetSpent
            costs[start : start + size] = answer[: len(part)]
        return costs.reshape(points.shape[:-1])[()]
