"""The built-in agents, their training, and their shipped checkpoints."""

from typing import TYPE_CHECKING, Any

from ris_agents.registry import AGENTS, AgentLike, load_agent
from ris_gym.extras import require
from ris_gym.lazy import lazy_names

if TYPE_CHECKING:
    from ris_agents.planners.bayes import Bayes
    from ris_agents.planners.bcrlb import BCRLB, QuantisedBCRLB
    from ris_agents.sb3.agent import SB3Agent
    from ris_agents.sb3.vec_env import make_sb3_env

__all__ = [
    "AGENTS",
    "BCRLB",
    "AgentLike",
    "Bayes",
    "QuantisedBCRLB",
    "SB3Agent",
    "load_agent",
    "make_sb3_env",
]

_find, __dir__ = lazy_names(
    __name__,
    {
        "planners.bayes": ("Bayes",),
        "planners.bcrlb": ("BCRLB", "QuantisedBCRLB"),
        "sb3.agent": ("SB3Agent",),
        "sb3.vec_env": ("make_sb3_env",),
    },
)


def __getattr__(name: str) -> Any:
    if name in ("SB3Agent", "make_sb3_env"):
        require("sb3", name)
    return _find(name)
