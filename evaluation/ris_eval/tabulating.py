"""`table`: results and sweeps as a table for a paper."""

from collections.abc import Sequence

from ris_eval.columns import QUANTITIES, heading, is_numeric, number_cell
from ris_eval.ranking import CRITERIA
from ris_eval.sheets import Row, Sheet, Sources, Where, as_number, ends_of, interval, read_sheet
from ris_eval.tables import csv_table, latex_table, markdown_table
from ris_gym.core.errors import InputError, one_of

FORMATS = ("markdown", "latex", "csv")
_USUAL = ("rate", "gain_db", "rmse_m", "median_m", "p90_m", "bound_rmse_m", "control_bits")
"""The figures of a printed table unless others are asked for, as far as the rows have them."""


def table(
    sources: Sources,
    format: str = "markdown",
    *,
    columns: Sequence[str] = (),
    where: Where = None,
) -> str:
    """The text of a table with a row for each result, or for each point of a sweep.

    `sources` are results, their files or folders, or the CSV files of sweeps. `format` is
    `markdown`, `latex` or `csv`. `columns` names the figures, such as `p99_m`, in place of the
    usual ones. `where` keeps some rows, as in `{"task": "siso", "agent": ["vqc", "bayes"]}`.
    """
    one_of("format", format, FORMATS)
    sheet = read_sheet(sources, where)
    if "error_m" in sheet.columns:
        raise InputError("Expected a sweep's own CSV file, not the one with each user's error.")
    asked = [columns] if isinstance(columns, str) else columns
    figures = [one_of("column", name, sheet.columns) for name in asked]
    figures = figures or _usual_figures(sheet, every=format == "csv")
    names = list(dict.fromkeys([*_labels(sheet), *figures, *{"failure"} & {*_filled(sheet)}]))
    if format == "csv":
        names = [x for name in names for x in (name, *ends_of(name)) if x in sheet.columns]
        return csv_table(names, [[row.get(name, "") for name in names] for row in sheet.rows])
    with_interval = {*CRITERIA, *figures[:1]}
    rows = [[_cell(row, name, name in with_interval) for name in names] for row in sheet.rows]
    numeric = [heading(name) for name in names if is_numeric(name) or _all_numbers(sheet, name)]
    write = latex_table if format == "latex" else markdown_table
    return write([heading(name) for name in names], rows, numeric)


def _labels(sheet: Sheet) -> list[str]:
    """The columns that tell the rows apart. A result's task already names its settings."""
    swept = Sheet(sheet.keys, [row for row in sheet.rows if "file" in row])
    keys = [key for key in sheet.keys if key not in ("agent", "episodes") and swept.varies(key)]
    done = Sheet(sheet.keys, [row for row in sheet.rows if not row.get("failure")])
    first = ["task"] * sheet.varies("task") + ["track", "rank"] * ("rank" in sheet.columns)
    last = [name for name in ("episodes", "split", "seed", "file") if done.varies(name)]
    return [*first, "agent", *keys, *last]


def _usual_figures(sheet: Sheet, every: bool) -> list[str]:
    filled = _filled(sheet)
    if every:
        return [x for x in ("overall", *QUANTITIES, "snr_db", "note") if x in filled]
    names = [*sheet.values("ranked_by"), *_USUAL]
    return [name for name in names if name in filled]


def _filled(sheet: Sheet) -> list[str]:
    return [name for name in sheet.columns if any(sheet.values(name))]


def _all_numbers(sheet: Sheet, name: str) -> bool:
    """Whether a column holds settings that are numbers. A name of digits is still text."""
    is_name = name in ("agent", "task", "scenario", "codebook", "failure")
    return not is_name and all(as_number(x) is not None for x in filter(None, sheet.values(name)))


def _cell(row: Row, name: str, with_interval: bool) -> str:
    if name not in QUANTITIES:
        return row.get(name, "")
    cell = number_cell(name, interval(row, name))
    return cell.with_interval if with_interval else cell.text
