"""Geometric scenarios: where the arrays are, and what the radio sends."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ris_gym.core.records import Count, Number, not_boolean
from ris_gym.families.antenna_arrays import SPEED_OF_LIGHT_M_S, BaseStation, Surface, WithArrays
from ris_gym.physics.scenario import RicianFactor, Scenario

MAX_SAMPLES = 2**21
"""Pilots × subcarriers."""
CLEARANCE_WAVELENGTHS = 2.0
"""Free-space path loss does not hold nearer to an array than this."""


class GeometricScenario(WithArrays, Scenario):
    """A site as it could be built. `docs/geometric.md` gives the model."""

    default_codebook: ClassVar[str] = "hierarchical"

    family: Literal["geometric"] = "geometric"
    noise_dbm: Annotated[Number, Field(ge=-250, le=100)]
    """Noise power on each subcarrier."""
    rician_factor: RicianFactor = math.inf
    """Line-of-sight power over diffuse power towards the user, not in dB; inf for none."""
    random_phase: bool = True
    """true gives each path its own unknown phase."""
    error_scale_m: Annotated[Number, Field(gt=0)] = 0.1
    """The error below which the reward flattens."""
    frequency_hz: Annotated[Number, Field(ge=1e8, le=1e12)]
    """The carrier."""
    subcarriers: Annotated[Count, Field(le=2**14)] = 1
    """How many tones share the transmit power, evenly spaced around the carrier."""
    subcarrier_spacing_hz: Annotated[Number, Field(gt=0, le=1e11)] = 7.68e6
    clock_bias: bool = True
    """true if the user's clock is off by an unknown time."""
    gain_spread_db: Annotated[Number, Field(ge=0, le=20)] = 2.0
    """The standard deviation of each path's level."""
    scatterers: Annotated[int, BeforeValidator(not_boolean), Field(ge=0, le=64)] = 0
    """How many point scatterers each episode has, in and around the area."""
    scatterer_rcs_m2: Annotated[Number, Field(ge=0, le=1e4)] = 3.0
    """The radar cross-section of each."""
    element_pattern: Literal["cosine", "isotropic"] = "cosine"
    """How an element's gain falls away from the surface's normal."""
    bs: BaseStation
    """The base station: a line of antennas, centred on its position."""
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1, max_length=32)]
    """One table for each surface, centred on its position. They may differ in size."""

    @property
    def surface_shape(self) -> tuple[int, int]:
        """That of the largest. A smaller surface uses the first entries of its coefficients."""
        return max(self.surface_shapes, key=math.prod)

    @property
    def surface_shapes(self) -> list[tuple[int, int]]:
        return [(each.rows, each.columns) for each in self.surfaces]

    @property
    def tones(self) -> int:
        return self.subcarriers

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT_M_S / self.frequency_hz

    @property
    def has_unknown_clock(self) -> bool:
        """With one tone, a clock bias is no more than a phase."""
        return self.clock_bias and self.subcarriers > 1

    @model_validator(mode="after")
    def _is_a_site(self) -> Self:
        if self.pilots * self.subcarriers > MAX_SAMPLES:
            raise ValueError(f"pilots × subcarriers is at most {MAX_SAMPLES:,}")
        bandwidth_hz = self.subcarriers * self.subcarrier_spacing_hz * (self.subcarriers > 1)
        if bandwidth_hz >= self.frequency_hz:
            raise ValueError("subcarriers × subcarrier_spacing_hz must be below frequency_hz")
        clearance_m = CLEARANCE_WAVELENGTHS * self.wavelength_m
        too_near = f"comes within {CLEARANCE_WAVELENGTHS:g} wavelengths ({clearance_m:.3g} m) of"
        if self.direct_link and self.area.distance_m(self.bs.position) < clearance_m:
            raise ValueError(f"area {too_near} bs")
        for index, surface in enumerate(self.surfaces):
            if self.area.distance_m(surface.position) < clearance_m:
                raise ValueError(f"area {too_near} surfaces.{index}")
            if math.dist(self.bs.position, surface.position) < clearance_m:
                raise ValueError(f"bs {too_near} surfaces.{index}")
            side = max(surface.rows, surface.columns) * surface.spacing_wavelengths
            if side * self.wavelength_m * bandwidth_hz > SPEED_OF_LIGHT_M_S:
                raise ValueError(
                    f"surfaces.{index} is {side * self.wavelength_m:.3g} m wide, which is more "
                    f"than c / bandwidth = {SPEED_OF_LIGHT_M_S / bandwidth_hz:.3g} m; its beam "
                    "would squint, which the model leaves out"
                )
        if self.element_pattern == "cosine":
            self._check_facing()
        return self

    def _check_facing(self) -> None:
        """The BS and every user must be in front of some surface together."""
        area, advice = self.area, "a surface faces axis_deg − 90"
        fronts = [(np.array(each.position), surface_axes(each)[2]) for each in self.surfaces]
        fronts = [(centre, out) for centre, out in fronts if (self.bs.position - centre) @ out > 0]
        if not fronts:
            raise ValueError(f"bs is behind every surface; {advice}")
        corners = area.polygon or [(x, y) for x in area.x for y in area.y]
        users = [(*corner, z) for corner in corners for z in np.atleast_1d(area.z)]
        points = np.vstack([users, area.in_space(area.spread(256))])
        depth_m = np.max([(points - centre) @ out for centre, out in fronts], axis=0)
        if depth_m.min() < -1e-9:
            worst = ", ".join(f"{value:.3g}" for value in points[depth_m.argmin()])
            raise ValueError(
                f"a user at ({worst}) would be behind every surface that the bs lights; {advice}"
            )


def surface_axes(surface: Surface) -> np.ndarray:
    """Unit vectors (3, 3): along which the columns advance, then the rows, then the normal."""
    axis, tilt = math.radians(surface.axis_deg), math.radians(surface.tilt_deg)
    along = np.array([math.cos(axis), math.sin(axis), 0])
    front, up = np.array([along[1], -along[0], 0]), np.array([0, 0, 1])
    cos, sin = math.cos(tilt), math.sin(tilt)
    return np.array([along, cos * up + sin * front, cos * front - sin * up])
