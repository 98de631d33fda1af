"""The physics: drawing a channel, and taking a pilot through it."""

from ris_gym.channels.hardware import reflection, round_phases
from ris_gym.channels.measurement import Channel, measure
from ris_gym.channels.model import SPLITS, ChannelModel
from ris_gym.channels.registry import channel_model
from ris_gym.channels.stream import Episodes, EpisodeStream

__all__ = [
    "SPLITS",
    "Channel",
    "ChannelModel",
    "EpisodeStream",
    "Episodes",
    "channel_model",
    "measure",
    "reflection",
    "round_phases",
]
