"""What every checkpoint says of itself, whichever agent it holds."""

import os
from collections.abc import Mapping
from typing import Any

from ris_agents.training.tensor_files import read_header
from ris_gym.core.files.access import reading
from ris_gym.core.records import Count, Frozen, Model, validated
from ris_gym.families.loading import load_scenario
from ris_gym.physics.scenario import Scenario

CHECKPOINT = "checkpoint"
"""The kind of tensor file that holds a trained agent."""


class Provenance(Frozen):
    """What made a checkpoint. The totals include any checkpoint that it started from."""

    command: str
    episodes: int = 0
    seconds: float = 0.0
    """Wall-clock time."""
    cpu_seconds: float = 0.0
    hardware: str = ""
    validation_rmse_m: float | None = None
    """Of the position head, if the agent has one."""
    validation_rate: float | None = None
    """In place of that, for an agent that learns the data beam."""
    started_from: "Provenance | None" = None

    @property
    def validation(self) -> str:
        """How it did in validation, in words."""
        if self.validation_rate is not None:
            return f"validation rate {self.validation_rate:.3f} bit/s/Hz"
        return f"validation RMSE {self.validation_rmse_m:.3f} m"


class Header(Frozen):
    """All of a checkpoint but its tensors."""

    scenario: dict[str, Any]
    recipe: dict[str, Any]
    provenance: Provenance
    evaluations: int | None = None
    """The budget, if it was trained in the solver environment."""
    codebook_sha256: str | None = None
    """Of the shared codebook that it picks from, if it does."""
    codebook_sizes: tuple[Count, Count | None] | None = None
    """Its RIS and BS codewords, unless it is the scenario's default."""
    deterministic: bool = True
    """Whether it plays its most likely action, or samples."""

    @property
    def agent(self) -> str:
        return str(self.recipe.get("agent"))

    @property
    def flexible(self) -> bool:
        """Whether it was trained for a range of pilots and powers."""
        return self.recipe.get("flexible") is True


def describe_checkpoint(path: str | os.PathLike[str]) -> tuple[Scenario, Header]:
    """A checkpoint's scenario and header, without reading its tensors."""
    header = checked(path, Header, read_header(path, CHECKPOINT))
    with reading(path):
        return load_scenario(header.scenario), header


def current_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored recipe, less a setting that older files name and that only shaped gradients."""
    return {name: value for name, value in stored.items() if name != "position_moves_codewords"}


def checked(path: str | os.PathLike[str], model: type[Model], record: dict[str, Any]) -> Model:
    """A part of the header of `path`, validated."""
    with reading(path):
        return validated(model, record, "checkpoint field")
