"""Sweep files, and the points that they describe."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool

from ris_agents.registry import AGENTS, SB3_AGENTS, TRAINABLE_AGENTS, check_name, split_name
from ris_eval.fingerprints import codebook_file
from ris_eval.runner import assuming
from ris_eval.tasks import Task, task_with
from ris_gym.codebooks.builtin import CODEBOOKS
from ris_gym.core.errors import InputError, one_of
from ris_gym.core.files.access import reading
from ris_gym.core.files.toml import read_toml
from ris_gym.core.records import Count, Frozen, Number, validated
from ris_gym.estimators import ESTIMATORS
from ris_gym.families.loading import load_scenario
from ris_gym.physics.family import FAMILIES

MAX_POINTS = 100_000
_MAY_BE_NONE = ("assumed_scenario", "positions", "codebook", "codebook_size", "estimator")

Seed = Annotated[int, Field(ge=0, strict=True)]
Side = Annotated[Count, Field(ge=2, le=1000)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _axes(grid: dict[str, Any]) -> list[list[Any]]:
    """The values of each key. A list of points is one value of `positions`."""
    axes = {name: _listed(axis) for name, axis in grid.items()}
    first = (axes.get("positions") or [None])[0]
    if isinstance(first, list) and first and not isinstance(first[0], list):
        axes["positions"] = [axes["positions"]]
    return list(axes.values())


class Training(Frozen):
    """How one agent is trained at each point."""

    episodes: Count | None = None
    preset: str = "default"
    start_from: Literal["vqc", "lstm"] | None = None
    """The agent whose shipped network for that point to go on from."""
    settings: dict[str, Any] = Field(default_factory=dict)


class Defaults(Frozen):
    """The arguments of `evaluate` that a sweep file may give once, or in a grid."""

    episodes: Count | None = None
    split: Literal["train", "validation", "test"] = "test"
    assumed_scenario: str | None = None
    positions: Annotated[list[list[Number]], Field(min_length=1)] | None = None
    transfer: StrictBool = False
    references: StrictBool = True
    batch_size: Count | None = None


class SweepFile(Defaults):
    """`docs/sweeps.md` describes each key."""

    grid: Annotated[list[dict[str, Any]], BeforeValidator(_listed), Field(min_length=1)]
    lattice: tuple[Side, Side] | None = None
    retrain: bool = False
    training: dict[str, Training] = Field(default_factory=dict)


class Choices(Defaults):
    """The keys of a grid that are not scenario fields."""

    not_for_evaluate: ClassVar[tuple[str, ...]] = (
        *("agent", "task", "scenario", "positions"),
        *("training_seed", "max_codewords", "max_bs_codewords"),
    )
    """The others are passed on as they are."""

    agent: str
    task: str | None = None
    scenario: str | None = None
    seed: Seed = 0
    training_seed: Seed = 0
    max_codewords: Count | None = None
    max_bs_codewords: Count | None = None
    codebook: str | None = None
    codebook_size: Count | None = None
    estimator: str | None = None


@dataclass(frozen=True)
class Point:
    """One evaluation, with all that a worker needs for it."""

    labels: dict[str, Any]
    """The grid's values, as they were written."""
    choices: Choices
    """With absolute paths."""
    task: Task
    assumed_task: Task
    """The task as the agent is told it, and so trained on it."""
    sweep: SweepFile

    @property
    def training(self) -> Training:
        return self.sweep.training.get(self.choices.agent, Training())

    @property
    def settings(self) -> dict[str, Any]:
        """Of its training."""
        picks = self.choices.agent in SB3_AGENTS
        shared = {"codebook", "codebook_size"} if picks else set()
        codebook = self.choices.model_dump(include=shared, exclude_none=True)
        return {**self.training.settings, **codebook, "seed": self.choices.training_seed}

    def users(self) -> np.ndarray | None:
        """The pinned users, if any. A lattice includes its edges, and y runs fastest."""
        area, sides = self.task.scenario.area, self.sweep.lattice
        if sides is not None:
            return area.at(np.indices(sides).reshape(2, -1).T / np.subtract(sides, 1))
        return None if self.choices.positions is None else area.checked(self.choices.positions)

    @cached_property
    def group(self) -> str:
        """Equal for points that one trained checkpoint serves."""
        if self.choices.agent not in TRAINABLE_AGENTS:
            return self.key
        task, choices = self.assumed_task, self.choices
        limits = (task.max_codewords, task.max_bs_codewords) if choices.agent == "vqc" else ()
        how = (choices.agent, self.training, self.sweep.retrain, self.settings)
        return _digest(
            how, limits, codebook_file(choices.codebook), task.evaluations, task.scenario
        )

    @cached_property
    def row(self) -> str:
        """Names the point by the grid's values alone, so it outlasts a change to a file."""
        return _digest(self.labels)

    @cached_property
    def key(self) -> str:
        """Changes with all that changes the result, but for the agent's files, which it records."""
        choices, sweep = self.choices, self.sweep
        files = {"agent", "scenario", "assumed_scenario", "codebook"}
        asked = choices.model_dump(exclude=files, exclude_defaults=True)
        how = (sweep.lattice, sweep.retrain, self.training, "training_seed" in self.labels)
        named = (self.labels["agent"], self.labels.get("codebook"), codebook_file(choices.codebook))
        scenarios = self.task.scenario, self.assumed_task.scenario
        return _digest(asked, how, named, self.task.version, *scenarios)


def read_sweep(path: Path) -> list[Point]:
    """Every point of the file's grids, in order, checked before any is run."""
    with reading(path) as file:
        sweep = validated(SweepFile, read_toml(file), "sweep key")
        for agent in sweep.training:
            one_of("trainable agent", agent, TRAINABLE_AGENTS)
        total = sum(math.prod(map(len, _axes(grid))) for grid in sweep.grid)
        if total > MAX_POINTS:
            raise InputError(f"It has {total:,} points, and the limit is {MAX_POINTS:,}.")
        for name in (each for grid in sweep.grid for each in _listed(grid.get("scenario", []))):
            if isinstance(name, str) and split_name(name)[1]:  # its own fields may be grid keys
                is_file = split_name(name)[0].endswith(".py")
                load_scenario(file.resolve().parent / name if is_file else name)
        shared = sweep.model_copy(update={"grid": []})
        rows = {json.dumps(row, sort_keys=True, default=str): row for row in _rows(sweep)}
        return [_point(labels, shared, file.resolve().parent) for labels in rows.values()]


def _rows(sweep: SweepFile) -> Iterator[dict[str, Any]]:
    fields = {name for family in FAMILIES.values() for name in family.scenario.model_fields}
    for grid in sweep.grid:
        for name, axis in grid.items():
            one_of("grid key", name, [*Choices.model_fields, *sorted(fields)])
            if axis == []:
                raise InputError(f"The grid key {name!r} has no values.")
        for values in itertools.product(*_axes(grid)):
            yield dict(zip(grid, values, strict=True))


def _point(labels: dict[str, Any], sweep: SweepFile, folder: Path) -> Point:
    own = sweep.model_dump(include=set(Defaults.model_fields))
    own |= {name: value for name, value in labels.items() if name in Choices.model_fields}
    own |= {name: None for name in _MAY_BE_NONE if own.get(name) == "none"}
    choices = validated(Choices, own, "grid key")
    files = ("agent", "scenario", "assumed_scenario", "codebook")
    paths = {name: text for name in files if (text := own.get(name))}
    for name, text in paths.items():
        source, attribute = split_name(text)
        if source.endswith(".py") or (Path(source).suffix and not attribute):
            if not (folder / source).is_file():
                raise InputError(f"{folder / source}: no such file.")
            choices = choices.model_copy(update={name: str(folder / text)})
        elif name == "agent":
            check_name(text, also_known=["genie"])
        elif name == "codebook":
            one_of("codebook", text, CODEBOOKS)
    if choices.estimator is not None and choices.agent in AGENTS:
        one_of("estimator", choices.estimator, [*ESTIMATORS, "default", "head"])
    if sweep.lattice and choices.positions:
        raise InputError("Expected one of `lattice` and `positions`, not both.")
    users = math.prod(sweep.lattice) if sweep.lattice else len(choices.positions or ())
    if (choices.episodes or math.inf) < users:
        raise InputError(
            "Expected at least one episode for each point of the lattice, or position."
        )
    fields = {name: None if v == "none" else v for name, v in labels.items() if name not in own}
    task = task_with(choices.task, choices.scenario, fields)
    limits = choices.model_dump(include={"max_codewords", "max_bs_codewords"}, exclude_none=True)
    task = replace(task, **limits)
    if choices.positions:
        task.scenario.area.checked(choices.positions)
    assumed = task if choices.assumed_scenario is None else assuming(task, choices.assumed_scenario)
    return Point(labels, choices, task, assumed, sweep)


def _digest(*parts: Any) -> str:
    text = json.dumps([version("ris-gym"), parts], sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _plain(value: Any) -> Any:
    """Defaults are left out, so that a record may gain a field and keep its digest."""
    if isinstance(value, Frozen):
        return [type(value).__name__, value.model_dump(mode="json", exclude_defaults=True)]
    return str(value)
