"""The physics: drawing a channel, and taking a pilot through it."""

from ris_gym.channels.measurement import Channel, measure, round_phases
from ris_gym.channels.model import ChannelModel
from ris_gym.channels.registry import channel_model
from ris_gym.channels.stream import SPLITS, Episodes, EpisodeStream

__all__ = [
    "SPLITS",
    "Channel",
    "ChannelModel",
    "EpisodeStream",
    "Episodes",
    "channel_model",
    "measure",
    "round_phases",
]
