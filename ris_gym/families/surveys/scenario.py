"""Scenarios whose users stand at the positions in a data file."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ris_gym.core.files.orientation import Layout
from ris_gym.core.records import Count, not_boolean
from ris_gym.physics.scenario import Scenario

MAX_FOLDS = 1000
_LEAST_HALF_SIDE_M = 0.005
"""Positions along one line still need an area."""


class SurveyScenario(Scenario):
    """The scenario names the file, and holds none of its data."""

    labels: ClassVar[set[str]] = Scenario.labels | {"file", "layout", "whole_survey"}

    file: str
    digest: str
    """The SHA-256 of the data, which ties checkpoints and results to them."""
    layout: Layout | None = None
    """For square arrays: `rows` if each row is a position, and `columns` if each column is."""
    folds: Annotated[Count, Field(ge=2, le=MAX_FOLDS)] | None = None
    """Cross-validate: divide the positions into this many folds, in place of the file's split."""
    fold: Annotated[int, BeforeValidator(not_boolean), Field(ge=0)] | None = None
    """The fold that is the test split, from 0. If it is unset, an evaluation goes through all."""
    whole_survey: bool | None = None
    """Whether the belief knows every split. If unset, it does for `locate` and a live radio."""

    def for_real_pilots(self) -> Scenario:
        return self.model_copy(update={"whole_survey": self.whole_survey is not False})

    def each_fold(self) -> list[Scenario]:
        if self.folds is None or self.fold is not None:
            return []
        return [self.model_copy(update={"fold": fold}) for fold in range(self.folds)]

    def split_alike(self, assumed: Scenario) -> Scenario:
        """Its fingerprints would otherwise hold the positions that are tested."""
        if not isinstance(assumed, SurveyScenario) or assumed.digest != self.digest:
            return assumed
        alike = self.model_dump(include={"folds", "fold", "whole_survey"})
        return assumed.model_copy(update=alike)

    @model_validator(mode="after")
    def _fits_a_file(self) -> Self:
        if self.fold is not None and self.fold >= (self.folds or 0):
            raise ValueError("fold counts from 0, and must be below folds")
        if not math.isinf(self.rician_factor):
            raise ValueError("rician_factor cannot be set, because the file holds its own fading")
        return self


def survey_fields(file: Path, positions: np.ndarray, height_m: float) -> dict[str, Any]:
    """The fields that follow from a file's name and its `positions` (n, D)."""
    low, high = positions.min(axis=0), positions.max(axis=0)
    margin = _LEAST_HALF_SIDE_M * (high - low < _LEAST_HALF_SIDE_M)
    sides = zip((low - margin).tolist(), (high + margin).tolist(), strict=True)
    area = {"z": height_m} | dict(zip("xyz", sides, strict=False))
    return {"name": file.stem, "file": str(file.resolve()), "area": area, "rician_factor": math.inf}
