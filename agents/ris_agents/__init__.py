"""The built-in agents, their training, and their shipped checkpoints."""

from ris_agents.registry import AGENTS, AgentLike, load_agent

__all__ = ["AGENTS", "AgentLike", "load_agent"]
