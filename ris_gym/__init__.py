"""Gymnasium environments for locating a user with reconfigurable intelligent surfaces.

Importing this package registers the environments. The public names, which `__init__.pyi` lists,
load on first use.
"""

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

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
