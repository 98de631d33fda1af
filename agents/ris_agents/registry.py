"""Agents by name, by import path, by file and by plug-in."""

import importlib.util
import os
import sys
import weakref
from collections.abc import Collection
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

from ris_agents.user_code import UserCode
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
    "spotlight": Entry(
        "ris_agents.planners.spotlight:Spotlight", "a partly random beam that lights the belief"
    ),
    "frames-alone": Entry(
        "ris_agents.planners.baselines:FramesAlone",
        "moving users only: spotlight, starting anew in every frame",
    ),
    "ekf": Entry(
        "ris_agents.planners.baselines:Kalman",
        "moving users only: spotlight, with an extended Kalman filter",
    ),
    "contrast": Entry(
        "ris_agents.planners.contrast:Contrast", "spotlight's beam, refined to tell places apart"
    ),
    "bcrlb-gd": Entry(
        "ris_agents.planners.bcrlb:QuantisedBCRLB",
        "descent on the Bayesian Cramér–Rao bound, quantised to its own codebook",
    ),
    "bcrlb-free": Entry(
        "ris_agents.planners.bcrlb:BCRLB",
        "the same descent, with no codebook",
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
    "knn": Entry(_SCHEDULED, "the fixed schedule, then the estimator knn", ("knn",)),
    **{
        name: Entry(
            _SCHEDULED,
            f"the fixed schedule, then the estimator {name}; it also plays the solver",
            (name,),
            solves=True,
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

_CODES: dict[int, UserCode] = {}
"""By the `id` of each agent that was loaded from a user's file or package, while it lives."""


def plugin_names() -> list[str]:
    """The agents that other installed packages provide."""
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names - AGENTS.keys())


def load_agent(agent: AgentLike, also_known: Collection[str] = ()) -> Agent:
    """An agent from a name, `package.module:Class`, `file.py:Class`, a checkpoint or a class.

    A Stable-Baselines3 model is wrapped in `SB3Agent`.

    `also_known` adds names to the message for an unknown one.
    """
    if not isinstance(agent, str | os.PathLike):
        wrap = resolve_name("ris_agents.sb3.agent:SB3Agent") if _is_sb3_model(agent) else None
        return _instance(wrap(agent) if wrap else agent, agent)
    name = os.fspath(agent)
    if name in AGENTS:
        return _instance(_built_in(name), name)
    source = split_name(name)[0]
    is_file = source.endswith(".py") and os.path.isfile(source)
    code = UserCode(home_of(name)) if is_file else UserCode(package=_package_of(name))
    with code.running():
        actor = _instance(_find(name, code, also_known), name)
    _CODES[id(actor)] = code
    weakref.finalize(actor, _CODES.pop, id(actor), None)
    return actor


def code_of(agent: Agent) -> UserCode:
    """The user's own modules and files behind a loaded agent. A built-in agent has none."""
    code = _CODES.get(id(agent)) or UserCode()
    code.note_modules(each.__module__ for each in type(agent).__mro__)
    return code


def home_of(name: str) -> Path | None:
    """The folder that holds a named agent's file, checkpoint or package. No code is run."""
    if name in AGENTS:
        return None
    if os.path.isfile(source := split_name(name)[0]) and _package_of(name) is None:
        return Path(source).resolve().parent
    package = _package_of(name)
    spec = importlib.util.find_spec(package) if package and package != "__main__" else None
    places = list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []
    return Path(places[0]).resolve().parent if places else None


def _package_of(name: str) -> str | None:
    """The top-level package of `module:Class`, or of a plug-in."""
    source, attribute = split_name(name)
    if not attribute:
        plugins = entry_points(group=ENTRY_POINT_GROUP, name=name)
        return next((plugin.module.partition(".")[0] for plugin in plugins), None)
    return None if source.endswith(".py") else source.partition(".")[0] or None


def _instance(found: Any, agent: AgentLike) -> Agent:
    if isinstance(found, type) and issubclass(found, Agent):
        try:
            found = found()
        except TypeError as error:
            raise InputError(f"Cannot make {agent} with no arguments: {error}.") from error
    if not isinstance(found, Agent):
        raise InputError(f"Expected {agent!r} to be a subclass of ris_gym.Agent, or one of those.")
    return found


def _built_in(name: str) -> Any:
    if name in SB3_AGENTS:
        require("sb3", name)
    return resolve_name(AGENTS[name].factory)(*AGENTS[name].arguments)


def _find(name: str, code: UserCode, also_known: Collection[str]) -> Any:
    if name.endswith(".py"):
        raise InputError(f"Expected the class after the file's name, as in {name}:MyAgent.")
    if name.endswith(".zip"):
        raise InputError(
            f"{name} would be unpickled. If you trust it, load it in Python and state how it was "
            f"trained: evaluate(ris_agents.SB3Agent(PPO.load({name!r}), normaliser=…, scenario=…, "
            "codebook=…)). None stands for no VecNormalize, and for the scenario's default "
            "codebook."
        )
    if name.endswith(".safetensors") or os.path.isfile(name):
        code.note_file(name)
        return _open_checkpoint(name)
    source, attribute = split_name(name)
    if attribute:
        module = _run_file(Path(source), code) if source.endswith(".py") else _import(source)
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


def _run_file(path: Path, code: UserCode) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    code.note_file(path)  # It may be a link, which can be pointed elsewhere.
    return code.run_file(f"ris_gym_user_agent_{derive_key(path.resolve()):x}", path)
