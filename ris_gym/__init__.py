"""Gymnasium environments for locating a user with reconfigurable intelligent surfaces.

Importing this package registers the environments. Everything else loads on first use.
"""

from typing import TYPE_CHECKING

import gymnasium

from ris_gym.errors import InputError, UnsupportedTask
from ris_gym.lazy import lazy_names

if TYPE_CHECKING:
    from ris_gym.agent import Agent, Problem, Step
    from ris_gym.codebooks import Codebook, load_codebook
    from ris_gym.estimators import estimate
    from ris_gym.estimators.bound import position_error_bound
    from ris_gym.estimators.posterior import Posterior, posterior
    from ris_gym.measurements import Measurements
    from ris_gym.randomness import EpisodeRandom
    from ris_gym.scenarios import Scenario, load_scenario

__all__ = [
    "Agent",
    "Codebook",
    "EpisodeRandom",
    "InputError",
    "Measurements",
    "Posterior",
    "Problem",
    "Scenario",
    "Step",
    "UnsupportedTask",
    "estimate",
    "load_codebook",
    "load_scenario",
    "position_error_bound",
    "posterior",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "agent": ("Agent", "Problem", "Step"),
        "codebooks": ("Codebook", "load_codebook"),
        "estimators": ("estimate",),
        "estimators.bound": ("position_error_bound",),
        "estimators.posterior": ("Posterior", "posterior"),
        "measurements": ("Measurements",),
        "randomness": ("EpisodeRandom",),
        "scenarios": ("Scenario", "load_scenario"),
    },
)

for _name, _module in (
    ("ActiveSensing", "active_sensing"),
    ("ActiveSensingContinuous", "active_sensing"),
    ("NLoSSolver", "solver"),
):
    gymnasium.register(
        f"ris_gym/{_name}-v0",
        entry_point=f"ris_gym.envs.{_module}:{_name}Env",
        vector_entry_point=f"ris_gym.envs.{_module}:{_name}VectorEnv",
    )
