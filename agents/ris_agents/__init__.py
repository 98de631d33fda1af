"""The built-in agents, their training, and their checkpoints. See `__init__.pyi` for names."""

from typing import Any

import lazy_loader

from ris_gym.core.extras import require

_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in ("SB3Agent", "make_sb3_env"):
        require("sb3", name)
    return _find(name)
