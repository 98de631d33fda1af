"""The conditions that a Stable-Baselines3 model was trained under, read from its environment."""

from typing import Any, NamedTuple

import gymnasium
from gymnasium import wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from ris_agents.sb3.aiming import Aiming
from ris_agents.training.agent import codebook_digest
from ris_gym.codebooks.codebook import Codebook
from ris_gym.core.errors import UnsupportedTask
from ris_gym.envs.shells import SingleEnv
from ris_gym.physics.scenario import Scenario

_HARMLESS = (
    SingleEnv,
    Monitor,
    gymnasium.Wrapper,
    gymnasium.RewardWrapper,
    wrappers.HumanRendering,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
"""The classes whose `reset` and `step` are known to pass observations and actions on unchanged."""
_REPEATABLE = (VecNormalize, Aiming, VecMonitor, VecCheckNan, VecVideoRecorder)
"""The vector wrappers that change nothing, or whose change `SB3Agent` makes too."""


class Conditions(NamedTuple):
    """What gave a model's observations and actions their meaning in training."""

    scenarios: list[Scenario]
    """Every scenario that made pilots or was assumed. Usually there is one."""
    codebook: Codebook | None
    episode_steps: int | None


def read_conditions(env: VecEnv) -> Conditions:
    """The conditions in `env`, which is refused if an evaluation could not repeat them."""
    if not env.has_attr("assumed_scenario"):
        raise UnsupportedTask("The model's environment is not one of ris-gym's.")
    _check_wrappers(env)
    scenarios = dict.fromkeys(env.get_attr("scenario") + env.get_attr("assumed_scenario"))
    codebooks = list({id(each): each for each in env.get_attr("codebook")}.values())
    if len({each and codebook_digest(each) for each in codebooks}) > 1:
        raise UnsupportedTask("The slots of the model's environment have different codebooks.")
    return Conditions(list(scenarios), codebooks[0], env.get_attr("episode_steps", 0)[0])


class _MayAlter(type):
    def __instancecheck__(cls, wrapper: Any) -> bool:
        return any(
            getattr(type(layer), method) not in [getattr(known, method) for known in _HARMLESS]
            for layer in (wrapper, wrapper.unwrapped)
            for method in ("reset", "step")
        )


class _AlteringWrapper(metaclass=_MayAlter):
    """Counts as the class of every wrapper whose `reset` or `step` is not known to be harmless.

    A `VecEnv` may keep its environments in other processes, and `env_is_wrapped`, which calls
    `isinstance` there, is its only way to ask about their wrappers.
    """


def _check_wrappers(env: VecEnv) -> None:
    """Refuse a wrapper that may change what the model sees or does: the evaluation has none."""
    kinds: dict[str, Any] = {
        "ObservationWrapper": gymnasium.ObservationWrapper,
        "ActionWrapper": gymnasium.ActionWrapper,
        "a Wrapper or subclass with its own step or reset": _AlteringWrapper,
    }
    found = [name for name, kind in kinds.items() if any(env.env_is_wrapped(kind))]
    normalised = False
    while isinstance(env, VecEnvWrapper):
        if type(env) not in _REPEATABLE:
            found.append(type(env).__name__)
        elif isinstance(env, VecNormalize):
            found += ["a second VecNormalize"] * normalised
            normalised = True
        env = env.venv
    if found:
        raise UnsupportedTask(
            f"The model's environment has a wrapper ({found[0]}) that evaluate cannot repeat. Use "
            "VecNormalize instead, or write an Agent that does the same before model.predict. If "
            "it changes neither observations nor actions, give model.set_env an environment "
            "without it."
        )
