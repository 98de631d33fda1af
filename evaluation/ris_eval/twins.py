"""Twins of a built-in agent, so that several batches can be played side by side.

An agent remembers the batch that it is playing, so each thread needs one of its own. A user's agent
may also remember earlier batches, or change things that a twin would share. So it gets no twin, and
plays one batch after the other in the thread that called `evaluate`. So does any agent that is
given a user's estimator or channel model.
"""

import copy
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from types import MethodType
from typing import Any

from ris_agents import AGENTS, AgentLike
from ris_gym.agent import Agent
from ris_gym.core.threads import Value, in_threads, one_blas_thread
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

BATCHES_AT_ONCE = 4
"""This bounds the memory. Any further cores take the pieces that each batch is cut into."""


def has_twins(agent: AgentLike, estimator: object, scenario: Scenario) -> bool:
    """Whether the agent, the estimator and the channel model all run only this package's code."""
    name = os.fspath(agent) if isinstance(agent, str | os.PathLike) else ""
    is_ours = name in (*AGENTS, "genie") or name.endswith(".safetensors")
    return is_ours and isinstance(estimator, str | None) and channel_model(scenario).is_built_in


def twin_of(agent: Agent) -> Agent:
    """A copy that shares the tables and networks, and has twins of the agents that it holds."""
    twin = copy.copy(agent)
    for name, value in vars(agent).items():
        if isinstance(value, Agent):
            setattr(twin, name, twin_of(value))
    return twin


def rebound(estimator: Any, agent: Agent, twin: Agent) -> Any:
    """The estimator for `twin`: the same one, unless it is a method of `agent`."""
    is_method = isinstance(estimator, MethodType) and estimator.__self__ is agent
    return MethodType(estimator.__func__, twin) if is_method else estimator


@contextmanager
def side_by_side(
    play: Callable[[slice], Value], batches: Sequence[slice]
) -> Iterator[Iterator[Value]]:
    """`map(play, batches)` on threads, which end with the block."""
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        if "torch" in sys.modules:
            from ris_agents.training.hardware import one_thread
            from ris_agents.training.precision import single_precision

            # Agents set these around each step. Twins would restore them out of turn.
            stack.enter_context(one_thread())
            stack.enter_context(single_precision())
        yield stack.enter_context(closing(in_threads(play, batches, BATCHES_AT_ONCE)))
