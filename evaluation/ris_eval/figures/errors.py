"""Single episodes' errors: their distribution, and where in the area they are made."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ris_eval.figures import style
from ris_eval.ranking import BOUND, CRITERIA, ranking_figure
from ris_eval.result import Result
from ris_eval.sheets import (
    Row,
    Sheet,
    Sources,
    Where,
    name_of,
    number,
    open_sources,
    read_csv,
    result_row,
    select,
)
from ris_gym.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STEPS = 2000
"""A CDF with more steps looks no different, and makes a larger file."""
_USERS_PER_CELL, _MOST_CELLS = 8, 10_000
_WIDE_RATIO = 30
"""Values that span more than this get a logarithmic scale."""


class Sample(NamedTuple):
    """The errors, or the rates, of one agent in one setting."""

    row: Row
    values: np.ndarray
    """(n,)."""
    outcome: tuple[str, str]
    """What the values are, and their unit."""
    positions: Callable[[], np.ndarray]
    """Gives each value's true position in metres, (..., 2) or (..., 3)."""


def plot_cdf(
    sources: Sources,
    *,
    where: Where = None,
    title: str | None = None,
    width_in: float = style.COLUMN_IN,
) -> "Figure":
    """The share of episodes at or below each error, with a curve for each result.

    `sources` are results, their files or folders, or the `NAME-errors.csv` of a sweep over a
    lattice. `where` keeps some of them, as in `{"task": "siso", "agent": ["vqc", "bayes"]}`.
    """
    samples = read_samples(sources, where)
    style.check_count(len(samples), style.MAX_LINES, "curves")
    low, high, logarithmic = _span([each.values for each in samples.values()])
    with style.paper_figure(width_in, title) as figure:
        axes, handles = figure.subplots(), {}
        for index, (name, sample) in enumerate(samples.items()):
            count = len(sample.values)
            kept = np.linspace(0, count - 1, min(count, _MOST_STEPS)).round().astype(int)
            values = np.sort(sample.values)[kept].clip(low / 2 if logarithmic else None)
            look = style.line_style(index)
            look |= style.BOUND_STYLE if sample.row.get("track") == BOUND else {}
            # Marks are staggered, so that curves which coincide can both be seen.
            marked = (np.arange(5) + (index + 0.5) / len(samples)) / 5 * len(kept)
            (handles[name],) = axes.step(
                np.append(values[0], values),
                np.append(0, (kept + 1) / count),
                where="post",
                markevery=[1 + int(each) for each in marked],
                **look,
            )
        axes.set(xscale="log" if logarithmic else "linear", xlabel=_label(samples), ylabel="CDF")
        axes.set(xlim=(low if logarithmic else 0, high), ylim=(0, 1.02))
        if logarithmic:
            style.plain_log_ticks(axes.xaxis)
        axes.grid()
        style.add_legend(figure, handles)
    return figure


def plot_map(
    sources: Sources,
    *,
    where: Where = None,
    title: str | None = None,
    width_in: float = style.COLUMN_IN,
) -> "Figure":
    """The error over the area, seen from above, with a panel for each result.

    It takes what `plot_cdf` takes. Users on a lattice have a cell each. Others are gathered in
    cells of about eight, which show their RMSE, or their mean rate. A cell with none stays white.
    """
    samples = read_samples(sources, where)
    style.check_count(len(samples), style.MAX_PANELS, "panels")
    maps = [_cells(each) for each in samples.values()]
    low, high, logarithmic = _span([image[np.isfinite(image)] for _, _, image in maps])
    size_m = [np.ptp(np.concatenate([each[axis] for each in maps])) for axis in (0, 1)]
    with style.paper_figure(width_in, title) as figure:
        panels = style.map_panels(figure, len(maps), size_m)
        panel_in = (width_in - 1) / panels[0].get_gridspec().ncols  # type: ignore[union-attr]
        for axes, name, (x_edges, y_edges, image) in zip(panels, samples, maps, strict=True):
            mesh = axes.pcolormesh(
                x_edges,
                y_edges,
                image.T.clip(low, high),
                norm="log" if logarithmic else "linear",
                vmin=low,
                vmax=high,
                edgecolors="face",  # or viewers show hairlines between the cells
                linewidth=0.1,
            )
            axes.set_title(style.literal(name, panel_in))
        ends = "both" if logarithmic else "max"
        bar = figure.colorbar(mesh, ax=panels, label=_label(samples), extend=ends, aspect=30)
        bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    return figure


def read_samples(sources: Sources, where: Where = None) -> dict[str, Sample]:
    """Each result's values, by a name that tells it from the others."""
    outcomes, files = open_sources(sources)
    samples = [_result_sample(each) for each in outcomes if isinstance(each, Result)]
    keys = dict.fromkeys(("agent", "task", "split", "seed"))
    for file in files:
        sheet = read_csv(file)
        if "error_m" not in sheet.rows[0]:
            raise InputError(
                f"{file} has no errors of single episodes. Expected results, or the "
                "NAME-errors.csv that a sweep with a `lattice` writes."
            )
        samples += _lattice_samples(sheet)
        keys |= dict.fromkeys([*sheet.keys, "file"])
    if not samples:
        raise InputError("Every agent failed, so there is nothing to draw.")
    kept = select(Sheet(list(keys), [each.row for each in samples]), where)
    samples = [each for each in samples if any(each.row is row for row in kept.rows)]
    if len({each.outcome for each in samples}) > 1:
        raise InputError("Expected errors or rates, not both. Keep one task with --task.")
    telling = [key for key in keys if key == "agent" or kept.varies(key)]
    named: dict[str, Sample] = {}
    for each in samples:
        name = name_of(each.row, telling)
        named[f"{name} ({len(named) + 1})" if name in named else name] = each
    return named


def _result_sample(result: Result) -> Sample:
    criterion = CRITERIA[ranking_figure(result)]
    values = np.ravel(criterion.outcomes(result))
    places = "positions" if result.rates is None else "starts"  # a rate covers a whole walk
    return Sample(result_row(result), values, criterion.outcome, lambda: getattr(result, places))


def _lattice_samples(sheet: Sheet) -> list[Sample]:
    groups = defaultdict(list)
    for row in sheet.rows:
        groups[tuple(row[key] for key in sheet.keys)].append(row)
    samples = []
    for rows in groups.values():
        numbers = np.array([[number(row, x) for x in ("x_m", "y_m", "error_m")] for row in rows])
        if not np.isfinite(numbers).all():
            raise InputError(f"{rows[0]['file']}: expected finite positions and errors.")
        row = {key: rows[0][key] for key in ("agent", *sheet.keys, "file")}
        samples.append(Sample(row, numbers[:, 2], ("error", "m"), numbers[:, :2].copy))
    return samples


def _label(samples: dict[str, Sample]) -> str:
    return "{} ({})".format(*next(iter(samples.values())).outcome)


def _span(samples: Sequence[np.ndarray]) -> tuple[float, float, bool]:
    """The range that holds all but the most extreme values, and whether it needs a log scale."""
    positive = [values[values > 0] for values in samples if (values > 0).any()]
    if not positive:
        return 0, 1, False
    lows, medians, highs = np.array([np.percentile(x, (1, 50, 99.8)) for x in positive]).T
    low, high = max(lows.min(), medians.min() / 1000), 1.05 * highs.max()
    logarithmic = bool(high > _WIDE_RATIO * medians.min())
    return (low if logarithmic else 0.0), high, logarithmic


def _cells(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges along x and along y, and the figure in each cell (along x, along y) or NaN."""
    x, y = sample.positions()[..., :2].reshape(-1, 2).round(9).T
    if len(x) != len(sample.values):
        raise InputError(f"The result of {sample.row['agent']} lacks a position for each error.")
    places = [np.unique(x), np.unique(y)]
    if len(places[0]) * len(places[1]) <= 4 * len(x):  # a lattice, though it may have holes
        edges = [_edges_around(each) for each in places]
    else:
        cells = min(_MOST_CELLS, len(x) / _USERS_PER_CELL)
        side = np.sqrt(np.ptp(x) * np.ptp(y) / cells)
        edges = [
            np.linspace(v.min(), v.max(), 1 + int(np.clip(np.ptp(v) / side, 1, cells + 1)))
            for v in (x, y)
        ]
    power = 2 if sample.outcome[0] == "error" else 1
    counts = np.histogram2d(x, y, edges)[0]
    sums = np.histogram2d(x, y, edges, weights=sample.values**power)[0]
    return edges[0], edges[1], (sums / np.where(counts, counts, np.nan)) ** (1 / power)


def _edges_around(places: np.ndarray) -> np.ndarray:
    """Halfway between neighbours. A place that has none gets a metre."""
    gaps = np.diff(places) if len(places) > 1 else np.ones(1)
    return np.append(places[0] - gaps[0] / 2, places + np.append(gaps, gaps[-1])[: len(places)] / 2)
