"""What a channel model of your own is made from. `docs/own-model.md` shows how."""

from ris_gym.families.own.scenario import OwnScenario
from ris_gym.inference.belief import Belief, belief_of
from ris_gym.physics.channel import (
    Channel,
    ChannelModel,
    Episodes,
    FadingModel,
    RicianModel,
    focused,
)
from ris_gym.physics.draws import EpisodeDraws
from ris_gym.physics.family import Family, channel_model, pilot_law, register_family
from ris_gym.physics.gaussian_law import GaussianLaw, coefficients
from ris_gym.physics.law import PilotLaw
from ris_gym.physics.stream import EpisodeStream

__all__ = [
    "Belief",
    "Channel",
    "ChannelModel",
    "EpisodeDraws",
    "EpisodeStream",
    "Episodes",
    "FadingModel",
    "Family",
    "GaussianLaw",
    "OwnScenario",
    "PilotLaw",
    "RicianModel",
    "belief_of",
    "channel_model",
    "coefficients",
    "focused",
    "pilot_law",
    "register_family",
]
