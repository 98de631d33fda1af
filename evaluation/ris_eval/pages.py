"""A leaderboard in the terminal, in Markdown and as a web page."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from ris_eval.columns import COLUMNS, LEGEND, Cell, rows
from ris_eval.ranking import Board
from ris_eval.tables import print_table
from ris_eval.text import plain_markdown, printable
from ris_gym.core.storage import write_atomically

MARKDOWN, HTML = "LEADERBOARD.md", "leaderboard.html"


def print_board(board: Board) -> None:
    """Narrower than the pages: one interval, no empty column, and the failures' reasons below."""
    table = rows(board)
    shown = [c for c in COLUMNS[:-1] if c.title != "99%" and any(r[c.title].text for r in table)]
    lines = [[_joined(r[c.title], c.title == "RMSE") for c in shown] for r in table]
    print_table(board.title, [c.title for c in shown], lines, [c.title for c in shown if c.numeric])
    for each in board.failures:
        print(printable(f"Failed: {each.agent}: {each.failure}"))


def write_pages(boards: Sequence[Board], folder: Path) -> None:
    """Replace both pages. They hold nothing that the results beside them do not."""
    blocks, sections = ["# Leaderboard", LEGEND], []
    for board in boards:
        table = rows(board)
        blocks += [f"## {plain_markdown(board.title)}", _markdown(table)]
        sections.append(f"<h2>{escape(printable(board.title))}</h2>\n{_html(table)}")
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    page = template.substitute(legend=escape(LEGEND), boards="\n".join(sections))
    write_atomically(folder / MARKDOWN, ("\n\n".join(blocks) + "\n").encode(), overwrite=True)
    write_atomically(folder / HTML, page.encode(), overwrite=True)


def _joined(cell: Cell, with_interval: bool = True) -> str:
    return f"{cell.text} {cell.interval}".strip() if with_interval else cell.text


def _markdown(table: list[dict[str, Cell]]) -> str:
    lines = [[each.title for each in COLUMNS], ["--:" if c.numeric else "---" for c in COLUMNS]]
    lines += [
        [_joined(r[c.title]) if c.numeric else plain_markdown(r[c.title].text) for c in COLUMNS]
        for r in table
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _html(table: list[dict[str, Cell]]) -> str:
    kinds = [' class="number"' * each.numeric for each in COLUMNS]
    head = "".join(
        f"<th{kind}><button>{escape(each.title)}</button></th>"
        for kind, each in zip(kinds, COLUMNS, strict=True)
    )
    body = "\n".join(f"<tr>{''.join(map(_html_cell, kinds, row.values()))}</tr>" for row in table)
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"


def _html_cell(kind: str, cell: Cell) -> str:
    order = "" if cell.order is None else f' data-order="{cell.order:.6g}"'
    interval = cell.interval and f"<small>{cell.interval}</small>"
    return f"<td{kind}{order}>{escape(printable(cell.text))}{interval}</td>"
