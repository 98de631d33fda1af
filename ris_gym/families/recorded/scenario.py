"""Scenarios whose channels come from a file."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from ris_gym.core.errors import one_of
from ris_gym.core.files.orientation import Layout
from ris_gym.core.records import Count
from ris_gym.families.recorded.file import read_recording
from ris_gym.physics.scenario import Scenario

_LEAST_HALF_SIDE_M = 0.005
"""Positions along one line still need an area."""


class RecordedScenario(Scenario):
    """Measured or ray-traced channels. The scenario names the file, and holds none of its data."""

    default_codebook: ClassVar[str] = "random"
    labels: ClassVar[set[str]] = Scenario.labels | {"file", "layout", "augment"}

    family: Literal["recorded"] = "recorded"
    default_estimator: str = "knn"
    """The estimator that is used unless another is asked for."""
    file: str
    digest: str
    """The SHA-256 of the channels, which ties checkpoints and results to them."""
    layout: Layout | None = None
    """For square arrays: `rows` if each row is a position, and `columns` if each column is."""
    shape: tuple[Count, Count, Count]
    """Antennas, surfaces and elements, as in the file."""
    surface_rows: Count = 1
    """How many rows a surface has. The `dft` codebook and the learned agents use it."""
    augment: bool = False
    """Whether the train split adds fading as large as the differences between neighbours."""

    @property
    def antennas(self) -> int:
        return self.shape[0]

    @property
    def surface_count(self) -> int:
        return self.shape[1]

    @property
    def surface_shape(self) -> tuple[int, int]:
        return self.surface_rows, self.shape[2] // self.surface_rows

    def for_training(self) -> Scenario:
        """A network would otherwise learn a few hundred fixed channels by heart."""
        return self.model_copy(update={"augment": True})

    @model_validator(mode="after")
    def _fits_a_recording(self) -> Self:
        self.area.require_flat_rectangle()
        if self.shape[2] % self.surface_rows:
            raise ValueError(f"surface_rows must divide the {self.shape[2]} elements")
        if not math.isinf(self.rician_factor):
            raise ValueError("rician_factor cannot be set, because the file holds its own fading")
        return self


def recorded_fields(file: Path, layout: Any) -> dict[str, Any]:
    """The fields of the scenario that a file of channels stands for."""
    if layout is not None:
        one_of("layout", layout, ("rows", "columns"))
    recording = read_recording(file, layout)
    low, high = recording.positions.min(axis=0), recording.positions.max(axis=0)
    margin = _LEAST_HALF_SIDE_M * (high - low < _LEAST_HALF_SIDE_M)
    x, y = zip((low - margin).tolist(), (high + margin).tolist(), strict=True)
    return {
        "name": file.stem,
        "family": "recorded",
        "file": str(file.resolve()),
        "layout": layout,
        "digest": recording.digest,
        "shape": recording.cascade.shape[1:],
        "area": {"x": x, "y": y, "z": recording.height_m},
        "pilots": 6,
        "power_dbm": 25,
        "noise_dbm": -100,
        "rician_factor": math.inf,
    }
