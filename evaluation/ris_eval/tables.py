"""Results as ranked tables, for the terminal and for Markdown."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ris_eval.result import TRACKS, Result
from ris_eval.text import plain_markdown, printable

HEADER = ("Track", "#", "Agent", "RMSE (m)", "±", "Mean", "Median", "90%", "Bits", "ms")
LEGEND = (
    "Ranks are by RMSE, within a track. ± is one standard error, and 90% the 90th percentile. "
    "Bits (on the control link) and ms are for one episode."
)
_TEXT_COLUMNS = ("Track", "Agent")

Rows = Sequence[Sequence[str]]


def ranked_rows(results: Sequence[Result]) -> Rows:
    """One row for each result of a task, by track and then by RMSE."""
    rows = []
    for result in sorted(results, key=lambda each: (TRACKS.index(each.track), each.rmse_m)):
        ahead = sum(each.track == result.track and each.rmse_m < result.rmse_m for each in results)
        origin = f" (from {result.transferred_from})" if result.transferred_from else ""
        rows.append(
            [
                result.track,
                "" if result.track == "bound" else str(ahead + 1),
                result.agent + origin,
                _metres(result.rmse_m),
                _metres(result.rmse_standard_error_m),
                *map(_metres, (result.mean_m, result.median_m, result.p90_m)),
                f"{result.control_bits:,}",
                f"{result.seconds_per_episode * 1e3:.3f}",
            ]
        )
    return rows


def caption(result: Result) -> str:
    """The task and the episodes that a table is about."""
    return f"{result.task}: {result.episodes:,} {result.split} episodes, seed {result.seed}"


def print_table(title: str, header: Sequence[str], rows: Rows, numeric: bool = False) -> None:
    """Print to standard output. Text wraps to the terminal, but figures are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        right = numeric and name not in _TEXT_COLUMNS
        table.add_column(name, justify="right" if right else "left", no_wrap=numeric or not index)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(highlight=False)
    console.print(Text(printable(title), style="bold"), soft_wrap=True)
    if numeric or not console.is_terminal:
        console.width = 1000
    console.print(table)


def markdown_table(rows: Rows) -> str:
    """`ranked_rows` as a Markdown table."""
    rule = ["---" if name in _TEXT_COLUMNS else "--:" for name in HEADER]
    lines = [HEADER, rule, *([plain_markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _metres(value: float) -> str:
    return f"{value:.3f}" if value >= 1e-3 else f"{value:.1e}"
