"""The optimisers' errors over the room, beside those of Aguiar et al. (arXiv:2405.01928)."""

import numpy as np
from matplotlib.figure import Figure

from ris_eval.figures.errors import plot_cdf, plot_map
from ris_eval.figures.sources import Finder, by_agent
from ris_eval.figures.style import COLUMN_IN, PAGE_IN, literal, paper_figure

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


def heat_maps(find: Finder) -> Figure:
    return plot_map(find("room-errors.csv"), width_in=PAGE_IN)


def histograms(find: Finder) -> Figure:
    errors = _errors_cm(find)
    with paper_figure(PAGE_IN) as figure:
        grid = figure.subplots(-(-len(errors) // 3), 3, sharex=True, sharey=True, squeeze=False)
        for axes, (agent, error) in zip(grid.flat, errors.items(), strict=False):
            share = np.full(len(error), 100 / len(error))
            axes.hist(error.clip(*_SPAN_CM), np.geomspace(*_SPAN_CM, 48), weights=share)
            axes.set(xscale="log", xlabel="error (cm)", ylabel="positions (%)")
            axes.set_title(literal(agent))
            axes.label_outer()
    return figure


def percentile_curves(find: Finder) -> Figure:
    """Our distributions, and in each method's own marker but larger, the paper's percentiles."""
    figure = plot_cdf(find("room-errors.csv"), title="Large marks are the paper's Table II")
    axes, agents = figure.axes[0], figure.legends[0].get_texts()
    for line, agent in zip(list(axes.lines), agents, strict=True):
        if paper_cm := TABLE_II_CM.get(agent.get_text()):
            (marks,) = axes.plot(np.divide(paper_cm, 100), np.divide(PERCENTILES, 100))
            marks.update_from(line)
            marks.set(linestyle="", markersize=8, markerfacecolor="none")
    return figure


def percentile_rows(find: Finder) -> list[list[str]]:
    """Table II in cm, with the paper's figures in brackets, and the share that is lost."""
    rows = [["Method", *(f"{each}th" for each in PERCENTILES), "Lost"]]
    for agent, error in _errors_cm(find).items():
        pairs = zip(np.percentile(error, PERCENTILES), TABLE_II_CM.get(agent, [0] * 4), strict=True)
        cells = [_digits(ours) + f" ({paper:g})" * bool(paper) for ours, paper in pairs]
        rows.append([agent, *cells, f"{np.mean(error > LOST_CM):.1%}"])
    return rows


def table_2(find: Finder) -> Figure:
    return _table("Percentiles of the error in cm (the paper's)", percentile_rows(find))


def table_3(find: Finder) -> Figure:
    rows = [["Method", "Here (s)", "The paper (s)"]]
    for agent, columns in by_agent(find("room.csv"), "seconds_per_episode").items():
        ours = _digits(columns["seconds_per_episode"].mean())
        rows.append([agent, ours, str(TABLE_III_S.get(agent, ""))])
    return _table("Time for one position, on different machines", rows)


def _errors_cm(find: Finder) -> dict[str, np.ndarray]:
    agents = by_agent(find("room-errors.csv"), "error_m")
    return {agent: 100 * columns["error_m"] for agent, columns in agents.items()}


def _table(title: str, rows: list[list[str]]) -> Figure:
    with paper_figure(PAGE_IN if len(rows[0]) > 3 else COLUMN_IN, title) as figure:
        figure.set_figheight(0.22 * len(rows))
        axes, (header, *body) = figure.subplots(), ([*map(literal, row)] for row in rows)
        table = axes.table(body, colLabels=header, bbox=(0, 0, 1, 1), cellLoc="center")  # type: ignore[arg-type]
        table.auto_set_font_size(False)
        table.set_fontsize(8)
        axes.set_axis_off()
    return figure


def _digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
