"""Error against one setting, with a curve for each agent."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from ris_eval.figures.sources import by_agent

_ORDER = ("vqc", "lstm", "dnn-learned", "dnn-random", "bcrlb-gd", "bayes", "random", "best-fixed")


def curves(path: Path, key: str, label: str, title: str, log_x: bool = False) -> Figure:
    """RMSE with its 95% interval. An agent with one point is a level line."""
    figure = Figure(figsize=(5.6, 4), layout="constrained")
    axes, ticks = figure.subplots(), set[float]()
    agents = by_agent(path, key, "rmse_m", "rmse_low_m", "rmse_high_m", "training_episodes")
    if budget := max(columns.pop("training_episodes").max() for columns in agents.values()):
        title += f"\nnetworks trained on up to {budget:,.0f} episodes"
    order = [*_ORDER, *agents]
    for agent, columns in agents.items():
        x, rmse, low, high = np.array([*columns.values()])[:, np.argsort(columns[key])]
        style = {"color": f"C{order.index(agent) % 10}", "label": agent.replace("$", r"\$")}
        if len(x) == 1:
            axes.axhline(rmse[0], linestyle="--", **style)  # type: ignore[arg-type]
            continue
        marker = "osD^vPX*"[order.index(agent) % 8]
        axes.errorbar(x, rmse, (rmse - low, high - rmse), marker=marker, capsize=2, **style)  # type: ignore[arg-type]
        ticks.update(x)
    axes.set(title=title, xlabel=label, ylabel="RMSE (m)", yscale="log")
    if log_x:
        axes.set_xscale("log")
    else:
        axes.set_xticks(sorted(ticks))
    narrow = np.divide(*axes.get_ylim()) > 0.3
    axes.yaxis.set_major_locator(
        LogLocator(subs=[n / 2 for n in range(2, 20)] if narrow else (1, 2, 3, 5))
    )
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    figure.legend(
        loc="outside lower center", ncols=3 if len(agents) > 4 else 4, frameon=False, fontsize=9
    )
    return figure
