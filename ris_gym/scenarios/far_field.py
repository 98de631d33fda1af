"""Far-field scenarios: small surfaces, Rician links and an optional BS array."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ris_gym.scenarios.base import Count, Frozen, Number, Point, Scenario

CLEARANCE_M = 1.0
"""The path-loss laws are referred to 1 m, and do not hold nearer than that."""

Spacing = Annotated[Number, Field(gt=0, le=10)]


class PathLoss(Frozen):
    """A loss of power, in dB, of `at_1m_db + per_decade_db · log10(distance)`."""

    at_1m_db: Annotated[Number, Field(ge=0, le=200)]
    per_decade_db: Annotated[Number, Field(ge=0, le=100)]


class BaseStation(Frozen):
    """A horizontal line of antennas. `axis_deg` turns it from +x towards +y."""

    position: Point = (0.0, 0.0, 0.0)
    antennas: Annotated[Count, Field(le=1024)] = 1
    spacing_wavelengths: Spacing = 0.5
    axis_deg: Number = 0.0


class Surface(Frozen):
    """An upright RIS. Element n sits in column `n mod columns` and row `n div columns`.

    Rows stack along +z. Columns advance along `axis_deg`, measured from +x towards +y.
    """

    position: Point
    columns: Count = 8
    rows: Count = 8
    spacing_wavelengths: Spacing = 0.5
    axis_deg: Number = 90.0


class FarFieldScenario(Scenario):
    """The setting of Zhang and Yu (arXiv:2503.19046)."""

    default_codebook: ClassVar[str] = "beams"
    default_estimator: ClassVar[str] = "posterior"

    family: Literal["far-field"] = "far-field"
    bs: BaseStation = Field(default_factory=BaseStation)
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1, max_length=32)]
    direct_loss: PathLoss
    reflected_loss: PathLoss

    @property
    def antennas(self) -> int:
        return self.bs.antennas

    @property
    def surface_count(self) -> int:
        return len(self.surfaces)

    @property
    def surface_shape(self) -> tuple[int, int]:
        return self.surfaces[0].rows, self.surfaces[0].columns

    @model_validator(mode="after")
    def _is_a_site(self) -> Self:
        if self.area.distance_m(self.bs.position) < CLEARANCE_M:
            raise ValueError(f"area comes within {CLEARANCE_M:g} m of bs")
        for index, surface in enumerate(self.surfaces):
            if (surface.rows, surface.columns) != self.surface_shape:
                raise ValueError("surfaces share a codebook, so all need the same rows and columns")
            if self.area.distance_m(surface.position) < CLEARANCE_M:
                raise ValueError(f"area comes within {CLEARANCE_M:g} m of surfaces.{index}")
            if math.dist(surface.position, self.bs.position) < CLEARANCE_M:
                raise ValueError(f"surfaces.{index} is within {CLEARANCE_M:g} m of bs")
        return self
