"""The data beam: the rate that it earns, and the genie's beam that it is measured against.

With z_i the noiseless pilot on tone i under the beam, the *rate* is the mean over the tones of
log2(1 + |z_i|²), in bit/s/Hz, and the *gain* is the mean of |z_i|².
"""

import math
from typing import Any, NamedTuple

from array_api_compat import array_namespace

from ris_gym.core.arrays import Array
from ris_gym.physics.channel import ChannelModel


class Link(NamedTuple):
    """What a data beam earns in each episode."""

    rate: Array
    gain: Array


def link_of(model: ChannelModel, channel: Any, ris: Array, bs: Array | None) -> Link:
    """On NumPy or torch. `ris` (..., K·N) and `bs` are as `ChannelModel.measure` takes them."""
    power = model.data_power(channel, ris, bs)
    nats = array_namespace(power).log1p(power)
    if model.scenario.pilot_shape:
        nats, power = nats.mean(-1), power.mean(-1)
    return Link(nats / math.log(2), power)


def genie_link(model: ChannelModel, channel: Any) -> Link:
    """What the genie's beam earns. It knows the channel, so no agent may call this."""
    return link_of(model, channel, *model.best_beam(channel))


def rate_share(rate: Array, genie_rate: Array) -> Array:
    """The reward: the rate over the genie's, and 0 where no beam gets anything through."""
    return rate / (genie_rate + 1e-30)
