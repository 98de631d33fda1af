"""Running a saved result again, and comparing."""

import math
from typing import NamedTuple

import numpy as np

from ris_agents.registry import runs_named_code
from ris_eval.result import Result
from ris_eval.runner import evaluate
from ris_eval.tasks import TASKS, Task
from ris_gym.errors import InputError

RMSE_TOLERANCE = 2e-3
EPISODE_TOLERANCE = 1e-2
LEAST_SHARE = 0.95
"""Rounding on another processor can tip a near tie between codewords, and so change an episode."""


class Verdict(NamedTuple):
    agrees: bool
    explanation: str


def verify(saved: Result, agent: str | None = None, episodes: int | None = None) -> Verdict:
    """Play the first `episodes` (by default all) again, with `agent` in place of the named one."""
    request = saved.request
    if missing := [name for name in request.objects if name != "agent" or agent is None]:
        hint = " Name it with --agent." * (missing == ["agent"])
        raise InputError(f"Its {' and '.join(missing)} was a Python object, not a name.{hint}")
    if agent is None and runs_named_code(saved.agent):
        raise InputError(
            f"Its agent is the code {saved.agent!r}, which a file cannot make this command run. "
            "If you trust it, name it with --agent."
        )
    limits = {name: getattr(request, name) for name in _LIMITS}
    if (standard := TASKS.get(saved.task)) and _is_changed(saved, standard):
        return Verdict(False, f"it is not a run of version {standard.version} of {saved.task!r}")
    count = min(saved.episodes, episodes or saved.episodes)
    again = evaluate(
        agent or saved.agent,
        Task(saved.task, saved.scenario, "saved", **limits),
        count,
        saved.seed,
        split=saved.split,
        positions=request.positions and request.positions[:count],
        **request.model_dump(exclude={*_LIMITS, "positions", "objects"}),
    )
    for name in ("track", "control_bits", "estimator", "transferred_from"):
        if getattr(saved, name) != getattr(again, name):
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
