"""Near-field scenarios: a room whose walls carry rows of tiles, with the direct link blocked."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.core.records import Count, Frozen, Number
from ris_gym.families.antenna_arrays import SPEED_OF_LIGHT_M_S
from ris_gym.physics.area import Metres
from ris_gym.physics.scenario import MAX_ELEMENTS, Scenario

CLEARANCE_WAVELENGTHS = 2.0
"""A tile is modelled as a point, which does not hold nearer than this."""

Gain = Annotated[Number, Field(ge=-50, le=60)]


class Wall(Frozen):
    """A straight row of tiles."""

    first_tile: tuple[Metres, Metres]
    """The (x, y) of the first tile's centre."""
    axis_deg: Number
    """The direction in which the tiles advance, from +x towards +y."""
    tiles: Annotated[Count, Field(le=MAX_ELEMENTS)]
    pitch_m: Annotated[Number, Field(gt=0, le=1000)]
    """The distance between the centres of neighbouring tiles."""

    @property
    def direction(self) -> np.ndarray:
        """The unit vector along the wall."""
        angle = math.radians(self.axis_deg)
        return np.array([math.cos(angle), math.sin(angle)])

    @property
    def centres(self) -> np.ndarray:
        """(tiles, 2), in metres."""
        return self.first_tile + self.pitch_m * np.arange(self.tiles)[:, None] * self.direction


class RoomScenario(Scenario):
    """The setting of Aguiar, Paulino and Pessoa (arXiv:2405.01928).

    The BS, the tiles and the users all lie at the area's height. The tiles of all the walls, in
    order, are the elements of one surface.
    """

    default_codebook: ClassVar[str] = "random"

    family: Literal["room"] = "room"
    direct_link: bool = False
    """Always false in a room."""
    random_phase: bool = True
    """Always true in a room."""
    error_scale_m: Annotated[Number, Field(gt=0)] = 0.01
    """The error below which the reward flattens."""
    default_estimator: str = "ml"
    """The estimator that is used unless another is asked for."""
    frequency_hz: Annotated[Number, Field(ge=1e8, le=1e12)]
    bs_position: tuple[Metres, Metres]
    """x and y, in metres, at the area's height."""
    walls: Annotated[tuple[Wall, ...], Field(min_length=1, max_length=256)]
    """One table for each row of tiles."""
    tile_columns: Annotated[Count, Field(le=64)] = 4
    """A tile's cells along the wall, half a wavelength apart."""
    tile_rows: Annotated[Count, Field(le=1024)] = 25
    """A tile's cells upwards."""
    bs_gain_dbi: Gain = 6.0
    user_gain_dbi: Gain = 2.0

    @property
    def antennas(self) -> int:
        return 1

    @property
    def surface_count(self) -> int:
        return 1

    @property
    def surface_shape(self) -> tuple[int, int]:
        return 1, sum(wall.tiles for wall in self.walls)

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / self.frequency_hz

    def landmarks(self) -> dict[str, np.ndarray]:
        return {
            "BS": np.array([self.bs_position]),
            "RIS": np.vstack([w.centres for w in self.walls]),
        }

    @model_validator(mode="after")
    def _is_a_room(self) -> Self:
        self.area.require_flat_rectangle()
        if self.direct_link:
            raise ValueError("direct_link must be false, because a room's direct link is blocked")
        if not self.random_phase:
            raise ValueError("random_phase must be true, because a room has no phase reference")
        clearance_m = CLEARANCE_WAVELENGTHS * self.wavelength_m
        for index, wall in enumerate(self.walls):
            centres = wall.centres
            nearest = {
                "area": centres.clip(self.area.low, self.area.high),
                "bs_position": np.array(self.bs_position),
            }
            for name, points in nearest.items():
                if np.hypot(*(points - centres).T).min() < clearance_m:
                    raise ValueError(
                        f"{name} comes within {CLEARANCE_WAVELENGTHS:g} wavelengths "
                        f"({clearance_m:.3g} m) of a tile of walls.{index}"
                    )
        return self
