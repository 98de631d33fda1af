"""Tasks: the settings on which agents are ranked. Changing their numbers needs a new version."""

from dataclasses import dataclass, replace
from typing import Any

from ris_gym.errors import one_of
from ris_gym.scenarios import SCENARIOS, Scenario, ScenarioLike, load_scenario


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


def _task(name: str, summary: str, *limits: int, base: str | None = None, **fields: Any) -> Task:
    return Task(name, load_scenario(base or name, name=name, **fields), summary, *limits)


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
    if task is None:
        if scenario is None or (isinstance(scenario, str) and scenario in SCENARIOS):
            task, scenario = scenario or "siso", None
        else:
            site = load_scenario(scenario, **fields)
            task, scenario, fields = (
                TASKS.get(site.name) or Task(site.name, site, "custom"),
                site,
                {},
            )
    if not isinstance(task, Task):
        task = TASKS[one_of("task", task, TASKS)]
    site = load_scenario(task.scenario if scenario is None else scenario, **fields)
    changes = [_describe(site, field) for field in site.differences(task.scenario)]
    name = f"{task.name} ({', '.join(changes)})" if changes else task.name
    return replace(task, name=name, scenario=site)


def _describe(scenario: Scenario, field: str) -> str:
    value = getattr(scenario, field)
    if isinstance(value, float):
        return f"{field}={value:g}"
    return f"{field}={value}" if isinstance(value, int | str | None) else f"other {field}"
