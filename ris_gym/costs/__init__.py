"""Costs: how badly a position explains an episode's pilots."""

from ris_gym.costs.base import Cost
from ris_gym.costs.registry import cost_type

__all__ = ["Cost", "cost_type"]
