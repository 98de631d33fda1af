"""A leaderboard in the terminal, in Markdown and as a web page."""

from collections.abc import Sequence
from pathlib import Path

from ris_eval.columns import (
    LEGEND,
    Cell,
    cells,
    heading,
    is_numeric,
    shown_quantities,
    verdict,
)
from ris_eval.pages import glossary
from ris_eval.ranking import Board
from ris_eval.tables import markdown_table, print_table
from ris_eval.text import plain_markdown, printable
from ris_gym.core.storage import write_atomically

MARKDOWN, HTML = "LEADERBOARD.md", "leaderboard.html"


def print_board(board: Board) -> None:
    """Narrower than the pages: only the first figures have intervals, and notes go below."""
    names = ["track", "rank", "agent", *(x for x in shown_quantities(board) if x != "p99_m")]
    lines = [
        [row[x].with_interval if x in (board.ranked_by, "rmse_m") else row[x].text for x in names]
        for row in _rows(board, names)
    ]
    title = board.title + " (saturated)" * board.saturated
    print_table(title, [heading(x) for x in names], lines, _numeric(names))
    notes = [verdict(board)]
    notes += [
        f"{cells(each)['agent'].text}: {each.note}" for each in board.standings() if each.note
    ]
    notes += [f"Failed: {each.agent}: {each.failure}" for each in board.failures]
    for note in filter(None, notes):
        print(printable(note))


def write_pages(boards: Sequence[Board], folder: Path) -> None:
    """Replace both pages. They hold no figure that the results beside them do not."""
    from ris_eval.pages.web import web_page

    pages = {MARKDOWN: _markdown(boards), HTML: web_page(boards, folder)}
    for name, page in pages.items():
        write_atomically(folder / name, page.encode(), overwrite=True)


def _markdown(boards: Sequence[Board]) -> str:
    more = f"[{HTML}]({HTML}) explains every agent and column, and has plots and comparisons."
    blocks = ["# Leaderboard", f"{glossary.PROBLEM} {more}", LEGEND]
    for board in boards:
        names = ["track", "rank", "agent", "overall", *shown_quantities(board), "note"]
        lines = [[row[name].with_interval for name in names] for row in _rows(board, names)]
        about = [glossary.describe_task(board), glossary.describe_ranking(board)]
        blocks += [
            f"## {plain_markdown(board.title)}",
            plain_markdown(" ".join(filter(None, about))),
            plain_markdown(verdict(board)),
            markdown_table([heading(x) for x in names], lines, _numeric(names)).rstrip(),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _rows(board: Board, names: Sequence[str]) -> list[dict[str, Cell]]:
    """A failure has only a track, an agent, and its reason as the note."""
    rows = [cells(each) for each in board.standings()]
    for each in board.failures:
        said = {"track": Cell("failed"), "agent": Cell(each.agent), "note": Cell(each.failure)}
        rows.append(dict.fromkeys(names, Cell()) | said)
    return rows


def _numeric(names: Sequence[str]) -> list[str]:
    return [heading(name) for name in names if is_numeric(name)]
