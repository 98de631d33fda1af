"""Agents by name, by import path, by file and by plug-in."""

import importlib.util
import os
import sys
from collections.abc import Collection, Mapping
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType, ModuleType
from typing import Any, NamedTuple

from ris_gym.agent import Agent
from ris_gym.core.errors import InputError, one_of, unknown_name
from ris_gym.core.extras import require
from ris_gym.core.randomness import derive_key

AgentLike = str | os.PathLike[str] | Agent | type[Agent]
ENTRY_POINT_GROUP = "ris_gym.agents"
_SCHEDULED = "ris_agents.scheduled:Scheduled"
_LEARNED = "ris_agents.learned.agent:LearnedAgent"
_SB3 = "ris_agents.sb3.checkpoint:SB3Checkpoint"

LEARNED_AGENTS = {
    "vqc": "VQ-C: a recurrent policy with its own learned codebook",
    "lstm": "VQ-C's codebook-free counterpart",
    "dnn-random": "fixed random probes, and a network that reads the position",
    "dnn-learned": "fixed learned probes, and a network that reads the position",
}
SB3_AGENTS = {
    "ppo": "Stable-Baselines3's PPO, on the task's codebook; it also plays the solver",
    "a2c": "Stable-Baselines3's A2C, on the task's codebook",
    "recurrent-ppo": "sb3-contrib's PPO with an LSTM, on the task's codebook",
    "sac": "Stable-Baselines3's SAC, which aims beams with no codebook",
}
TRAINABLE_AGENTS = (*LEARNED_AGENTS, *SB3_AGENTS)


class Entry(NamedTuple):
    """A built-in agent, imported when it is first asked for."""

    factory: str
    """`module:callable`, which is called with `arguments`."""
    summary: str
    arguments: tuple[str, ...] = ()
    solves: bool = False
    """Whether it can play the solver environment."""
    slow_in: tuple[str, ...] = ()
    """The families of scenarios in which a leaderboard runs it only if it is named."""
    most_episodes: Mapping[str, int] = MappingProxyType({})
    """By family: a leaderboard stops it after this many, unless it is told a number."""


AGENTS = {
    "random": Entry(
        "ris_agents.random_choice:RandomChoice", "uniform choice from the task's codebook"
    ),
    "best-fixed": Entry(
        "ris_agents.best_fixed:BestFixed",
        "the best non-adaptive schedule found in the task's codebook",
    ),
    "hierarchical": Entry(
        "ris_agents.planners.hierarchical:Hierarchical", "coarse-to-fine beam training"
    ),
    "bayes": Entry(
        "ris_agents.planners.bayes:Bayes", "the most informative codeword of the task's codebook"
    ),
    "bcrlb-gd": Entry(
        "ris_agents.planners.bcrlb:QuantisedBCRLB",
        "descent on the Bayesian Cramér–Rao bound, quantised to its own codebook",
        most_episodes={"far-field": 2000},
    ),
    "bcrlb-free": Entry(
        "ris_agents.planners.bcrlb:BCRLB",
        "the same descent, with no codebook",
        most_episodes={"far-field": 2000},
    ),
    **{
        name: Entry(f"{_LEARNED}.shipped", summary, (name,))
        for name, summary in LEARNED_AGENTS.items()
    },
    **{
        name: Entry(f"{_SB3}.shipped", summary, (name,), solves=name == "ppo")
        for name, summary in SB3_AGENTS.items()
    },
    "ml": Entry(_SCHEDULED, "the fixed schedule, then the estimator ml", ("ml",)),
    "knn": Entry(
        _SCHEDULED, "the fixed schedule, then the estimator knn", ("knn",), slow_in=("room",)
    ),
    **{
        name: Entry(
            _SCHEDULED,
            f"the fixed schedule, then the estimator {name}; it also plays the solver",
            (name,),
            solves=True,
            slow_in=("far-field",),
            most_episodes={"far-field": 100, "room": 400},
        )
        for name in ("pso", "ga", "guided-pso", "ga-pso", "gradient")
    },
    "random-search": Entry(
        "ris_agents.solvers.baselines:RandomSearch", "solver only: uniform positions", solves=True
    ),
    "differential-evolution": Entry(
        "ris_agents.solvers.baselines:DifferentialEvolution", "solver only: SciPy's", solves=True
    ),
}


def plugin_names() -> list[str]:
    """The agents that other installed packages provide."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names - AGENTS.keys())


def load_agent(agent: AgentLike, also_known: Collection[str] = ()) -> Agent:
    """An agent from a name, `package.module:Class`, `file.py:Class`, a checkpoint or a class.

    A Stable-Baselines3 model is wrapped in `SB3Agent`.

    `also_known` adds names to the message for an unknown one.
    """
    found: Any = agent
    if isinstance(agent, str | os.PathLike):
        found = _find(os.fspath(agent), also_known)
    elif _is_sb3_model(agent):
        found = resolve_name("ris_agents.sb3.agent:SB3Agent")(agent)
    if isinstance(found, type) and issubclass(found, Agent):
        try:
            found = found()
        except TypeError as error:
            raise InputError(f"Cannot make {agent} with no arguments: {error}.") from error
    if not isinstance(found, Agent):
        raise InputError(f"Expected {agent!r} to be a subclass of ris_gym.Agent, or one of those.")
    return found


def _find(name: str, also_known: Collection[str]) -> Any:
    if name in AGENTS:
        if name in SB3_AGENTS:
            require("sb3", name)
        return resolve_name(AGENTS[name].factory)(*AGENTS[name].arguments)
    if name.endswith(".py"):
        raise InputError(f"Expected the class after the file's name, as in {name}:MyAgent.")
    if name.endswith(".zip"):
        raise InputError(
            f"{name} would be unpickled. If you trust it, in Python: evaluate(PPO.load({name!r}))"
        )
    if name.endswith(".safetensors") or os.path.isfile(name):
        return _open_checkpoint(name)
    source, attribute = split_name(name)
    if attribute:
        module = _run_file(Path(source)) if source.endswith(".py") else _import(source)
        try:
            return reduce(getattr, attribute.split("."), module)
        except AttributeError:
            classes = [key for key, value in vars(module).items() if isinstance(value, type)]
            raise unknown_name(f"class in {source},", attribute, classes) from None
    check_name(name, also_known)
    for plugin in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return plugin.load()
    return None


def check_name(name: str, also_known: Collection[str] = ()) -> None:
    """Refuse a plain name that no built-in agent or plug-in has."""
    if name not in AGENTS and not split_name(name)[1]:
        one_of("agent", name, [*AGENTS, *also_known, *plugin_names()])


def split_name(name: str) -> tuple[str, str]:
    """The file or module and the class that `name` would run, or else `name` and nothing."""
    source, _, attribute = name.rpartition(":")
    is_code = source and attribute.replace(".", "").isidentifier()
    return (source, attribute) if is_code and not name.endswith(".safetensors") else (name, "")


def _is_sb3_model(agent: object) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(agent, base.BaseAlgorithm)


def _open_checkpoint(path: str) -> Agent:
    from ris_agents.training.header import describe_checkpoint

    if describe_checkpoint(path)[1].agent not in SB3_AGENTS:
        return resolve_name(_LEARNED)(path)
    require("sb3", path)
    return resolve_name(_SB3)(path)


def _import(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except (ImportError, TypeError) as error:
        raise InputError(f"Cannot import {module}: {error}.") from error


def _run_file(path: Path) -> ModuleType:
    """Import a file under a name of its own, with its neighbours importable as a script's are."""
    name = f"ris_gym_user_agent_{derive_key(path.resolve()):x}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: no such file.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
