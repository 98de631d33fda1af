"""The input of plots and tables: results and the CSV files of sweeps, as rows of one kind."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ris_eval.columns import QUANTITIES
from ris_eval.ranking import boards_of, label, task_of
from ris_eval.records import load_result, result_files
from ris_eval.result import Failure, Result
from ris_eval.statistics import Interval
from ris_eval.text import cell_text
from ris_gym.core.errors import InputError, one_of
from ris_gym.core.files.access import reading
from ris_gym.core.files.names import Quantity
from ris_gym.core.files.table import TABLE_SUFFIXES, Table

_OUTCOMES = {*QUANTITIES, "x_m", "y_m", "z_m", "error_m", "failure"} - {"episodes"}
_REPORTED = ("estimator", "episodes", "split", "seed", "training_episodes", "surface_count")
"""Every sweep has these columns. They stand before the outcomes only if they are in its grid."""
_NEVER_KEYS = ("track", "rank", "overall", "snr_db", "note", "flexible_network")

Source = str | os.PathLike[str] | Result | Failure
Sources = Source | Iterable[Source | Iterable[Source]]
"""Results, their files or folders, the CSV files of sweeps, or what `sweep` returns."""
Where = Mapping[str, Any] | None
"""Keeps the rows in which each of these columns has the given value, or one of a list."""
Row = dict[str, str]
"""Cells by the name of their column. They are text, so that names stay as they were written."""


class Sheet(NamedTuple):
    """Rows, and the names of the columns that say what was run."""

    keys: list[str]
    rows: list[Row]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    def values(self, name: str) -> list[str]:
        """The distinct cells of a column, in the order in which they come."""
        return list(dict.fromkeys(row.get(name, "") for row in self.rows))

    def varies(self, name: str) -> bool:
        return len(self.values(name)) > 1


def read_sheet(sources: Sources, where: Where = None) -> Sheet:
    """One row for each result and each point of a sweep. Results are ranked on their boards."""
    outcomes, files = open_sources(sources)
    sheets = [_ranked_sheet(outcomes), *map(read_csv, files)]
    keys = list(dict.fromkeys(key for sheet in sheets if sheet.rows for key in sheet.keys))
    return select(Sheet(keys, [row for sheet in sheets for row in sheet.rows]), where)


def open_sources(sources: Sources) -> tuple[list[Result | Failure], list[Path]]:
    """The results that `sources` hold, and the CSV files among them."""
    outcomes: list[Result | Failure] = []
    files = []
    for source in _each_source(sources):
        if isinstance(source, Result | Failure):
            outcomes.append(source)
        elif source.is_dir():
            if not (found := result_files(source)):
                raise InputError(f"{source} holds no results of a leaderboard.")
            outcomes += map(load_result, found)
        elif source.suffix.lower() in TABLE_SUFFIXES:
            files.append(source)
        elif source.suffix.lower() == ".toml":
            raise InputError(f"{source}: expected the CSV file that `ris-gym sweep` makes of it.")
        else:
            outcomes.append(load_result(source))
    if not outcomes and not files:
        raise InputError("Expected at least one result, folder of results or CSV file of a sweep.")
    return outcomes, files


def _each_source(sources: Any) -> Iterator[Path | Result | Failure]:
    if isinstance(sources, Result | Failure):
        yield sources
    elif isinstance(sources, str | os.PathLike):
        yield Path(sources)
    elif hasattr(sources, "csv"):  # what `sweep` returns holds the same results twice
        yield Path(sources.csv)
    elif isinstance(sources, Iterable) and not isinstance(sources, Mapping):
        for source in sources:
            yield from _each_source(source)
    else:
        raise InputError(f"Expected results or the paths of files, got {type(sources).__name__}.")


def read_csv(path: Path) -> Sheet:
    """A file that `ris-gym sweep` wrote, or a spreadsheet's copy. Rows gain the column `file`."""
    with reading(path) as file:
        table = Table(file, [Quantity("agent")])
        cells = {name.lower().replace(" ", "_"): own for name, own in table.other_columns()}
        cells = {"agent": table.text("agent")} | cells
        if not _OUTCOMES.intersection(cells):
            raise InputError("Expected the columns that `ris-gym sweep` writes, such as `rmse_m`.")
    rows = [
        dict(zip(cells, map(cell_text, row), strict=True), file=str(path))
        for row in zip(*cells.values(), strict=True)
    ]
    first_outcome = next(index for index, name in enumerate(cells) if name in _OUTCOMES)
    reported = {*_OUTCOMES, *_REPORTED, *(end for name in _OUTCOMES for end in ends_of(name))}
    keys = [x for index, x in enumerate(cells) if index < first_outcome or x not in reported]
    return Sheet([name for name in keys if name not in _NEVER_KEYS], rows)


def result_row(result: Result) -> Row:
    """What was run and what came of it, under the names that a sweep's CSV has."""
    name = label(replace(result, flexible_network=False))  # one curve, whichever network played
    row: dict[str, Any] = {"task": result.task, "track": result.track, "agent": name}
    row |= figures_of(result, QUANTITIES) | {"split": result.split, "seed": result.seed}
    return {name: str(value) for name, value in (row | _settings(result)).items()}


def figures_of(result: Result, names: Iterable[str]) -> dict[str, float]:
    """Those of the named `QUANTITIES` that a result has, each with the ends of its interval."""
    figures: dict[str, float] = {}
    for name in names:
        value = QUANTITIES[name].of(result)
        if isinstance(value, Interval):
            figures |= zip((name, *ends_of(name)), value, strict=True)
        elif value is not None:
            figures[name] = value
    return figures


def _settings(result: Result) -> dict[str, Any]:
    """The numbers of the scenario and the codebook, which a curve may be drawn against."""
    values = dict(result.scenario) | {"codebook_size": result.request.codebook_size}
    values["surface_count"] = result.scenario.surface_count
    return {name: value for name, value in values.items() if type(value) in (int, float)}


def _ranked_sheet(outcomes: Sequence[Result | Failure]) -> Sheet:
    rows: list[Row] = []
    for board in boards_of(outcomes):
        for result, place, overall, note in board.standings():
            row = {"task": "", "track": "", "rank": str(place or "")} | result_row(result)
            rows.append(
                row | {"overall": str(overall or ""), "ranked_by": board.ranked_by, "note": note}
            )
        rows += [each.model_dump() for each in board.failures]
    results = [each for each in outcomes if isinstance(each, Result)]
    keys = ["agent", "split", "seed", "task"]
    if len({task_of(each).name for each in results}) == 1:  # variants of one task are a sweep
        keys[1:1] = dict.fromkeys(name for each in results for name in _settings(each))
    return Sheet(keys, rows)


def select(sheet: Sheet, where: Where) -> Sheet:
    """The rows that meet `where`. Asking for a value that no row has is a mistake."""
    for name, wanted in (where or {}).items():
        one_of("column", name, sheet.columns)
        values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        kept = {_spelling(name, str(value), sheet.values(name)) for value in values}
        sheet = Sheet(sheet.keys, [row for row in sheet.rows if row.get(name, "") in kept])
    if not sheet.rows:
        raise InputError("Expected at least one row, and none is left.")
    return sheet


def _spelling(name: str, value: str, cells: list[str]) -> str:
    """The cell that stands for `value`: 25 is written 25.0 where it is a power."""
    same = (x for x in cells if as_number(x) is not None and as_number(x) == as_number(value))
    return value if value in cells else one_of(name, next(same, value), cells)


def as_number(cell: str) -> float | None:
    """A cell's value, or None if it is empty or text."""
    try:
        return float(cell)
    except ValueError:
        return None


def number(row: Row, name: str) -> float:
    """A cell that must be a number."""
    value = as_number(row.get(name, ""))
    if value is None or value != value:
        where = f"{row['file']}: " if "file" in row else ""
        raise InputError(
            f"{where}Expected a number as the {name} of {row['agent']}, got {row.get(name, '')!r}."
        )
    return value


def ends_of(name: str) -> tuple[str, str]:
    """The columns of a figure's interval: `rmse_low_m` and `rmse_high_m` for `rmse_m`."""
    stem, unit = (name[:-2], "_m") if name.endswith("_m") else (name, "")
    return f"{stem}_low{unit}", f"{stem}_high{unit}"


def interval(row: Row, name: str) -> Interval | float | None:
    """A row's figure, with its interval if it has one."""
    if not row.get(name):
        return None
    if all(row.get(end) for end in ends_of(name)):
        return Interval(*(number(row, each) for each in (name, *ends_of(name))))
    return number(row, name)


def name_of(row: Row, keys: Sequence[str]) -> str:
    """What tells a row from others that differ in `keys`, as in "vqc, pilots = 4"."""
    bare = ("agent", "task", "scenario", "file")
    return ", ".join(row[k] if k in bare else f"{k} = {row[k]}" for k in keys if row.get(k))
