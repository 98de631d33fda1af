"""Scenarios whose pilots are replayed from a table of readings."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.core.files.orientation import Layout
from ris_gym.core.records import Count, Number
from ris_gym.families.measured.file import read_readings
from ris_gym.families.surveys.scenario import SurveyScenario, survey_fields

_AS_MEASURED = {
    "power_dbm": 0,
    "direct_link": True,
    "phase_bits": None,
    "failed_fraction": 0,
    "element_amplitude": None,
}


class MeasuredScenario(SurveyScenario):
    """A measured table. `docs/surveys.md` describes the file."""

    family: Literal["measured"] = "measured"
    noise_dbm: Annotated[Number, Field(ge=-250, le=100)]
    """The unit of powers: a pilot is a reading over this. No noise is added to the readings."""
    configurations: Count
    """How many were measured. An action picks one."""
    has_phases: bool
    """Whether the file holds complex pilots, or else powers."""

    @property
    def antennas(self) -> int:
        return 1

    @property
    def surface_count(self) -> int:
        return 1

    @property
    def surface_shape(self) -> tuple[int, int]:
        """One "element" for each binary digit of a configuration's number."""
        return 1, (self.configurations - 1).bit_length()

    @property
    def fixed_configurations(self) -> int:
        return self.configurations

    @model_validator(mode="after")
    def _is_as_measured(self) -> Self:
        for name, value in _AS_MEASURED.items():
            if getattr(self, name) != value:
                raise ValueError(f"{name} cannot be set, because a table replays its readings")
        if self.receiver.is_complex and not self.has_phases:
            raise ValueError("measurement must be power, because the file holds no phases")
        return self


def measured_fields(file: Path, layout: Layout | None) -> dict[str, Any]:
    """The fields of the scenario that a table stands for."""
    from scipy.spatial import KDTree

    table = read_readings(file, layout)
    has_phases, places = np.iscomplexobj(table.values), np.unique(table.positions, axis=0)
    gap_m = np.median(KDTree(places).query(places, 2)[0][:, 1])
    return survey_fields(file, table.positions, table.height_m) | {
        "family": "measured",
        "layout": layout,
        "digest": table.digest,
        "configurations": len(table.labels),
        "has_phases": has_phases,
        "measurement": "complex" if has_phases else "power",
        "pilots": min(6, len(table.labels)),
        "power_dbm": 0,
        "noise_dbm": 0 if has_phases else math.floor(table.values.min()),
        "error_scale_m": float(f"{gap_m / 2:.1g}"),
    }
