"""What a channel model of your own is made from. `docs/own-model.md` shows how."""

from ris_gym.inference.belief import Belief, belief_of
from ris_gym.physics.channel import ChannelModel, FadingModel, RicianModel
from ris_gym.physics.family import Family, register_family
from ris_gym.physics.law import GaussianLaw, PilotLaw
from ris_gym.physics.stream import EpisodeStream

__all__ = [
    "Belief",
    "ChannelModel",
    "EpisodeStream",
    "FadingModel",
    "Family",
    "GaussianLaw",
    "PilotLaw",
    "RicianModel",
    "belief_of",
    "register_family",
]
