"""The BS and the surfaces, as a scenario describes them."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from ris_gym.core.records import Count, Frozen, Number
from ris_gym.physics.area import Point

SPEED_OF_LIGHT_M_S = 299_792_458.0

Spacing = Annotated[Number, Field(gt=0, le=10)]


class BaseStation(Frozen):
    """A horizontal line of antennas."""

    position: Point = (0.0, 0.0, 0.0)
    """x, y and z, in metres."""
    antennas: Annotated[Count, Field(le=1024)] = 1
    spacing_wavelengths: Spacing = 0.5
    axis_deg: Number = 0.0
    """The direction of the line of antennas, from +x towards +y."""


class Surface(Frozen):
    """A RIS. Element n sits in column `n mod columns` and row `n div columns`."""

    position: Point
    """x, y and z, in metres."""
    columns: Count = 8
    rows: Count = 8
    spacing_wavelengths: Spacing = 0.5
    axis_deg: Number = 90.0
    """The direction in which the columns advance, from +x towards +y."""
    tilt_deg: Number = 0.0
    """The front faces axis_deg − 90, and a positive tilt turns it downwards."""


class WithArrays:
    """The sizes and landmarks of a `Scenario` that has the fields `bs` and `surfaces`."""

    if TYPE_CHECKING:  # each scenario declares these itself, with its own defaults and order
        bs: BaseStation
        surfaces: tuple[Surface, ...]

    @property
    def antennas(self) -> int:
        return self.bs.antennas

    @property
    def surface_count(self) -> int:
        return len(self.surfaces)

    @property
    def surface_shape(self) -> tuple[int, int]:
        return self.surfaces[0].rows, self.surfaces[0].columns

    def landmarks(self) -> dict[str, np.ndarray]:
        places = [each.position[:2] for each in self.surfaces]
        return {"BS": np.array([self.bs.position[:2]]), "RIS": np.array(places)}
