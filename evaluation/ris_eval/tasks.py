"""Tasks: the settings on which agents are ranked. Changing their numbers needs a new version."""

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ris_gym.agent import Problem
from ris_gym.codebooks.actions import CodewordActions
from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import one_of
from ris_gym.envs.solver_core import SolverCore
from ris_gym.families.catalog import CODEWORD_LIMITS
from ris_gym.families.loading import READING_FIELDS, ScenarioLike, load_scenario, scenario_with
from ris_gym.physics.scenario import Scenario

RankingFigure = Literal["rmse_m", "reward", "rate"]
OPTIMISERS = ("pso", "ga", "guided-pso", "ga-pso", "gradient")
"""The agents that search the room's cost. Elsewhere they are too slow to play every episode."""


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
    description: str = ""
    """A sentence or two that tell a newcomer what is asked, and what makes it hard."""
    ranked_by: RankingFigure = "reward"
    """What orders the agents. Where a few lost users decide the RMSE, the mean reward is fairer."""
    saturated: bool = False
    """Whether good agents score so alike, or so near the bound, that it hardly separates them."""
    left_out: tuple[str, ...] = OPTIMISERS
    """The built-in agents that a leaderboard runs only if they are named, even with `--all`."""
    slow: tuple[str, ...] = ()
    """The built-in agents that a leaderboard runs only with `--all`, or if they are named."""

    def problem(self, codebook: Codebook | None = None, transfer: bool = False) -> Problem:
        """What an agent is told before it plays this task's environment."""
        shared, limits = codebook or _default_codebook, (self.max_codewords, self.max_bs_codewords)
        return Problem(
            self.scenario, shared, _action_space, *limits, transfer, self.evaluations, self.options
        )


def _default_codebook(problem: Problem) -> Codebook:
    return load_codebook(None, problem.scenario)


def _action_space(problem: Problem) -> Any:
    scenario, codebook = problem.scenario, problem.codebook
    if problem.evaluations is None:
        return CodewordActions(scenario, codebook, ()).space
    return SolverCore((), scenario, codebook, evaluations=problem.evaluations).action_space


def _task(name: str, scenario: Scenario, summary: str, description: str, **rules: Any) -> Task:
    scenario = load_scenario(scenario, name=name)
    rules["max_codewords"], rules["max_bs_codewords"] = CODEWORD_LIMITS[name]
    return Task(name, scenario, summary, options=f"--task {name}", description=description, **rules)


_DESCENDING = ("contrast", "bcrlb-gd", "bcrlb-free")
"""The planners that take gradient steps, and so ten times as long as the others."""
_PLANNERS = ("best-fixed", "hierarchical", "bayes", "spotlight", *_DESCENDING)

_FAR_FIELD: dict[str, Any] = {"ranked_by": "rmse_m", "slow": _DESCENDING}
_MISO = _FAR_FIELD | {"saturated": True}
_MISO["left_out"] = (*OPTIMISERS, "contrast")
_ROOM: dict[str, Any] = {
    "episodes": 1000,  # the optimisers take a hundred times as long as the far field's posterior
    "left_out": _PLANNERS,  # a fixed schedule already finds nearly every user
    "slow": ("knn",),
}
_SITE: dict[str, Any] = {"episodes": 2000, "slow": ("contrast",)}
_SITE["left_out"] = (*OPTIMISERS, "bcrlb-gd", "bcrlb-free", "knn")
_FINE_SITE = _SITE | {"left_out": (*_SITE["left_out"], "hierarchical", "bayes")}
"""Its belief has 100,000 cells, so every planner takes minutes."""

TASKS = {
    task.name: task
    for task in (
        _task(
            "siso",
            load_scenario("siso"),
            "one antenna and one 8 × 8 surface",
            "The basic outdoor setting. A base station with one antenna hears the user directly "
            "and by way of one small surface, whose beams are wide.",
            **_FAR_FIELD,
            saturated=True,
        ),
        _task(
            "siso-halfwave",
            load_scenario("siso-halfwave"),
            "narrow beams: 16 × 4 half-wavelength elements, 15 dBm",
            "Like siso, but the surface's elements are half a wavelength apart, so its beams are "
            "narrow, and the signal is weak. A beam that misses the user hears little, so it pays "
            "to aim each one by what the last ones heard.",
            **_FAR_FIELD,
        ),
        _task(
            "miso-1ris",
            load_scenario("miso-1ris"),
            "eight antennas and one surface",
            "The base station has eight antennas, and the agent steers them as well as the "
            "surface.",
            **_MISO,
        ),
        _task(
            "miso-2ris",
            load_scenario("miso-2ris"),
            "eight antennas and two surfaces",
            "Like miso-1ris, with a second surface that sees the user from another side.",
            **_MISO,
        ),
        _task(
            "miso-3ris",
            load_scenario("miso-3ris"),
            "eight antennas and three surfaces",
            "Like miso-1ris, with three surfaces around the area.",
            **_MISO,
        ),
        _task(
            "siso-tight",
            load_scenario("siso", pilots=3, power_dbm=15),
            "siso with 3 pilots at 15 dBm",
            "Like siso on a tight budget: three weak pilots and a small codebook, so no probe "
            "can be wasted.",
            **_FAR_FIELD,
        ),
        _task(
            "siso-power",
            load_scenario("siso-halfwave", power_dbm=35, measurement="power"),
            "siso-halfwave at 35 dBm, measuring power only",
            "Like siso-halfwave with a simple receiver, which reports each pilot's power but not "
            "its phase.",
            **_FAR_FIELD,
        ),
        _task(
            "siso-incoherent",
            load_scenario("siso-halfwave", power_dbm=25, random_phase=True),
            "siso-halfwave at 25 dBm, with an unknown common phase",
            "Like siso-halfwave, but the user's clock is not locked to the base station's: all "
            "of an episode's pilots are turned by one unknown phase.",
            **_FAR_FIELD,
        ),
        _task(
            "room",
            load_scenario("room"),
            "the near field: 100 tiles on two walls, 32 pilots",
            "Indoors, with no direct path. The user is so near the tiles on the walls that the "
            "pilots fix the position very finely, if the search finds the right one of many "
            "peaks.",
            **_ROOM,
            saturated=True,
        ),
        _task(
            "room-multipath",
            load_scenario("room-multipath"),
            "room with a Rician factor of 10",
            "Like room, with scattered paths that carry a tenth as much power as the clear ones.",
            **_ROOM,
            saturated=True,
        ),
        _task(
            "room-noisy",
            load_scenario("room", power_dbm=-55),
            "room at −55 dBm",
            "Like room, with pilots so weak that noise limits the accuracy.",
            **_ROOM,
            saturated=True,
        ),
        _task(
            "room-8",
            load_scenario("room", pilots=8),
            "room with 8 pilots",
            "Like room, with a quarter of the pilots, so that false peaks look more like the "
            "true one.",
            **_ROOM,
            saturated=True,
        ),
        _task(
            "room-tight",
            load_scenario("room-tight"),
            "room with 12 pilots at −60 dBm",
            "Like room, with few and very weak pilots. Random probes lose one user in four, so it "
            "pays to focus the tiles on where the user may be.",
            **_FINE_SITE | {"episodes": 1000},
        ),
        _task(
            "street",
            load_scenario("street"),
            "28 GHz OFDM, one 16 × 16 surface, three dimensions",
            "A pavement at 28 GHz, with a surface on the facade above it. The user's height and "
            "clock are unknown, and the surface's faint echo lies 50 dB below the direct path.",
            **_SITE,
        ),
        _task(
            "street-multipath",
            load_scenario("street-multipath"),
            "street with four scatterers",
            "Like street, with four scatterers whose echoes can be stronger than the surface's.",
            **_SITE,
        ),
        _task(
            "street-walk",
            load_scenario("street-walk"),
            "street with a user who walks: 32 frames of 2 pilots",
            "The street, with a user who walks. Two pilots in a frame cannot fix a position, so "
            "the agent must carry what it knows from frame to frame, and keep the user lit.",
            **_SITE | {"episodes": 200, "left_out": (*_SITE["left_out"], "best-fixed", "contrast")},
        ),
        _task(
            "street-link",
            load_scenario("street-link"),
            "the rate of a data beam, after 6 pilots with no direct path",
            "The street with the direct path blocked. The aim is not the position but the data "
            "rate: after six pilots, the agent sets the beam that the data is sent with.",
            # `ml` is an estimator, and the rate objective has no use for one.
            **_SITE | {"left_out": (*_SITE["left_out"], "best-fixed", "ml")},
            ranked_by="rate",
        ),
        _task(
            "canyon",
            load_scenario("canyon"),
            "two surfaces, and no direct path",
            "The street again, but the direct path is blocked. The position must come from the "
            "echoes of two surfaces on opposite facades.",
            **_SITE,
        ),
        _task(
            "desk",
            load_scenario("desk"),
            "one tone, a metre from a 32 × 32 surface",
            "A user at a desk, near a large surface. With one tone and no direct path, only the "
            "curvature of the wavefront tells the range.",
            **_FINE_SITE,
        ),
        _task(
            "solver",
            load_scenario("room"),
            "searching room's cost in 24,000 tries",
            "The pilots of room have been taken already. The agent proposes positions, is told "
            "how badly each fits them, and must find the best fit among many false ones.",
            **_ROOM,
            evaluations=24_000,
        ),
    )
}


def own_task(scenario: Scenario) -> Task:
    """The task of a user's scenario. It has no limits, and is ranked like others of its kind."""
    task = Task(scenario.name, scenario, "custom")
    for like in TASKS.values():
        if type(like.scenario) is type(scenario):
            left_out = tuple(name for name in like.left_out if name in OPTIMISERS)
            slow = like.slow + tuple(name for name in like.left_out if name not in left_out)
            return replace(task, ranked_by=like.ranked_by, left_out=left_out, slow=slow)
    return task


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
    reading = {name: fields[name] for name in READING_FIELDS if name in fields}
    given = None if scenario is None else scenario_with(scenario, reading)
    if task is None:
        task = "siso" if given is None else TASKS.get(given.name) or own_task(given)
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
