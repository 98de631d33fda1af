"""Tasks, evaluation, the leaderboard and the `ris-gym` command. See `__init__.pyi` for names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
