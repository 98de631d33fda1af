"""The optimisers' errors over the room, beside those of Aguiar et al. (arXiv:2405.01928)."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ris_eval.figures.sources import Sources, by_agent

PERCENTILES = (50, 75, 85, 90)
TABLE_II_CM = {
    "pso": (0.0025, 366.7, 424.2, 529.3),
    "ga": (3.6, 7.5, 13.0, 43.4),
    "guided-pso": (0.0005, 0.0016, 276.4, 381.2),
    "ga-pso": (0.0005, 0.0016, 0.4492, 29.1),
    "gradient": (127.0, 353.3, 410.1, 445.2),
}
TABLE_III_S = {"pso": 42.8, "ga": 42.4, "guided-pso": 66.9, "ga-pso": 64.2, "gradient": 68.1}
LOST_CM = 30
_SPAN_CM = (1e-6, 2e3)


def heat_maps(find: Sources) -> Figure:
    agents = by_agent(find("room-errors.csv"), "x_m", "y_m", "error_m")
    figure, panels = _panels(agents, (9, 6.2))
    for axes, columns in zip(panels, agents.values(), strict=True):
        (x, across), (y, up) = (np.unique(columns[k], return_inverse=True) for k in ("x_m", "y_m"))
        image = np.full((len(y), len(x)), np.nan)
        image[up, across] = (100 * columns["error_m"]).clip(*_SPAN_CM)
        mesh = axes.pcolormesh(x, y, image, norm=LogNorm(*_SPAN_CM), cmap="turbo", rasterized=True)
        axes.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
        axes.label_outer()
    figure.colorbar(mesh, ax=panels, label="error (cm)")
    return figure


def histograms(find: Sources) -> Figure:
    errors = _errors_cm(find)
    figure, panels = _panels(errors, (9, 5))
    for axes, error in zip(panels, errors.values(), strict=True):
        share = np.full(len(error), 100 / len(error))
        axes.hist(error.clip(*_SPAN_CM), np.geomspace(*_SPAN_CM, 48), weights=share)
        axes.set(xscale="log", xlabel="error (cm)", ylabel="positions (%)")
        axes.label_outer()
    return figure


def percentile_curves(find: Sources) -> Figure:
    figure, levels = Figure(figsize=(6, 4.4), layout="constrained"), np.linspace(1, 100, 400)
    axes = figure.subplots()
    for agent, error in _errors_cm(find).items():
        (line,) = axes.plot(levels, np.percentile(error, levels).clip(*_SPAN_CM), label=agent)
        if agent in TABLE_II_CM:
            axes.plot(PERCENTILES, TABLE_II_CM[agent], "x", color=line.get_color())
    axes.set(yscale="log", xlabel="percentile", ylabel="error (cm)")
    axes.set_title("Errors over the room (crosses: the paper's Table II)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def percentile_rows(find: Sources) -> list[list[str]]:
    """Table II in cm, with the paper's figures in brackets, and the share that is lost."""
    rows = [["Method", *(f"{each}th" for each in PERCENTILES), "Lost"]]
    for agent, error in _errors_cm(find).items():
        pairs = zip(np.percentile(error, PERCENTILES), TABLE_II_CM.get(agent, [0] * 4), strict=True)
        cells = [_digits(ours) + f" ({paper:g})" * bool(paper) for ours, paper in pairs]
        rows.append([agent, *cells, f"{np.mean(error > LOST_CM):.1%}"])
    return rows


def table_2(find: Sources) -> Figure:
    return _table("Percentiles of the error in cm (the paper's)", percentile_rows(find))


def table_3(find: Sources) -> Figure:
    rows = [["Method", "Here (s)", "The paper (s)"]]
    for agent, columns in by_agent(find("room.csv"), "seconds_per_episode").items():
        ours = _digits(columns["seconds_per_episode"].mean())
        rows.append([agent, ours, str(TABLE_III_S.get(agent, ""))])
    return _table("Time for one position, on different machines", rows)


def _errors_cm(find: Sources) -> dict[str, np.ndarray]:
    agents = by_agent(find("room-errors.csv"), "error_m")
    return {agent: 100 * columns["error_m"] for agent, columns in agents.items()}


def _panels(titles: dict, size: tuple[float, float]) -> tuple[Figure, list]:
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(-(-len(titles) // 3), 3, sharex=True, sharey=True, squeeze=False)
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set_title(title, parse_math=False)
    return figure, list(grid.flat[: len(titles)])


def _table(title: str, rows: list[list[str]]) -> Figure:
    figure = Figure(figsize=(1.6 * len(rows[0]), 0.3 * len(rows) + 0.5), layout="constrained")
    axes = figure.subplots()
    table = axes.table(rows[1:], colLabels=rows[0], bbox=(0, 0, 1, 1), cellLoc="center")  # type: ignore[arg-type]
    table.auto_set_font_size(False)
    axes.set_title(title)
    axes.set_axis_off()
    return figure


def _digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
