"""Taking a pilot through a drawn channel, on NumPy or, with gradients, on torch."""

from typing import NamedTuple

from ris_gym.core.arrays import Array, matvec
from ris_gym.physics.hardware import with_amplitude
from ris_gym.physics.scenario import Scenario


class Channel(NamedTuple):
    """All that is drawn for an episode besides the position, in units of σ.

    `...` is one batch axis, or none.
    """

    direct: Array
    """h_d, (..., M)."""
    cascade: Array
    """G_k diag(h_k) for all the surfaces side by side, (..., M, K·N)."""
    noise: Array
    """(..., T)."""


def measure(scenario: Scenario, channel: Channel, t: int, ris: Array, bs: Array | None) -> Array:
    """Pilot t over σ: y = wᵀ (h_d + Σ_k G_k diag(h_k) θ_k) + n, or |y|² if only power is measured.

    `ris` is (..., K·N), as `round_phases` leaves it. `bs` is (..., M), or None with one antenna.
    """
    heard = matvec(channel.cascade, with_amplitude(scenario, ris)) + channel.direct
    if bs is not None:
        heard = matvec(heard[..., None, :], bs)
    pilot = heard.T[0] + channel.noise.T[t]  # scalars for a lone episode, which is faster
    if scenario.measurement == "power":
        return pilot.real * pilot.real + pilot.imag * pilot.imag
    return pilot
