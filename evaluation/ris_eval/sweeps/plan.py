"""Sweep files, and the points that they describe."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ris_agents.registry import AGENTS, SB3_AGENTS, TRAINABLE_AGENTS, check_name, split_name
from ris_eval.tasks import Task, task_with
from ris_gym.codebooks.builtin import CODEBOOKS
from ris_gym.core.errors import InputError, one_of
from ris_gym.core.files.access import reading
from ris_gym.core.files.toml import read_toml
from ris_gym.core.records import Count, Frozen, validated
from ris_gym.estimators import ESTIMATORS
from ris_gym.families.loading import FAMILIES

MAX_POINTS = 100_000

Seed = Annotated[int, Field(ge=0, strict=True)]
Side = Annotated[Count, Field(ge=2, le=1000)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Training(Frozen):
    """How one agent is trained at each point."""

    episodes: Count | None = None
    preset: str = "default"
    settings: dict[str, Any] = Field(default_factory=dict)


class SweepFile(Frozen):
    """`docs/sweeps.md` describes each key."""

    grid: Annotated[list[dict[str, Any]], BeforeValidator(_listed), Field(min_length=1)]
    episodes: Count | None = None
    split: Literal["train", "validation", "test"] = "test"
    lattice: tuple[Side, Side] | None = None
    retrain: bool = False
    training: dict[str, Training] = Field(default_factory=dict)


class Choices(Frozen):
    """The keys of a grid that are not scenario fields."""

    agent: str
    task: str | None = None
    scenario: str | None = None
    seed: Seed = 0
    training_seed: Seed = 0
    episodes: Count | None = None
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

    @property
    def group(self) -> str:
        """Equal for points that one trained checkpoint serves."""
        if self.choices.agent not in TRAINABLE_AGENTS:
            return self.key
        task, choices = self.task, self.choices
        limits = (task.max_codewords, task.max_bs_codewords) if choices.agent == "vqc" else ()
        how = (choices.agent, choices.training_seed, self.training.model_dump(), self.sweep.retrain)
        return _digest(
            how,
            limits,
            self.settings,
            self._contents(),
            task.evaluations,
            task.scenario.model_dump_json(),
        )

    @property
    def key(self) -> str:
        """Changes with anything that changes the result, the user's own files included."""
        choices, sweep = self.choices, self.sweep
        asked = choices.model_dump(exclude={"agent", "scenario", "codebook"})
        how = (sweep.split, sweep.lattice, sweep.retrain, self.training.model_dump())
        seeded = "training_seed" in self.labels
        named = (seeded, self.labels["agent"], self.labels.get("codebook"), self._contents())
        return _digest(asked, how, named, self.task.scenario.model_dump_json())

    def _contents(self) -> list[str]:
        names = (split_name(self.choices.agent)[0], self.choices.codebook)
        files = (Path(name) for name in names if name and Path(name).is_absolute())
        return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]


def read_sweep(path: Path) -> list[Point]:
    """Every point of the file's grids, in order, checked before any is run."""
    with reading(path) as file:
        sweep = validated(SweepFile, read_toml(file), "sweep key")
        for agent in sweep.training:
            one_of("trainable agent", agent, TRAINABLE_AGENTS)
        total = sum(math.prod(len(_listed(axis)) for axis in grid.values()) for grid in sweep.grid)
        if total > MAX_POINTS:
            raise InputError(f"It has {total:,} points, and the limit is {MAX_POINTS:,}.")
        shared = sweep.model_copy(update={"grid": []})
        rows = {json.dumps(row, sort_keys=True, default=str): row for row in _rows(sweep)}
        return [_point(labels, shared, file.resolve().parent) for labels in rows.values()]


def _rows(sweep: SweepFile) -> Iterator[dict[str, Any]]:
    fields = {name for family in FAMILIES.values() for name in family.model_fields}
    for grid in sweep.grid:
        for name, axis in grid.items():
            one_of("grid key", name, [*Choices.model_fields, *sorted(fields)])
            if axis == []:
                raise InputError(f"The grid key {name!r} has no values.")
        for values in itertools.product(*map(_listed, grid.values())):
            yield dict(zip(grid, values, strict=True))


def _point(labels: dict[str, Any], sweep: SweepFile, folder: Path) -> Point:
    own = {name: value for name, value in labels.items() if name in Choices.model_fields}
    choices = validated(Choices, {"episodes": sweep.episodes, **own}, "grid key")
    paths = {name: text for name in ("agent", "scenario", "codebook") if (text := own.get(name))}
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
    if sweep.lattice and (choices.episodes or math.inf) < math.prod(sweep.lattice):
        raise InputError("Expected at least one episode for each point of the lattice.")
    fields = {name: None if v == "none" else v for name, v in labels.items() if name not in own}
    task = task_with(choices.task, choices.scenario, fields)
    limits = choices.model_dump(include={"max_codewords", "max_bs_codewords"}, exclude_none=True)
    return Point(labels, choices, replace(task, **limits), sweep)


def _digest(*parts: Any) -> str:
    text = json.dumps([version("ris-gym"), parts], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
