"""Running a saved result again, and comparing."""

import math
from typing import NamedTuple

import numpy as np

from ris_agents.registry import AGENTS, split_name
from ris_eval.result import Origin, Result
from ris_eval.runner import evaluate
from ris_eval.tasks import TASKS, Task
from ris_gym.core.errors import InputError

RMSE_TOLERANCE = 2e-3
EPISODE_TOLERANCE = 1e-2
LEAST_SHARE = 0.95
"""Rounding on another processor can tip a near tie between codewords, and so change an episode."""


class Verdict(NamedTuple):
    agrees: bool
    explanation: str


def verify(saved: Result, agent: str | None = None, episodes: int | None = None) -> Verdict:
    """Play the first `episodes` (by default all) again. `agent` stands for one not built in."""
    request = saved.request
    if saved.agent in (*AGENTS, "genie") and "agent" not in request.objects:
        agent = None
    if missing := [name for name in request.objects if name != "agent" or agent is None]:
        hint = " Name it with --agent." * (missing == ["agent"])
        raise InputError(f"Its {' and '.join(missing)} was a Python object, not a name.{hint}")
    if agent is None and split_name(saved.agent)[1]:
        raise InputError(
            f"Its agent is the code {saved.agent!r}, which a file cannot make this command run. "
            "If you trust it, name it with --agent."
        )
    limits = {name: getattr(request, name) for name in _LIMITS}
    if (standard := TASKS.get(saved.task)) and _is_changed(saved, standard):
        return Verdict(False, f"it is not a run of version {standard.version} of {saved.task!r}")
    count = min(saved.episodes, episodes or saved.episodes)
    references = [name for name in _REFERENCES if getattr(saved, name) and count == saved.episodes]
    again = evaluate(
        agent or saved.agent,
        Task(saved.task, saved.scenario, "saved", **limits),
        count,
        saved.seed,
        split=saved.split,
        references=bool(references),
        positions=request.positions and request.positions[:count],
        **request.model_dump(exclude={*_LIMITS, "positions", "objects"}),
    )
    for name in ("track", "control_bits", "estimator", *Origin.model_fields):
        if getattr(saved, name) != getattr(again, name):
            return Verdict(False, f"its {name} is {getattr(again, name)}, not as saved")
    for name in references:
        if not math.isclose(
            getattr(saved, name), getattr(again, name) or 0, rel_tol=RMSE_TOLERANCE
        ):
            return Verdict(False, f"its {name} is {getattr(again, name)}, not as saved")
    errors = saved.errors_m[:count]
    share = np.isclose(again.errors_m, errors, EPISODE_TOLERANCE, 1e-9).mean()
    rmse_m = math.sqrt(np.mean(errors**2))
    agrees = share >= LEAST_SHARE and math.isclose(again.rmse_m, rmse_m, rel_tol=RMSE_TOLERANCE)
    text = f"RMSE {rmse_m:.5g} m saved, {again.rmse_m:.5g} m now; "
    text += f"{share:.1%} of {count:,} episodes match"
    if not agrees and again.versions != saved.versions:
        text += "; it was made with " + ", ".join(map(" ".join, saved.versions.items()))
    return Verdict(bool(agrees), text)


_REFERENCES = ("rescored_rmse_m", "bound_rmse_m")
_LIMITS = ("max_codewords", "max_bs_codewords", "evaluations")


def _is_changed(saved: Result, task: Task) -> bool:
    request = saved.request
    return (
        (saved.task_version, saved.scenario) != (task.version, task.scenario)
        or any(getattr(request, name) != getattr(task, name) for name in _LIMITS)
        or any(
            (request.assumed_scenario, request.codebook, request.codebook_size, request.positions)
        )
    )
