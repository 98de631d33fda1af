"""The cells of a leaderboard, whichever page or terminal shows them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ris_eval.ranking import Board, Standing

LEGEND = (
    "Errors are in metres, with 95% intervals. An agent's rank is one more than the number in its "
    "track whose mean squared error is smaller beyond doubt on the episodes that both played; = "
    "marks a tie. Nobody ranks above a tied agent that played more episodes. × bound divides the "
    "RMSE by the genie's, or in a room by the position error bound of the agent's probes. Rescored "
    "is the RMSE of the task's estimator on the agent's pilots. Bits (on the control link) and ms "
    "are for one episode. Training is in processor minutes."
)


class Cell(NamedTuple):
    text: str
    order: float | None = None
    """What a number sorts by."""
    interval: str = ""


class Column(NamedTuple):
    title: str
    cell: Callable[[Standing], Cell]
    numeric: bool = True


def metres(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:.3f}" if value >= 0.01 or value == 0 else f"{value:.1e}"


def _error(name: str) -> Callable[[Standing], Cell]:
    def cell(standing: Standing) -> Cell:
        value, low, high = standing.result.intervals[name]
        return Cell(metres(value), value, f"[{metres(low)}, {metres(high)}]")

    return cell


def _number(value: float | None, form: str, unit: float | None = 1) -> Cell:
    return Cell("") if value is None or not unit else Cell(format(value / unit, form), value / unit)


def _rank(standing: Standing) -> Cell:
    if standing.result.track == "bound":
        return Cell("")
    return Cell(f"{standing.rank}{'=' * bool(standing.tied_with)}", standing.rank)


def _agent(standing: Standing) -> Cell:
    result = standing.result
    marks = {"from": result.transferred_from, "with": result.request.estimator}
    return Cell(result.agent + "".join(f" ({word} {x})" for word, x in marks.items() if x))


def _ties(standing: Standing) -> Cell:
    return Cell(f"tied with {', '.join(standing.tied_with)}" if standing.tied_with else "")


def _over_bound(standing: Standing) -> Cell:
    rmse_m, bound_m = standing.result.rmse_m, standing.result.bound_rmse_m
    return _number(rmse_m, ".1e" if rmse_m >= 1000 * (bound_m or 0) else ".2f", bound_m)


def _rescored(standing: Standing) -> Cell:
    value = standing.result.rescored_rmse_m
    return Cell("" if value is None else metres(value), value)


COLUMNS = (
    Column("Track", lambda s: Cell(s.result.track), numeric=False),
    Column("#", _rank),
    Column("Agent", _agent, numeric=False),
    Column("RMSE", _error("rmse_m")),
    Column("Mean", _error("mean_m")),
    Column("Median", _error("median_m")),
    Column("90%", _error("p90_m")),
    Column("99%", _error("p99_m")),
    Column("× bound", _over_bound),
    Column("Rescored", _rescored),
    Column("Bits", lambda s: _number(s.result.control_bits, ",.0f")),
    Column("ms", lambda s: _number(s.result.seconds_per_episode, ".3f", 1e-3)),
    Column("Training", lambda s: _number(s.result.training_seconds, ".1f", 60)),
    Column("Episodes", lambda s: _number(s.result.episodes, ",.0f")),
    Column("Note", _ties, numeric=False),
)


def rows(board: Board) -> list[dict[str, Cell]]:
    """By column title. A failure has only a track, an agent, and its reason in the last column."""
    table = [{each.title: each.cell(s) for each in COLUMNS} for s in board.standings()]
    blank = {each.title: Cell("") for each in COLUMNS}
    for failure in board.failures:
        said = {"Track": "failed", "Agent": failure.agent, COLUMNS[-1].title: failure.failure}
        table.append(blank | {title: Cell(text) for title, text in said.items()})
    return table
