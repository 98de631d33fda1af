"""Far-field scenarios: small surfaces, Rician links and an optional BS array."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ris_gym.core.records import Frozen, Number
from ris_gym.families.antenna_arrays import BaseStation, Surface, WithArrays
from ris_gym.physics.scenario import Scenario

CLEARANCE_M = 1.0
"""The path-loss laws are referred to 1 m, and do not hold nearer than that."""


class PathLoss(Frozen):
    """A loss of power, in dB, of `at_1m_db + per_decade_db · log10(distance)`."""

    at_1m_db: Annotated[Number, Field(ge=0, le=200)]
    per_decade_db: Annotated[Number, Field(ge=0, le=100)]
    """Ten times the path-loss exponent."""


class FarFieldScenario(WithArrays, Scenario):
    """The setting of Zhang and Yu (arXiv:2503.19046)."""

    unphysical: ClassVar[str] = (
        "The family far-field is the model of Zhang and Yu. It has no carrier, and its surfaces "
        "send a wave back where it came from in place of mirroring it, so it is metres wrong on a "
        "real site. Describe yours as a geometric scenario: ris-gym scenario street > site.toml"
    )

    family: Literal["far-field"] = "far-field"
    bs: BaseStation = Field(default_factory=BaseStation)
    """The base station."""
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1, max_length=32)]
    """One table for each surface. They share a codebook, and so their rows and columns."""
    direct_loss: PathLoss
    """Of the path between the BS and the user. The carrier frequency enters through at_1m_db."""
    reflected_loss: PathLoss
    """Of each of the two hops of a reflected path."""

    @model_validator(mode="after")
    def _is_a_site(self) -> Self:
        self.area.require_flat_rectangle()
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
