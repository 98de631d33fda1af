"""Any sweep as curves: one figure against one setting, with its intervals and the bound."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ris_eval.columns import QUANTITIES, SETTINGS
from ris_eval.figures import style
from ris_eval.ranking import BOUND
from ris_eval.sheets import (
    Row,
    Sheet,
    Sources,
    Where,
    as_number,
    interval,
    name_of,
    number,
    read_sheet,
)
from ris_gym.core.errors import InputError, one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_REPEATS = ("seed", "training_seed", "episodes")
"""Rows that differ only in these are runs of one experiment."""
_CODEBOOK_SIZES = ("max_codewords", "max_bs_codewords", "codebook_size")
_AXES = SETTINGS | {
    "control_bits": "control bits for an episode",
    "mean_m": "mean error (m)",
    "median_m": "median error (m)",
    "p90_m": "90th percentile of the error (m)",
    "p99_m": "99th percentile of the error (m)",
}


def plot_curve(
    sources: Sources,
    x: str | None = None,
    y: str | None = None,
    *,
    where: Where = None,
    title: str | None = None,
    width_in: float = style.COLUMN_IN,
) -> "Figure":
    """The figure `y` against the setting `x`, with a curve for each agent and other setting.

    `sources` are the CSV files of sweeps, or results. `x` and `y` name columns: by default the
    setting that takes the most values, and the rate or else the RMSE. `where` keeps some rows.
    Bars are 95% intervals. Several seeds give their mean, and a bar that spans all their intervals.
    """
    sheet = _with_parts(read_sheet(sources, where))
    if "error_m" in sheet.columns:
        raise InputError("Expected a sweep's own CSV file, not the one with each user's error.")
    y = y or ("rate" if any(sheet.values("rate")) else "rmse_m")
    done = Sheet(sheet.keys, [row for row in sheet.rows if row.get(y)])
    if not done.rows:
        if all(row.get("failure") for row in sheet.rows):
            raise InputError("Every point failed, so there is nothing to draw.")
        one_of("figure", y, [name for name in sheet.columns if any(sheet.values(name))])
    x = one_of("column", x or _swept_key(done), done.columns)
    keys = _curve_keys(done, x)
    curves = _grouped(done.rows, keys)
    style.check_count(len(curves), style.MAX_LINES, "curves")

    with style.paper_figure(width_in, title) as figure:
        axes = figure.subplots()
        axes.set(xlabel=_axis_label(x), ylabel=_axis_label(y))
        places = _lay_out_x(axes, done, x)
        bounds = _bounds(done, x, keys) if y == "rmse_m" else {}
        values = [_pooled([row], y) for rows in (done.rows, *bounds.values()) for row in rows]
        _lay_out_y(axes, np.array(values), logarithmic=y.endswith("_m"))
        handles = {}
        for index, rows in enumerate(curves.values()):
            is_bound = x != "agent" and rows[0].get("track") == BOUND
            look = style.line_style(index) | (style.BOUND_STYLE if is_bound else {})
            if not _is_numeric(done, x):  # no line between categories, and the marks side by side
                look |= {"linestyle": "", "shift": 0.6 * ((index + 0.5) / len(curves) - 0.5)}
            name = name_of(rows[0], keys) + " (bound)" * is_bound
            handles[name] = _draw(axes, rows, x, y, places, **look)
        for index, (name, rows) in enumerate(bounds.items()):
            marker = "_" if len(bounds) == 1 else "1+x234"[index % 6]
            look = style.BOUND_STYLE | {"marker": marker, "markersize": 6}
            look |= {} if _is_numeric(done, x) else {"linestyle": "", "markersize": 12}
            handles[name] = _draw(axes, rows, x, y, places, **look)
        axes.grid()
        if named := {name: handle for name, handle in handles.items() if name}:
            style.add_legend(figure, named)
    return figure


def _with_parts(sheet: Sheet) -> Sheet:
    """A key whose values are tables, such as bs = {antennas = 4}, becomes a key `bs.antennas`."""
    keys: dict[str, None] = {}
    for key in sheet.keys:
        for row in sheet.rows:
            parts = {key: row[key]} if row.get(key) else {}
            if key != "agent" and row.get(key, "").startswith("{"):
                with suppress(ValueError):
                    parts = {f"{key}.{k}": json.dumps(v) for k, v in json.loads(row[key]).items()}
            row.update(parts)
            keys.update(dict.fromkeys(parts))
    return Sheet(list(keys), sheet.rows)


def _is_numeric(sheet: Sheet, name: str) -> bool:
    numbers = [as_number(cell) for cell in sheet.values(name) if cell]
    return name != "agent" and all(each is not None and math.isfinite(each) for each in numbers)


def _swept_key(sheet: Sheet) -> str:
    """A setting before a seed, a number before a name, and then the one with the most values."""
    keys = [key for key in sheet.keys if key != "agent" and sheet.varies(key)]
    if "episodes" in keys and not any(
        len({row.get("episodes") for row in rows}) > 1
        for rows in _grouped(sheet.rows, ["agent"]).values()
    ):
        keys.remove("episodes")  # it only gives slow agents fewer
    return max(
        keys,
        key=lambda key: (key not in _REPEATS, _is_numeric(sheet, key), len(sheet.values(key))),
        default="agent",
    )


def _grouped(rows: Iterable[Row], keys: Sequence[str]) -> dict[tuple[str, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(key, "") for key in keys)].append(row)
    return groups


def _curve_keys(sheet: Sheet, x: str) -> list[str]:
    """The columns that tell the curves apart: all that vary, unless they only follow `x`."""
    keys = ["agent"] * (x != "agent")
    for key in sheet.keys:
        if key in (x, "agent", *_REPEATS) or not sheet.varies(key):
            continue
        if not _follows(_grouped(sheet.rows, keys).values(), key, x):
            keys.append(key)
    points = _grouped(sheet.rows, [*keys, x]).values()
    return keys + ["file"] * any(len(_grouped(rows, ["file"])) > 1 for rows in points)


def _follows(curves: Iterable[list[Row]], key: str, x: str) -> bool:
    """Whether `key` changes in step with `x` wherever it changes, as power does with the SNR."""
    changing = [rows for rows in curves if len(_grouped(rows, [key])) > 1]
    return bool(changing) and all(
        len(_grouped(rows, [key])) == len(_grouped(rows, [x])) == len(_grouped(rows, [key, x]))
        for rows in changing
    )


def _bounds(sheet: Sheet, x: str, keys: Sequence[str]) -> dict[str, list[Row]]:
    """The lowest bound of any agent at each `x`, as the rows of a curve for each other setting."""
    if BOUND in sheet.values("track"):
        return {}  # the genie has a curve of its own
    settings = [key for key in keys if key != "agent"]
    known = [row for row in sheet.rows if row.get("bound_rmse_m")]
    bounds: dict[str, list[Row]] = {}
    for rows in _grouped(known, settings).values():
        lowest = [
            min(point, key=lambda row: number(row, "bound_rmse_m"))
            for point in _grouped(rows, [x]).values()
        ]
        curve = [{"agent": "bound", x: r.get(x, ""), "rmse_m": r["bound_rmse_m"]} for r in lowest]
        bounds[name_of(rows[0] | {"agent": "bound"}, ["agent", *settings])] = curve
        if x == "agent":  # each agent's own bound is shown at its name
            for point, row in zip(curve, lowest, strict=True):
                point["agent"] = row["agent"]
    curves = list(bounds.values())
    return {"bound": curves[0]} if curves and all(c == curves[0] for c in curves) else bounds


def _axis_label(name: str) -> str:
    usual = QUANTITIES[name].heading if name in QUANTITIES else name.replace("_", " ")
    return style.literal(_AXES.get(name, usual))


def _scale(name: str) -> float:
    return QUANTITIES[name].scale if name in QUANTITIES else 1


def _lay_out_x(axes: "Axes", sheet: Sheet, x: str) -> dict[str, float]:
    """Set the axis up, and give the place on it of each of the column's cells that has one."""
    cells = [cell for cell in sheet.values(x) if cell]
    if not _is_numeric(sheet, x):
        style.check_count(len(cells), style.MAX_LINES, f"values of {x}")
        slanted: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        names = [style.literal(cell, 1.4) for cell in cells]
        is_crowded = len(cells) * max(map(len, cells)) > 40
        axes.set_xticks(range(len(cells)), names, **slanted if is_crowded else {})
        axes.set_xlim(-0.5, len(cells) - 0.5)
        return {cell: index for index, cell in enumerate(cells)}
    places = {cell: float(cell) / _scale(x) for cell in cells}
    if x == "control_bits" and any(places.values()):  # a fixed schedule is drawn as a level
        places = {cell: place for cell, place in places.items() if place}
    ticks = sorted(set(places.values()))
    is_wide = bool(ticks) and ticks[0] > 0 and ticks[-1] >= 16 * ticks[0]
    if is_wide and not x.endswith(("_db", "_dbm")) and np.ptp(np.diff(ticks)) > 1e-9 * ticks[-1]:
        axes.set_xscale("log")
    along = np.log(ticks) if axes.get_xscale() == "log" else np.array(ticks)
    if ticks and x not in (*QUANTITIES, "snr_db") and (np.diff(along) > np.ptp(along) / 11).all():
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    return places


def _lay_out_y(axes: "Axes", values: np.ndarray, logarithmic: bool) -> None:
    """Limits that hold every figure (n, 3) and each end of an interval that can be shown."""
    shown = values[np.isfinite(values)]
    if logarithmic and (values[:, 0] > 0).all():
        shown = shown[shown > 0]
        margin = (shown.max() / shown.min()) ** 0.05 * 1.01
        axes.set(yscale="log", ylim=(shown.min() / margin, shown.max() * margin))
        style.plain_log_ticks(axes.yaxis)
    elif shown.size:
        margin = 0.05 * np.ptp(shown) or 0.5
        axes.set_ylim(shown.min() - margin, shown.max() + margin)


def _pooled(rows: Sequence[Row], y: str) -> tuple[float, float, float]:
    """The mean of the rows' figures, and the lowest and the highest end of their intervals."""
    figures = np.array([np.broadcast_to(np.array(interval(row, y)), 3) for row in rows]) / _scale(y)
    return figures[:, 0].mean(), figures.min(), figures.max()


def _draw(
    axes: "Axes",
    rows: list[Row],
    x: str,
    y: str,
    places: dict[str, float],
    shift: float = 0,
    **look: Any,
) -> Any:
    """One curve, and its handle for the legend. Rows that `x` does not apply to give a level."""
    points, level = defaultdict(list), []
    for row in rows:
        has_no_codebook = x in _CODEBOOK_SIZES and row.get("track") in ("codebook-free", BOUND)
        if row.get(x) in places and not has_no_codebook:
            points[places[row[x]] + shift].append(row)
        else:
            level.append(row)
    if level:
        plain: Any = look | {"marker": "", "linestyle": look["linestyle"] or "--"}
        handle: Any = axes.axhline(_pooled(level, y)[0], **plain)
    if points:
        along = sorted(points)
        value, low, high = np.array([_pooled(points[place], y) for place in along]).T
        bottom, top = axes.get_ylim()  # an open end runs off the axes
        reach = np.array(
            [value - low.clip(bottom - abs(bottom) / 2), high.clip(None, 2 * abs(top)) - value]
        )
        bars = reach.clip(0) if reach.any() else None
        handle = axes.errorbar(along, value, bars, capsize=1.5, elinewidth=0.6, **look).lines[0]
    return handle
