from .planners.bayes import Bayes as Bayes
from .planners.bcrlb import BCRLB as BCRLB
from .planners.bcrlb import QuantisedBCRLB as QuantisedBCRLB
from .registry import AGENTS as AGENTS
from .registry import AgentLike as AgentLike
from .registry import load_agent as load_agent
from .sb3.agent import SB3Agent as SB3Agent
from .sb3.vec_env import make_sb3_env as make_sb3_env
