"""Tables for the terminal."""

from collections.abc import Collection, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ris_eval.text import printable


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
