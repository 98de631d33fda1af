"""A sweep's outcomes as tidy CSV: one row for each point, or for each pinned user."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from ris_eval.result import Failure, Result
from ris_eval.sweeps.plan import Point
from ris_eval.text import plain_cell

_ATTRIBUTES = (
    "track",
    "estimator",
    "episodes",
    "split",
    "seed",
    "control_bits",
    "seconds_per_episode",
    "training_episodes",
    "training_seconds",
)

Pairs = Sequence[tuple[Point, Result | Failure]]


def summary_csv(pairs: Pairs) -> bytes:
    """The grid's keys, then the figures with their intervals, then why a point has none."""
    keys = _keys(pairs)
    rows = [_labels(point, keys) | _figures(outcome) for point, outcome in pairs]
    header = dict.fromkeys(name for row in rows for name in row if name != "failure")
    return _csv([*header, "failure"], rows)


def errors_csv(pairs: Pairs) -> bytes:
    """The agent and the keys that vary, then each episode's pinned user and error."""
    keys = [
        k
        for k in _keys(pairs)
        if k == "agent" or len({repr(p.labels.get(k)) for p, _ in pairs}) > 1
    ]
    rows = (
        _labels(point, keys)
        | {"x_m": round(x, 9), "y_m": round(y, 9), "error_m": float(f"{error:.3g}")}
        for point, outcome in pairs
        if isinstance(outcome, Result) and (users := outcome.request.positions)
        for episode, error in enumerate(outcome.errors_m)
        for x, y in [users[episode % len(users)]]
    )
    return _csv([*keys, "x_m", "y_m", "error_m"], rows)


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
    figures: dict[str, Any] = {}
    for name, each in outcome.intervals.items():
        stem = name.removesuffix("_m")
        figures |= {name: each.value, f"{stem}_low_m": each.low, f"{stem}_high_m": each.high}
    figures |= {name: getattr(outcome, name) for name in _ATTRIBUTES}
    return figures | {"surface_count": outcome.scenario.surface_count}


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
            if name not in ("x_m", "y_m") and name.endswith(("_m", "seconds", "_episode"))
            else value
        )
    if isinstance(value, list | dict | bool):
        return json.dumps(value, default=str)
    return plain_cell(value) if isinstance(value, str) else value
