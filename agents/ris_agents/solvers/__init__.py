"""Agents for the solver environment."""

from ris_agents.solvers.base import SolverAgent
from ris_agents.solvers.callback import CallbackAgent

__all__ = ["CallbackAgent", "SolverAgent"]
