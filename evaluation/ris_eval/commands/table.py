"""`ris-gym table`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import selection


def run(
    inputs: Annotated[
        list[Path], Argument(help="Result files, leaderboard folders, or the CSV files of sweeps.")
    ],
    format: Annotated[
        str | None, Option(help="latex, markdown or csv; default by --out, or else markdown.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option("--column", help="A figure such as p99_m, in place of the usual. May be repeated."),
    ] = None,
    tasks: selection.Tasks = None,
    agents: selection.Agents = None,
    where: selection.Conditions = None,
    out: Annotated[Path | None, Option(help="The file to write; default standard output.")] = None,
    overwrite: selection.Overwrite = False,
) -> None:
    """Write results or a sweep as a table in LaTeX, Markdown or CSV."""
    from ris_eval.tabulating import table
    from ris_gym.core.storage import write_atomically

    by_suffix = {".tex": "latex", ".csv": "csv"}.get(out.suffix.lower() if out else "", "markdown")
    kept = selection.where(tasks, agents, where)
    text = table(inputs, format or by_suffix, columns=columns or (), where=kept)
    if out is None:
        print(text, end="")
    else:
        write_atomically(out, text.encode(), overwrite)
        print(out)
