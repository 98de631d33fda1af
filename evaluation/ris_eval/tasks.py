"""Tasks: the settings on which agents are ranked. Changing their numbers needs a new version."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ris_gym.agent import Problem
from ris_gym.codebooks.actions import CodewordActions
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import one_of
from ris_gym.families.loading import ScenarioLike, load_scenario, scenario_with
from ris_gym.physics.scenario import Scenario


@dataclass(frozen=True)
class Task:
    """A scenario, with its default codebook as the shared one, and limits on agents' own."""

    name: str
    scenario: Scenario
    summary: str
    max_codewords: int | None = None
    max_bs_codewords: int | None = None
    version: int = 0
    episodes: int = 10_000
    """How many episodes an evaluation runs unless it is told."""
    evaluations: int | None = None
    """If set, agents play the solver environment, with this budget."""
    options: str = "--scenario SITE.toml"
    """How to name the task on the command line."""

    def problem(self, codebook: Codebook | None = None, transfer: bool = False) -> Problem:
        """What an agent is told before it plays a sensing environment."""
        shared = codebook or load_codebook(None, self.scenario)
        space = CodewordActions(self.scenario, shared, ()).space
        limits = (self.max_codewords, self.max_bs_codewords)
        return Problem(self.scenario, shared, space, *limits, transfer, options=self.options)


def _task(
    name: str, summary: str, ris: int, bs: int | None = None, *, base: str = "", **fields: Any
) -> Task:
    scenario = load_scenario(base or name, name=name, **fields)
    return Task(name, scenario, summary, ris, bs, options=f"--task {name}")


def _room_task(name: str, summary: str, base: str = "room", **fields: Any) -> Task:
    """The optimisers take a hundred times as long as the posterior, so there are fewer episodes."""
    return replace(_task(name, summary, 256, base=base, **fields), episodes=1000)


TASKS = {
    task.name: task
    for task in (
        _task("siso", "one antenna and one 8 × 8 surface", 10_000),
        _task("siso-halfwave", "narrow beams: 16 × 4 half-wavelength elements, 15 dBm", 10_000),
        _task("miso-1ris", "eight antennas and one surface", 5000, 500),
        _task("miso-2ris", "eight antennas and two surfaces", 5000, 500),
        _task("miso-3ris", "eight antennas and three surfaces", 5000, 500),
        _task(
            "siso-tight", "siso with 3 pilots at 15 dBm", 64, base="siso", pilots=3, power_dbm=15
        ),
        _task(
            "siso-power",
            "siso-halfwave at 35 dBm, measuring power only",
            10_000,
            base="siso-halfwave",
            power_dbm=35,
            measurement="power",
        ),
        _task(
            "siso-incoherent",
            "siso-halfwave at 25 dBm, with an unknown common phase",
            10_000,
            base="siso-halfwave",
            power_dbm=25,
            random_phase=True,
        ),
        _room_task("room", "the near field: 100 tiles on two walls, 32 pilots"),
        _room_task("room-multipath", "room with a Rician factor of 10", "room-multipath"),
        _room_task("room-noisy", "room at −55 dBm", power_dbm=-55),
        _room_task("room-8", "room with 8 pilots", pilots=8),
        replace(_room_task("solver", "searching room's cost in 24,000 tries"), evaluations=24_000),
    )
}


def load_task(
    task: str | Task | None = None, scenario: ScenarioLike | None = None, **fields: Any
) -> Task:
    """A task, with its scenario replaced by `scenario` and then changed by `fields`.

    With no task, a built-in scenario stands for the task of its name, and any other has no limits.
    A changed task is renamed, so that its results cannot pass for the standard one's.
    """
    return task_with(task, scenario, fields)


def task_with(
    task: str | Task | None, scenario: ScenarioLike | None, fields: Mapping[str, Any]
) -> Task:
    """`load_task`, for fields whose names are not yet known to be valid."""
    reading = {name: fields[name] for name in ("layout",) if name in fields}
    given = None if scenario is None else scenario_with(scenario, reading)
    if task is None:
        task = "siso" if given is None else TASKS.get(given.name, Task(given.name, given, "custom"))
    if not isinstance(task, Task):
        task = TASKS[one_of("task", task, TASKS)]
    base, options = task.scenario, task.options
    if isinstance(scenario, str | os.PathLike) and given is not None:
        named = [options] if options.startswith("--task") else []
        base, options = given, " ".join([*named, shlex.join(["--scenario", os.fspath(scenario)])])
    site = scenario_with(given or task.scenario, fields)
    values = site.model_dump(mode="json")
    for field in [*reading, *site.differences(base)]:
        text = values[field] if isinstance(values[field], str) else json.dumps(values[field])
        options += " --set " + shlex.quote(f"{field}={text}")
    changes = [_describe(site, field) for field in site.differences(task.scenario)]
    name = f"{task.name} ({', '.join(changes)})" if changes else task.name
    return replace(task, name=name, scenario=site, options=options)


def _describe(scenario: Scenario, field: str) -> str:
    value = getattr(scenario, field)
    if isinstance(value, float):
        return f"{field}={value:g}"
    return f"{field}={value}" if isinstance(value, int | str | None) else f"other {field}"
