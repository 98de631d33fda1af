"""The optional dependencies, and the message for a missing one."""

from importlib.util import find_spec

from ris_gym.core.errors import UnsupportedTask

EXTRAS = {
    "train": {"tensorboard": "tensorboard"},
    "sb3": {"stable_baselines3": "stable-baselines3", "sb3_contrib": "sb3-contrib"},
    "plots": {"matplotlib": "matplotlib"},
    "trace": {"sionna": "sionna-rt"},
    "cluster": {"distributed": "distributed"},
}
"""For each extra, the modules that it brings and the packages that they come in."""


class MissingExtra(UnsupportedTask):
    """An optional dependency is not installed."""


def require(extra: str, needed_by: str) -> None:
    """Raise `MissingExtra`, with the command that installs it, unless `extra` is installed."""
    if missing := [package for module, package in EXTRAS[extra].items() if not find_spec(module)]:
        raise MissingExtra(
            f'{needed_by} needs the extra "ris-gym[{extra}]". '
            f"Install it with: pip install {' '.join(missing)}"
        )
