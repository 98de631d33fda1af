"""The leaderboard as one web page that needs no other file.

`page.html` holds every table and explanation. `page.js` adds what needs a script: showing one part
at a time, sorting, comparing and plotting, from the numbers that `_script_data` gives it.
"""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain, combinations, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ris_eval import columns
from ris_eval.columns import QUANTITIES, Cell
from ris_eval.pages import glossary
from ris_eval.pages.reproduce import Commands
from ris_eval.ranking import BOUND, CRITERIA, Board, Standing, compare, label
from ris_eval.result import TRACKS
from ris_eval.text import printable

_PERCENTILES = (0.5, 1, 2, *range(4, 98, 3), 98, 99, 99.5)
"""Where a distribution is sampled: enough for a smooth curve, at about 200 bytes a row."""
_PLOTTED = ("reward", "rate", "gain_db", "rmse_m", "mean_m", "median_m", "p90_m")
_COSTS = ("control_bits", "seconds_per_episode")
_OWN_IDS = "home top overview tasks tracks agents columns terms add-an-agent compare data arrow"
"""The ids in `page.html`, which no task may take as its address."""


class Row(NamedTuple):
    """One result, as the page shows it."""

    standing: Standing
    cells: dict[str, Cell]
    command: str


class Section(NamedTuple):
    """One board, as the page shows it."""

    id: str
    name: str
    board: Board
    quantities: list[str]
    rows: list[Row]

    def rows_of(self, agent: str) -> list[Row]:
        return [row for row in self.rows if row.standing.result.agent == agent]

    def tracks(self) -> dict[str, list[Row]]:
        tracks: dict[str, list[Row]] = {}
        for row in self.rows:
            tracks.setdefault(row.standing.result.track, []).append(row)
        return tracks


def web_page(boards: Sequence[Board], folder: Path) -> str:
    """The page for `boards`, whose results are saved in `folder`."""
    taken, commands = set(_OWN_IDS.split()), Commands(folder)
    sections = [_section(board, boards, taken, commands) for board in boards]
    agents = {name: _address(f"agent-{name}", taken) for name in _agents_in_order(sections)}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(
        sections=sections,
        agents=agents,
        agents_on=_agents_in_order,
        tracks=TRACKS,
        columns=columns,
        glossary=glossary,
        criteria=CRITERIA,
        data={"percentiles": _PERCENTILES, "boards": [_script_data(each) for each in sections]},
    )


def _section(board: Board, boards: Sequence[Board], taken: set[str], commands: Commands) -> Section:
    """Boards of one task are told apart by their streams, and the usual stream needs no mark."""
    usual = all((each.split, each.seed) == ("test", 0) for each in board.results)
    alone = sum(each.task == board.task for each in boards) == 1
    name = board.task if usual or alone else board.title
    rows = [Row(x, columns.cells(x), commands.of(x.result)) for x in board.standings()]
    quantities = [each for each in columns.shown_quantities(board) if each != "episodes"]
    return Section(_address(name, taken), name, board, quantities, rows)


def _address(name: str, taken: set[str]) -> str:
    """An id for `name` that is safe in a URL. It is added to those that are `taken`."""
    stem = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-")[:80] or "task"
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    address = next(each for each in candidates if each not in taken)
    taken.add(address)
    return address


def _agents_in_order(sections: Sequence[Section]) -> list[str]:
    """As they stand on the first board that they are on, with the bounds last."""
    places: dict[str, tuple[bool, int, float]] = {}
    for index, section in enumerate(sections):
        for result, _, overall, _ in section.board.standings():
            rank = overall.rank if overall else math.inf
            places.setdefault(result.agent, (result.track == BOUND, index, rank))
    return sorted(places, key=places.__getitem__)


def _script_data(section: Section) -> dict[str, Any]:
    board, results = section.board, [row.standing.result for row in section.rows]
    criterion = CRITERIA[board.ranked_by]
    plotted = [name for name in section.quantities if name in _PLOTTED]
    rows = []
    for result, _, overall, _ in board.standings():
        values = {name: QUANTITIES[name].of(result) for name in (*plotted, *_COSTS)}
        rows.append(
            {
                "agent": printable(result.agent),
                "label": printable(label(result)),
                "track": TRACKS.index(result.track),
                "rank": overall and overall.rank,
                "bound": result.track == BOUND,
                "values": {
                    name: _rounded(np.ravel(value) / QUANTITIES[name].scale, 4)
                    for name, value in values.items()
                    if value is not None
                },
                "spread": _rounded(np.percentile(criterion.outcomes(result), _PERCENTILES)),
            }
        )
    rivals = [index for index, result in enumerate(results) if result.track != BOUND]
    pairs = {}
    for first, second in combinations(rivals, 2):
        lead, wins, losses, episodes = compare(results[first], results[second])
        percents = (round(100 * wins), round(100 * losses))
        pairs[f"{first} {second}"] = [*_rounded(lead, 2), *percents, episodes]
    return {
        "id": section.id,
        "name": printable(section.name),
        "figure": QUANTITIES[board.ranked_by][:2],
        "outcome": criterion.outcome,
        "plotted": criterion.plotted,
        "axes": {name: QUANTITIES[name][:2] for name in plotted},
        "rows": rows,
        "pairs": pairs,
    }


def _rounded(values: Iterable[float], digits: int = 3) -> list[float | None]:
    """JSON has no infinity, so an open end of an interval is null."""
    return [float(f"{x:.{digits}g}") if math.isfinite(x) else None for x in values]
