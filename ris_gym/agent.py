"""The agent protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Generic, TypeVar

import numpy as np

from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import CodebookLike
from ris_gym.core.randomness import EpisodeRandom
from ris_gym.inference.point import Estimator
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.scenario import Scenario

Value = TypeVar("Value")


class _OnDemand(Generic[Value]):
    """A field that may be given a function of the problem, to call when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, problem: "Problem", value: "Value | Callable[[Problem], Value]") -> None:
        vars(problem)[self._name] = value

    def __get__(self, problem: "Problem | None", owner: type) -> Value:
        if problem is None:
            raise AttributeError(self._name)  # which tells `dataclass` that there is no default
        if callable(value := vars(problem)[self._name]):
            value = vars(problem)[self._name] = value(problem)
        return value


@dataclass(frozen=True)
class Problem:
    """What an agent may know before the first episode."""

    scenario: Scenario
    codebook: _OnDemand[Codebook] = _OnDemand()
    """The task's shared `Codebook`. Shaping it can take seconds, so that waits until it is read."""
    action_space: _OnDemand[Any] = _OnDemand()
    """The space of one episode's action."""
    max_codewords: int | None = None
    """The most RIS codewords that an agent's own codebook may have; None for no limit."""
    max_bs_codewords: int | None = None
    transfer: bool = False
    """Whether the user allows an agent that was trained on another scenario."""
    evaluations: int | None = None
    """The budget of cost evaluations in the solver environment; None in the sensing ones."""
    options: str = ""
    """The command-line options that name this task, for messages that suggest a command."""

    def playing(self, codebook: Codebook | None, action_space: Any) -> "Problem":
        """This problem with other actions. An agent with no codebook still sees the shared one."""
        return replace(self, codebook=codebook or vars(self)["codebook"], action_space=action_space)


@dataclass(frozen=True)
class Step:
    """What an agent may know before it acts. The batch runs in lockstep."""

    t: int
    """The number of steps so far in this frame. In frame 0, step 0 starts new episodes.

    With the rate objective, step `scenario.pilots` asks for the data beam."""
    observation: np.ndarray
    """(batch, size), float32."""
    measurements: Measurements
    """This frame's probes and pilots so far. Agents in the solver environment get None."""
    rng: EpisodeRandom
    """The agent's own randomness. Using it keeps results independent of the batch size."""
    costs: np.ndarray | None = None
    """In the solver environment, from t = 1 on: the last candidates' costs, (batch, candidates)."""
    last_frame: Measurements | None = None
    """For a user who moves, from frame 1 on: all the probes and pilots of the frame before."""

    @property
    def frame(self) -> int:
        """How many frames have ended. It stays 0 unless the user moves."""
        return 0 if self.measurements is None else self.measurements.frame


class Agent(ABC):
    """Chooses the probes, or in the solver environment the positions.

    Subclass it and write `act`. The attributes below are read after `setup`, so either the class
    or `setup` may set them.
    """

    problem: Problem
    """Set before `setup` is called, and again after it, for the codebook and actions in force."""

    codebook: CodebookLike | None = None
    """The agent's own codebook, in place of the task's."""
    estimator: str | Estimator | None = None
    """The agent's own estimator, in place of the task's."""
    estimators: Mapping[str, Estimator] = MappingProxyType({})
    """Further estimators of its own, which the user may choose by name."""
    observation: str = "history"
    continuous: bool = False
    """Whether actions are phases over π rather than codeword indices."""
    adaptive: bool = True
    """False puts the agent on the fixed-schedule track: the same probes in every episode."""
    chooses_beam: bool = False
    """With the rate objective: whether `act` also gives the data beam. If not, the belief does."""
    transferred_from: str | None = None
    """The scenario that the agent was trained on, if it is not this one. Results show it."""
    flexible_network: bool = False
    """Whether it plays a network for a range of pilots and powers. Results show that too."""
    training_episodes: int | None = None
    """What it took to train the agent. Results show this too."""
    training_seconds: float | None = None
    """Processor time, summed over the cores."""

    def setup(self, problem: Problem) -> None:
        """One-off preparation. Raise `UnsupportedTask` if the agent cannot run on `problem`."""
        self.problem = problem

    @abstractmethod
    def act(self, step: Step) -> np.ndarray:
        """The actions, (batch, *action_space.shape)."""
