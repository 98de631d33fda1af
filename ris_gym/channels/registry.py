"""Which channel model serves which family of scenarios."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ris_gym.channels.far_field import FarFieldModel
from ris_gym.channels.model import ChannelModel
from ris_gym.errors import UnsupportedTask
from ris_gym.scenarios import Scenario

_MODELS: dict[str, Callable[[Any], ChannelModel]] = {"far-field": FarFieldModel}


@lru_cache(maxsize=32)
def channel_model(scenario: Scenario) -> ChannelModel:
    """The channel model of a scenario, built once."""
    return _MODELS[scenario.family](scenario)


def far_field_model(scenario: Scenario, needed_by: str) -> FarFieldModel:
    """The channel model, for a feature that exists in the far field only."""
    model = channel_model(scenario)
    if not isinstance(model, FarFieldModel):
        raise UnsupportedTask(
            f"{needed_by} needs a far-field scenario, and {scenario.name!r} is not one."
        )
    return model
