"""The scenario that a user's own family starts from, and what stands in for it in a saved file."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from ris_gym.core.errors import InputError
from ris_gym.core.records import validated
from ris_gym.families.antenna_arrays import BaseStation, Surface, WithArrays
from ris_gym.families.geometric.scenario import surface_axes
from ris_gym.families.own.files import FILE_OF, run_file
from ris_gym.physics.channel import ChannelModel
from ris_gym.physics.family import BY_SCENARIO, family_named, family_of
from ris_gym.physics.scenario import NOWHERE, RicianFactor, Scenario


class OwnScenario(WithArrays, Scenario):
    """A BS and some equal surfaces. A subclass names its family, and adds its own fields.

    With `objective="rate"`, the `area` may be left out. The users then have no position.
    """

    rician_factor: RicianFactor = math.inf
    """Line-of-sight power over scattered power, not in dB; inf for no fading."""
    bs: BaseStation = Field(default_factory=BaseStation)
    """The base station."""
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1, max_length=32)]
    """One table for each surface. They share a codebook, and so their rows and columns."""
    source_digest: str = ""
    """The SHA-256 of the model's source, which ties results to it. It cannot be set."""

    @property
    def default_codebook(self) -> str:  # type: ignore[override]
        return "random" if family_of(self).part("channel").aim is ChannelModel.aim else "beams"

    def antenna_places(self, wavelength_m: float) -> np.ndarray:
        """Where the BS's antennas are, (M, 3), in metres. Their line is centred on its position."""
        line = self.bs.model_dump(exclude={"antennas"})
        return _places(Surface(**line, columns=self.antennas, rows=1), wavelength_m)

    def element_places(self, wavelength_m: float) -> np.ndarray:
        """Where the elements of all the surfaces are, (K·N, 3), in the order of the cascade."""
        return np.concatenate([_places(each, wavelength_m) for each in self.surfaces])

    def __reduce__(self) -> Any:
        """A worker process cannot import a file that was named by its path, so it runs it."""
        if type(self) not in FILE_OF:
            return object.__new__, (type(self),), self.__getstate__()
        return _in_worker, (FILE_OF[type(self)], self.model_dump())

    @model_validator(mode="before")
    @classmethod
    def _from_its_family(cls, fields: Any) -> Any:
        if cls is SavedScenario or not isinstance(fields, dict):
            return fields
        if (family := BY_SCENARIO.get(cls)) is None:
            raise ValueError(f"call register_family(Family({cls.__name__}, YourModel)) first")
        if fields.get("family", family.name) != family.name:
            raise ValueError(f"the family of a {cls.__name__} is {family.name!r}")
        usual = {"name": family.name} | ({} if family.law_type else {"default_estimator": "knn"})
        unset = {key for key in usual if cls.model_fields[key].default == _DEFAULTS[key]}
        if fields.get("objective") == "rate" and cls.model_fields["area"].is_required():
            fields = {"area": NOWHERE} | fields
        return {key: usual[key] for key in unset} | fields | {"source_digest": family.digest}

    @model_validator(mode="after")
    def _has_equal_surfaces(self) -> Self:
        if any((each.rows, each.columns) != self.surface_shape for each in self.surfaces):
            raise ValueError("surfaces share a codebook, so all need the same rows and columns")
        return self


class SavedScenario(OwnScenario):
    """The scenario of a result or a checkpoint whose model is not loaded, or has changed since.

    It can be compared, ranked and drawn, but not played.
    """

    model_config = ConfigDict(extra="allow")


_DEFAULTS = {key: field.default for key, field in Scenario.model_fields.items()}


def saved_scenario(fields: Mapping[str, Any]) -> Scenario:
    """The scenario that `fields` were dumped from. No file is run for it."""
    with suppress(InputError):
        family_named(fields.get("family"))  # an installed package may offer it
    named = [each for each in BY_SCENARIO.values() if each.name == fields.get("family")]
    kinds = [each.scenario for each in named if each.digest == fields["source_digest"]]
    return validated(kinds[-1] if kinds else SavedScenario, fields, "scenario field")


def _in_worker(file: str, fields: Mapping[str, Any]) -> Scenario:
    run_file(file)
    return saved_scenario(fields)


def _places(surface: Surface, wavelength_m: float) -> np.ndarray:
    row, column = np.divmod(np.arange(surface.rows * surface.columns), surface.columns)
    steps = np.column_stack([column - column.mean(), row - row.mean()]) @ surface_axes(surface)[:2]
    return surface.position + steps * surface.spacing_wavelengths * wavelength_m
