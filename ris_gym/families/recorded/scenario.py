"""Scenarios whose channels come from a file."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from ris_gym.core.errors import InputError
from ris_gym.core.files.orientation import Layout
from ris_gym.core.records import Count, validated
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.families.recorded.file import read_recording
from ris_gym.families.surveys.scenario import SurveyScenario, survey_fields
from ris_gym.physics.scenario import Scenario

_OF_THE_RADIO = {
    *("pilots", "power_dbm", "noise_dbm", "direct_link", "measurement", "objective"),
    *("phase_bits", "failed_fraction", "element_amplitude", "error_scale_m"),
}
"""The fields that mean the same in a recording and in its geometry."""


class RecordedScenario(SurveyScenario):
    """Measured or ray-traced channels."""

    labels: ClassVar[set[str]] = SurveyScenario.labels | {"augment", "heights"}

    family: Literal["recorded"] = "recorded"
    default_estimator: str = "knn"
    """The estimator that is used unless another is asked for."""
    shape: tuple[Count, Count, Count]
    """Antennas, surfaces and elements, as in the file."""
    subcarriers: Count = 1
    """How many tones the file has. They share the transmit power."""
    clock_bias: bool = False
    """true if the user's clock is off by an unknown time. It matters only with several tones."""
    heights: bool | None = None
    """Whether users' heights are estimated too; unset for only in a file with tones or geometry."""
    surface_rows: Count = 1
    """How many rows a surface has. The `dft` codebook and the learned agents use it."""
    augment: bool = False
    """Whether the train split adds fading as large as the differences between neighbours."""
    geometry: GeometricScenario | None = None
    """The site as `ris-gym trace` placed it. Beams are aimed by it."""

    @property
    def default_codebook(self) -> str:  # type: ignore[override]
        return "random" if self.geometry is None else self.geometry.default_codebook

    @property
    def antennas(self) -> int:
        return self.shape[0]

    @property
    def surface_count(self) -> int:
        return self.shape[1]

    @property
    def surface_shape(self) -> tuple[int, int]:
        return self.surface_rows, self.shape[2] // self.surface_rows

    @property
    def surface_shapes(self) -> list[tuple[int, int]]:
        return super().surface_shapes if self.geometry is None else self.geometry.surface_shapes

    @property
    def tones(self) -> int:
        return self.subcarriers

    def landmarks(self) -> dict[str, Any]:
        return {} if self.geometry is None else self.geometry.landmarks()

    def for_training(self) -> Scenario:
        """A network would otherwise learn a few hundred fixed channels by heart."""
        return self.model_copy(update={"augment": True})

    def as_modelled(self) -> Scenario:
        if self.geometry is None:
            return super().as_modelled()
        radio = self.model_dump(include=_OF_THE_RADIO | {"clock_bias"})
        return validated(GeometricScenario, self.geometry.model_dump() | radio, "scenario field")

    @model_validator(mode="after")
    def _fits_a_recording(self) -> Self:
        if self.shape[2] % self.surface_rows:
            raise ValueError(f"surface_rows must divide the {self.shape[2]} elements")
        if (site := self.geometry) and (*site.probe_layout, site.tones) != (
            *self.shape,
            self.tones,
        ):
            raise ValueError("geometry must have the antennas, elements and tones of the file")
        return self


def recorded_fields(file: Path, layout: Layout | None, heights: Any = None) -> dict[str, Any]:
    """The fields of the scenario that a file of channels stands for."""
    if not isinstance(heights, bool | None):
        raise InputError(f"Expected heights to be true or false, got {heights!r}.")
    recording = read_recording(file, layout, heights)
    fields = survey_fields(file, recording.positions, recording.height_m) | {
        "family": "recorded",
        "layout": layout,
        "heights": heights,
        "digest": recording.digest,
        "shape": recording.cascade.shape[1:4],
        "subcarriers": recording.tones,
        "clock_bias": recording.tones > 1,
        "pilots": 6,
        "power_dbm": 25,
        "noise_dbm": -100,
    }
    if recording.site is None:
        return fields
    site = validated(GeometricScenario, recording.site, "field of site_json")
    shared = _OF_THE_RADIO | {"random_phase", "clock_bias"}
    if site.area.dimensions == recording.positions.shape[1]:
        shared.add("area")
    own = {"geometry": site, "surface_rows": site.surface_shape[0]}
    return fields | site.model_dump(include=shared) | own
