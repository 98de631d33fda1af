"""A sweep's outcomes as tidy CSV: one row for each point, or for each pinned user."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from ris_eval.result import Failure, Result
from ris_eval.sheets import figures_of
from ris_eval.sweeps.plan import Point
from ris_eval.text import plain_cell
from ris_gym.physics.family import channel_model
from ris_gym.physics.scenario import Scenario

_ATTRIBUTES = (
    "bound_rmse_m",
    "rescored_rmse_m",
    "track",
    "estimator",
    "episodes",
    "split",
    "seed",
    "control_bits",
    "seconds_per_episode",
    "flexible_network",
    "training_episodes",
    "training_seconds",
)
_AXES = ("x_m", "y_m", "z_m")

Pairs = Sequence[tuple[Point, Result | Failure]]


def summary_csv(pairs: Pairs) -> bytes:
    """The grid's keys, then the figures with their intervals, then why a point has none."""
    keys = _keys(pairs)
    rows = [_labels(point, keys) | _figures(outcome) for point, outcome in pairs]
    header = dict.fromkeys(name for row in rows for name in row if name != "failure")
    return _csv([*header, "failure"], rows)


def errors_csv(pairs: Pairs) -> bytes:
    """The agent and the keys that vary, then each episode's pinned user and its outcome."""
    keys = [
        k
        for k in _keys(pairs)
        if k == "agent" or len({repr(p.labels.get(k)) for p, _ in pairs}) > 1
    ]
    pinned = [(p, x) for p, x in pairs if isinstance(x, Result) and x.request.positions]
    rows = (
        _labels(point, keys)
        | dict(zip(_AXES, position.round(9).tolist(), strict=False))
        | {_outcome_name(result): float(f"{outcome:.3g}")}
        for point, result in pinned
        for position, outcome in zip(result.starts, result.outcomes, strict=True)
    )
    dimensions = max((result.starts.shape[-1] for _, result in pinned), default=2)
    names = dict.fromkeys(_outcome_name(result) for _, result in pinned) or ["error_m"]
    return _csv([*keys, *_AXES[:dimensions], *names], rows)


def _outcome_name(result: Result) -> str:
    return "error_m" if result.rates is None else "rate"


def _keys(pairs: Pairs) -> list[str]:
    return list(dict.fromkeys(key for point, _ in pairs for key in point.labels))


def _labels(point: Point, keys: Sequence[str]) -> dict[str, Any]:
    """A key that this point's grid leaves out gets the value that was in force."""
    owners = (point.task.scenario, point.task, point.choices)
    usual = {k: next((getattr(o, k) for o in owners if hasattr(o, k)), None) for k in keys}
    usual |= {"task": point.task.name.partition(" (")[0]} if "task" in keys else {}
    plain = {key: x if isinstance(x, int | float | str) else None for key, x in usual.items()}
    return plain | {key: value for key, value in point.labels.items() if key in keys}


def _figures(outcome: Result | Failure) -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return {"failure": outcome.failure}
    figures: dict[str, Any] = figures_of(outcome, [*outcome.intervals, "reward"])
    figures |= {name: getattr(outcome, name) for name in _ATTRIBUTES}
    scenario = outcome.scenario
    return figures | {"snr_db": _snr_db(scenario), "surface_count": scenario.surface_count}


def _snr_db(scenario: Scenario) -> float:
    """Of one pilot under random phases, for a user at the centre. It is the same for all agents."""
    ratio = channel_model(scenario).pilot_scale ** 2 - 1
    return round(10 * math.log10(ratio), 3) if ratio > 0 else -math.inf


def _csv(header: Sequence[str], rows: Iterable[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_cell(name, row.get(name)) for name in header] for row in rows)
    return text.getvalue().encode()


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, float):
        return (
            f"{value:.5g}"
            if name not in _AXES and name.endswith(("_m", "seconds", "_episode"))
            else value
        )
    if isinstance(value, list | dict | bool):
        return json.dumps(value, default=str)
    return plain_cell(value) if isinstance(value, str) else value
