"""Laying out a table of text: in the terminal, and as Markdown, LaTeX or CSV."""

import csv
import io
import re
from collections.abc import Collection, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ris_eval.text import NUMBER, plain_cell, plain_latex, plain_markdown, printable


def print_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[str] = ()
) -> None:
    """Print to standard output. Text wraps to the terminal, but figures are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        side = "right" if name in numeric else "left"
        table.add_column(name, justify=side, no_wrap=bool(numeric) or not index)  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(highlight=False)
    console.print(Text(printable(title), style="bold"), soft_wrap=True)
    if numeric or not console.is_terminal:
        console.width = 1000
    console.print(table)


Rows = Sequence[Sequence[str]]
_FIGURES = re.compile(r"[-−+∞=\d.,e ]*(\[[-−+∞\d.,e ]*\])?")
"""A number with its interval. Markdown finds no markup in one, so it is left easy to read."""


def markdown_table(header: Sequence[str], rows: Rows, numeric: Collection[str] = ()) -> str:
    """A pipe table. The columns whose headings are in `numeric` are set flush right."""
    lines = [
        [cell if _FIGURES.fullmatch(cell) or cell == "#" else plain_markdown(cell) for cell in row]
        for row in (header, *rows)
    ]
    lines.insert(1, ["--:" if name in numeric else "---" for name in header])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def latex_table(header: Sequence[str], rows: Rows, numeric: Collection[str] = ()) -> str:
    """A `tabular` to put in a `table` of one's own. It needs no package."""
    sides = "".join("r" if name in numeric else "l" for name in header)
    head = " & ".join(map(plain_latex, header)) + r" \\"
    setters = [_latex_figures if name in numeric else plain_latex for name in header]
    body = [" & ".join(f(x) for f, x in zip(setters, row, strict=True)) + r" \\" for row in rows]
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex_figures(cell: str) -> str:
    """Minus signs and powers of ten are set as mathematics."""

    def mathematics(number: re.Match[str]) -> str:
        digits, _, power = number[0].partition("e")
        if power:
            return rf"${digits}{{\times}}10^{{{int(power)}}}$"
        return f"${digits}$" if digits.startswith("-") else digits

    written = plain_latex(cell)
    return NUMBER.sub(mathematics, written) if _FIGURES.fullmatch(cell) else written


def csv_table(header: Sequence[str], rows: Rows) -> str:
    """Comma-separated values, in which a spreadsheet finds no formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(plain_cell, row) for row in (header, *rows))
    return text.getvalue()
