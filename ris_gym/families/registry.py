"""Which channel model serves which family of scenarios."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from ris_gym.core.errors import UnsupportedTask
from ris_gym.families.far_field.channel import FarFieldModel
from ris_gym.families.recorded.channel import RecordedModel
from ris_gym.families.room.channel import RoomModel
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.scenario import Scenario

Model = TypeVar("Model", bound=ChannelModel)

_MODELS: dict[str, Callable[[Any], ChannelModel]] = {
    "far-field": FarFieldModel,
    "room": RoomModel,
    "recorded": RecordedModel,
}


@lru_cache(maxsize=8)
def channel_model(scenario: Scenario) -> ChannelModel:
    """The channel model of a scenario, built once."""
    return _MODELS[scenario.family](scenario)


def far_field_model(scenario: Scenario, needed_by: str) -> FarFieldModel:
    """The channel model, for a feature that exists in the far field only."""
    return _model_of_kind(scenario, FarFieldModel, f"{needed_by} needs a far-field scenario")


def room_model(scenario: Scenario, needed_by: str) -> RoomModel:
    """The channel model, for a feature that exists in rooms only."""
    return _model_of_kind(scenario, RoomModel, f"{needed_by} needs a room scenario")


def _model_of_kind(scenario: Scenario, kind: type[Model], need: str) -> Model:
    model = channel_model(scenario)
    if not isinstance(model, kind):
        raise UnsupportedTask(f"{need}, and {scenario.name!r} is not one.")
    return model
