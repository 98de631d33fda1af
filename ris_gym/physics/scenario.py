"""What every scenario has, whichever channel model it uses."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    field_serializer,
    model_validator,
)

from ris_gym.core.errors import InputError
from ris_gym.core.records import Count, Frozen, Number, not_boolean
from ris_gym.physics.area import Area
from ris_gym.physics.probe import ProbeLayout
from ris_gym.physics.receiver import Receiver, receiver_for

MAX_PILOTS = 1024
MAX_FRAMES = 100_000
MAX_PHASE_BITS = 16
MAX_ELEMENTS = 16_384
MAX_COEFFICIENTS = 2**20
"""Antennas × surfaces × elements: the size of one episode's channel."""
NOWHERE = {"x": (0.0, 1e-9), "y": (0.0, 1e-9), "z": 0.0}
"""The area of a model that only draws channels, and whose users have no position."""


def _tabulated(value: Any) -> Any:
    """A function of the phase becomes a table, so that the scenario can be stored and compared."""
    if callable(value):
        return [float(value(phase)) for phase in np.arange(256) * (2 * math.pi / 256)]
    return value


Fraction = Annotated[Number, Field(ge=0, le=1)]
RicianFactor = Annotated[float, BeforeValidator(not_boolean), Field(ge=0)]
Curve = Annotated[tuple[Fraction, ...], Field(min_length=1, max_length=4096)]


class Scenario(Frozen):
    """A site, a radio and a number of pilots. `docs/model.md` describes each field."""

    default_codebook: ClassVar[str] = "beams"
    unphysical: ClassVar[str] = ""
    """Why this family must not be used on measured pilots or for hardware, if that is so."""
    labels: ClassVar[set[str]] = {"name", "error_scale_m", "default_estimator"}
    """The fields that change no pilot."""

    name: str = "custom"
    family: str
    area: Area
    """Users are uniform over this area."""
    pilots: Annotated[Count, Field(le=MAX_PILOTS)]
    """Pilots in an episode, or in each frame if there are several."""
    power_dbm: Annotated[Number, Field(ge=-200, le=250)]
    """Transmit power."""
    noise_dbm: Annotated[Number, Field(ge=-250, le=100)]
    """Noise power in a pilot's bandwidth."""
    rician_factor: RicianFactor
    """Line-of-sight power over scattered power, not in dB; inf for no fading."""
    direct_link: bool = True
    """false blocks the path between the BS and the user."""
    measurement: Literal["complex", "power"] = "complex"
    """`complex`, or `power` for the squared magnitude alone."""
    random_phase: bool = False
    """true turns all of an episode's pilots by one unknown phase."""
    phase_bits: Annotated[Count, Field(le=MAX_PHASE_BITS)] | None = None
    """The surfaces round each phase to this many bits; unset for continuous phases."""
    failed_fraction: Fraction = 0.0
    """The chance that an element reflects nothing, drawn anew each episode."""
    element_amplitude: Annotated[Curve | None, BeforeValidator(_tabulated)] = None
    """An element's amplitude at evenly spaced phases, from 0 up to 2π; unset for 1."""
    objective: Literal["position", "rate"] = "position"
    """`position`, or `rate` for one more step in each frame, which sets the beam for data."""
    frames: Annotated[Count, Field(le=MAX_FRAMES)] = 1
    """With more than one, the user walks between frames, and the channel is drawn anew."""
    frame_s: Annotated[Number, Field(gt=0, le=1e6)] = 0.2
    """The time from one frame to the next."""
    speed_mps: Annotated[Number, Field(ge=0, le=1e6)] = 1.4
    """The user's RMS speed."""
    turn_s: Annotated[Number, Field(gt=0)] = 4.0
    """The time over which the user keeps their velocity."""
    warm_up_frames: Annotated[int, BeforeValidator(not_boolean), Field(ge=0)] | None = None
    """How many frames results leave out at the start; unset for a quarter of them."""
    error_scale_m: Annotated[Number, Field(gt=0)] = 1.0
    """The error below which the reward flattens."""
    default_estimator: str = "posterior"
    """The estimator that is used unless another is asked for."""

    @property
    @abstractmethod
    def antennas(self) -> int:
        """M, the number of BS antennas."""

    @property
    @abstractmethod
    def surface_count(self) -> int:
        """K, the number of surfaces."""

    @property
    @abstractmethod
    def surface_shape(self) -> tuple[int, int]:
        """The rows and columns of a surface."""

    @property
    def surface_shapes(self) -> list[tuple[int, int]]:
        """The rows and columns of each surface."""
        return [self.surface_shape] * self.surface_count

    @property
    def tones(self) -> int:
        """F, how many samples one pilot has."""
        return 1

    @property
    def pilot_shape(self) -> tuple[int, ...]:
        """The shape of one pilot: (F,), or () with one tone."""
        return (self.tones,) if self.tones > 1 else ()

    @property
    def has_position(self) -> bool:
        """False for a model that only draws channels, for the rate."""
        return (self.area.x, self.area.y) != (NOWHERE["x"], NOWHERE["y"])

    @property
    def has_data_step(self) -> bool:
        """Whether each frame's pilots are followed by a beam for data."""
        return self.objective == "rate"

    @property
    def has_one_path(self) -> bool:
        """Whether all of the signal comes from one antenna, by way of one surface."""
        return self.antennas == self.surface_count == 1 and not self.direct_link

    @property
    def frame_steps(self) -> int:
        """How many actions a frame takes."""
        return self.pilots + self.has_data_step

    @property
    def scored_frames(self) -> range:
        """The frames after the warm-up."""
        warm_up = self.frames // 4 if self.warm_up_frames is None else self.warm_up_frames
        return range(warm_up, self.frames)

    @property
    def is_recorded(self) -> bool:
        """Whether users are drawn from the positions in a data file, which `digest` identifies."""
        return "digest" in type(self).model_fields

    @property
    def fixed_configurations(self) -> int | None:
        """How many configurations the surface has, if it can play those and no other phases."""
        return None

    @property
    def probe_layout(self) -> ProbeLayout:
        """Which arrays an action sets, and in what order."""
        return ProbeLayout(self.antennas, self.surface_count, self.elements)

    @property
    def receiver(self) -> Receiver:
        """What is measured, as `measurement` and `random_phase` say."""
        return receiver_for(self.measurement, self.random_phase)

    @property
    def elements(self) -> int:
        """N, the number of phases that one surface takes."""
        return math.prod(self.surface_shape)

    @property
    def line_of_sight_share(self) -> float:
        """a = ε / (1 + ε), the share of a link's power that is not scattered."""
        return 1 - self.scattered_share

    @property
    def scattered_share(self) -> float:
        """q = 1 / (1 + ε)."""
        return 1 / (1 + self.rician_factor)

    @property
    def gain(self) -> float:
        """sqrt(P) / σ, which turns a channel amplitude into a pilot over the noise."""
        return 10 ** ((self.power_dbm - self.noise_dbm) / 20)

    def __hash__(self) -> int:
        """Short, because every episode looks its scenario up in some caches."""
        return hash((self.name, self.pilots, self.power_dbm))

    def landmarks(self) -> dict[str, np.ndarray]:
        """The (x, y) of the "BS" and of each "RIS" or tile, (n, 2), where they are known."""
        return {}

    def for_training(self) -> "Scenario":
        """The scenario that a network is trained on, in order to play this one."""
        return self

    def for_real_pilots(self) -> "Scenario":
        """The scenario that explains a radio's pilots, which hold back nothing for a test."""
        return self

    def each_fold(self) -> list["Scenario"]:
        """The scenarios that an evaluation plays in place of this one, if it cross-validates."""
        return []

    def as_modelled(self) -> "Scenario":
        """The geometric scenario that a ray tracer's channels were made for."""
        raise InputError(f"{self.name!r} keeps no geometry. Only channels from ris-gym trace do.")

    def split_alike(self, assumed: "Scenario") -> "Scenario":
        """`assumed`, divided into the same folds if it has the same positions."""
        return assumed

    def differences(self, other: "Scenario") -> list[str]:
        """The fields in which the physics of the two scenarios differs."""
        if self.family != other.family:
            return ["family"]
        mine, theirs = (x.model_dump(mode="json", exclude=self.labels) for x in (self, other))
        return [field for field in mine if mine[field] != theirs.get(field)]

    @field_serializer("rician_factor", when_used="json")
    def _infinity_as_text(self, value: float) -> float | str:
        return "inf" if math.isinf(value) else value

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.elements > MAX_ELEMENTS:
            raise ValueError(f"a surface has at most {MAX_ELEMENTS:,} elements")
        if self.probe_layout.coefficients > MAX_COEFFICIENTS:
            raise ValueError(f"antennas × surfaces × elements is at most {MAX_COEFFICIENTS:,}")
        return self

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if not self.scored_frames:
            raise ValueError(f"warm_up_frames must be less than frames, which is {self.frames}")
        if not self.has_position and (self.frames > 1 or not self.has_data_step):
            raise ValueError(
                'with no area, users have no position: objective must be "rate", and frames 1'
            )
        if self.frames == 1:
            return self
        if self.is_recorded:
            raise ValueError(
                "frames must be 1: a user cannot move through recorded data, which has no channel "
                "between its positions"
            )
        step_m, side_m = self.speed_mps * self.frame_s, self.area.size[:2].min()
        if step_m > side_m:
            raise ValueError(
                f"a step of speed_mps × frame_s = {step_m:.3g} m is longer than the area, whose "
                f"shorter side is {side_m:.3g} m"
            )
        return self
