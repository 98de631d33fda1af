"""What every scenario has, whichever channel model it uses."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_serializer,
    model_validator,
)

from ris_gym.errors import InputError

MAX_PILOTS = 1024
MAX_ELEMENTS = 16_384
MAX_COEFFICIENTS = 2**20
"""Antennas × surfaces × elements: the size of one episode's channel."""


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError("expected a number")
    return value


def _tabulated(value: Any) -> Any:
    """A function of the phase becomes a table, so that the scenario can be stored and compared."""
    if callable(value):
        return [float(value(phase)) for phase in np.arange(256) * (2 * math.pi / 256)]
    return value


Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Metres = Annotated[Number, Field(ge=-1e7, le=1e7)]
Point = tuple[Metres, Metres, Metres]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Curve = Annotated[tuple[Fraction, ...], Field(min_length=1, max_length=4096)]


class Frozen(BaseModel):
    """An immutable, hashable record that refuses unknown fields."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True
    )


class Area(Frozen):
    """The horizontal rectangle over which users are uniform, at the known height `z`."""

    x: tuple[Metres, Metres]
    """Low and high, in metres."""
    y: tuple[Metres, Metres]
    z: Metres
    """The users' height."""

    @model_validator(mode="after")
    def _has_extent(self) -> Self:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("x and y must each be (low, high) with low < high")
        return self

    @property
    def low(self) -> np.ndarray:
        return np.array([self.x[0], self.y[0]])

    @property
    def high(self) -> np.ndarray:
        return np.array([self.x[1], self.y[1]])

    @property
    def size(self) -> np.ndarray:
        return self.high - self.low

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def guess_rmse_m(self) -> float:
        """The RMSE of always answering with the centre."""
        return math.hypot(*self.size) / math.sqrt(12)

    def at(self, fractions: np.ndarray) -> np.ndarray:
        """The positions (..., 2) at these fractions of the two sides."""
        return self.low + fractions * self.size

    def lattice(self, along_x: int, along_y: int) -> np.ndarray:
        """The cell centres (along_x · along_y, 2) of a regular grid, with y running fastest."""
        cells = np.indices((along_x, along_y)).reshape(2, -1).T
        return self.at((cells + 0.5) / (along_x, along_y))

    def distance_m(self, point: tuple[float, float, float]) -> float:
        """The distance from a point in space to the nearest user."""
        return math.dist((*np.clip(point[:2], self.low, self.high), self.z), point)

    def checked(self, positions: Any) -> np.ndarray:
        """`positions` as an array (..., 2), if they all lie in the area."""
        expected = f"Expected (x, y) positions with x in {list(self.x)} and y in {list(self.y)}"
        try:
            points = np.array(positions, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{expected}, got {positions!r}.") from None
        if points.shape[-1:] != (2,) or points.size == 0:
            raise InputError(f"{expected}, got shape {points.shape}.")
        slack = 1e-9 * self.size
        inside = ((points >= self.low - slack) & (points <= self.high + slack)).all(axis=-1)
        if not inside.all():
            raise InputError(f"{expected}, got {points[~inside][0].tolist()}.")
        return points


class Scenario(Frozen):
    """A site, a radio and a number of pilots. `docs/model.md` describes each field."""

    default_codebook: ClassVar[str]
    default_estimator: ClassVar[str]
    labels: ClassVar[set[str]] = {"name", "error_scale_m"}
    """The fields that change no pilot."""

    name: str = "custom"
    family: str
    area: Area
    """Users are uniform over this rectangle."""
    pilots: Annotated[Count, Field(le=MAX_PILOTS)]
    """Pilots in an episode."""
    power_dbm: Annotated[Number, Field(ge=-200, le=250)]
    """Transmit power."""
    noise_dbm: Annotated[Number, Field(ge=-250, le=100)]
    """Noise power in a pilot's bandwidth."""
    rician_factor: Annotated[float, BeforeValidator(_not_boolean), Field(ge=0)]
    """Line-of-sight power over scattered power, not in dB; inf for no fading."""
    direct_link: bool = True
    """false blocks the path between the BS and the user."""
    measurement: Literal["complex", "power"] = "complex"
    """`complex`, or `power` for the squared magnitude alone."""
    random_phase: bool = False
    """true turns all of an episode's pilots by one unknown phase."""
    phase_bits: Annotated[Count, Field(le=16)] | None = None
    """The surfaces round each phase to this many bits; unset for continuous phases."""
    failed_fraction: Fraction = 0.0
    """The chance that an element reflects nothing, drawn anew each episode."""
    element_amplitude: Annotated[Curve | None, BeforeValidator(_tabulated)] = None
    """An element's amplitude at evenly spaced phases, from 0 up to 2π; unset for 1."""
    error_scale_m: Annotated[Number, Field(gt=0)] = 1.0
    """The error below which the reward flattens."""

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

    def differences(self, other: "Scenario") -> list[str]:
        """The fields in which the physics of the two scenarios differs."""
        if self.family != other.family:
            return ["family"]
        mine, theirs = self.model_dump(exclude=self.labels), other.model_dump(exclude=self.labels)
        return [field for field in mine if mine[field] != theirs.get(field)]

    @field_serializer("rician_factor", when_used="json")
    def _infinity_as_text(self, value: float) -> float | str:
        return "inf" if math.isinf(value) else value

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.elements > MAX_ELEMENTS:
            raise ValueError(f"a surface has at most {MAX_ELEMENTS:,} elements")
        if self.antennas * self.surface_count * self.elements > MAX_COEFFICIENTS:
            raise ValueError(f"antennas × surfaces × elements is at most {MAX_COEFFICIENTS:,}")
        return self
