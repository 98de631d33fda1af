"""CSV files as people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text
from ris_gym.core.files.names import Quantity, find_quantities, present

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_PYTHON_SPELLING = str.maketrans("iIJ−,", "jjj-.", " \u00a0*")
_WHOLE_WITH_POINT = re.compile(r"^(\d+)\.0$")
_GAPS = {"", "-", "–", "na", "n/a", "#n/a", "#nv", "nan", "null", "none", "-inf", "-infinity"}
"""How people and programs write that there is no value."""
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Table:
    """The documented quantities in a CSV file, whatever its separator.

    The columns are found by `find_quantities`. Title rows and empty rows are passed over.
    """

    def __init__(self, file: Path, quantities: Collection[Quantity]) -> None:
        lines = io.StringIO(read_text(file, MAX_BYTES)).readlines()
        try:
            start, self._separator, self._names = _find_header(lines, quantities)
            self._found = find_quantities(quantities, self._names, "column")
            reader = csv.reader(lines[start:], delimiter=self._separator, skipinitialspace=True)
            numbered = [(start + reader.line_num, list(map(str.strip, row))) for row in reader]
        except csv.Error as error:
            raise InputError(f"It cannot be read as CSV: {error}.") from error
        rows = {n: row for n, row in numbered if any(row)}
        if not rows:
            raise InputError("It has a header, but no rows.")
        for line, row in rows.items():
            if any(row[len(self._names) :]):
                raise InputError(
                    f"Line {line} has more cells than the header's {len(self._names)}. With "
                    "decimal commas, separate the columns by semicolons."
                )
            row += [""] * (len(self._names) - len(row))
        self.lines = list(rows)
        """Each row's line in the file, from 1."""
        self._rows, self._marks = list(rows.values()), dict[str, str]()

    def has(self, name: str) -> bool:
        """Whether the file has this quantity."""
        return name in self._found

    def spelling(self, name: str) -> str:
        """The one of its documented names under which the file has this quantity."""
        return self._found[name].spelling

    def text(self, name: str) -> list[str]:
        """The cells of a quantity that fills one column, none of which may be empty."""
        (column,), *others = self._found[name].places
        if others:
            raise InputError(f"Expected one column `{name}`, found {1 + len(others)}.")
        return self._cells(column)

    def labels(self, name: str) -> list[str]:
        """As `text`, but a label that is written in two ways takes its first spelling.

        That covers `7` beside `7.0`, and accents that macOS stores as separate characters.
        """
        cells, first = self.text(name), dict[str, str]()
        keys = (_WHOLE_WITH_POINT.sub(r"\1", unicodedata.normalize("NFC", each)) for each in cells)
        return list(map(first.setdefault, keys, cells))

    def complex(self, name: str, gaps: bool = False) -> np.ndarray:
        """A quantity's values (rows, ...), with a further axis for each number in its names.

        With `gaps`, a cell that is empty or says so is NaN.
        """
        found = self._found[name]
        entries = [self._entry(columns, gaps) for columns in found.places]
        return np.column_stack(entries).reshape(len(self._rows), *found.shape)

    def real(self, name: str) -> np.ndarray:
        """As `complex`, for real numbers."""
        values = self.complex(name)
        self.require(name, values.imag == 0, "a real number")
        return values.real

    def require(self, name: str, valid: np.ndarray, expected: str) -> None:
        """Refuse the first cell of a quantity that is not `valid`, which has its values' shape."""
        by_column = valid.reshape(len(self._rows), -1).T
        for columns, each in zip(self._found[name].places, by_column, strict=True):
            self._require(columns[-1], each, expected)

    def other_columns(self) -> list[tuple[str, list[str]]]:
        """The name and the cells of each column that holds none of the quantities."""
        used = {place for found in self._found.values() for each in found.places for place in each}
        return [
            (name, [row[column] for row in self._rows])
            for column, name in enumerate(self._names)
            if column not in used
        ]

    def _cells(self, column: int, gaps: bool = False) -> list[str]:
        cells = [row[column] for row in self._rows]
        if not gaps and "" in cells:
            line = self.lines[cells.index("")]
            raise InputError(f"Line {line}: `{self._names[column]}` is empty.")
        return cells

    def _entry(self, columns: tuple[int, ...], gaps: bool) -> np.ndarray:
        """The numbers in one column, or in the two columns of their real and imaginary parts."""
        parts = []
        for column in columns:
            cells = self._cells(column, gaps)
            self._check_marks(self._names[column], cells)
            numbers = {cell: _number(cell) for cell in set(cells)}  # a position fills many rows
            absent = {cell for cell in numbers if gaps and cell.lower() in _GAPS}
            values = np.array(list(map(numbers.__getitem__, cells)))
            is_gap = np.array(list(map(absent.__contains__, cells)))
            self._require(column, np.isfinite(values) | is_gap, "a finite number")
            parts.append(values := np.where(is_gap, np.nan, values))
            if len(columns) > 1:
                self._require(column, values.imag == 0, "a real number")
        return parts[0] if len(parts) == 1 else parts[0].real + 1j * parts[1].real

    def _require(self, column: int, valid: np.ndarray, expected: str) -> None:
        if not valid.all():
            row = int(valid.argmin())
            raise InputError(
                f"Line {self.lines[row]}: expected `{self._names[column]}` to be {expected}, "
                f"got {self._rows[row][column]!r}."
            )

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """A comma in a number is its decimal mark, unless it could be grouping thousands."""
        for mark in ",.":
            for row, cell in enumerate(cells if mark not in self._marks else ()):
                if mark in cell:
                    self._marks[mark] = f"{cell!r} (line {self.lines[row]}, `{name}`)"
                    break
        commas = [cell for cell in cells if "," in cell]
        # Semicolons go with decimal commas. Among tabs, grouping leaves small numbers bare.
        doubtful = self._separator == "," or (self._separator != ";" and len(commas) < len(cells))
        grouped = doubtful and commas and all(map(_THOUSANDS.fullmatch, commas))
        if len(self._marks) == 2 or grouped:
            examples = " and ".join(dict.fromkeys(self._marks.values()))
            raise InputError(
                f"Cannot tell decimal marks from thousands separators in {examples}. "
                "Use one decimal mark, and no grouping."
            )


def column_names(file: Path, quantities: Collection[Quantity]) -> list[str]:
    """The header that `Table` would take, or nothing if it would find none."""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = [
            stream.readline(MAX_BYTES // _HEADER_WITHIN_LINES) for _ in range(_HEADER_WITHIN_LINES)
        ]
    with suppress(InputError, csv.Error):
        return _find_header(lines, quantities)[2]
    return []


def _find_header(lines: list[str], quantities: Collection[Quantity]) -> tuple[int, str, list[str]]:
    """The line, the separator and the names of the first row with every required quantity.

    If there is none, the row with the most quantities is given, to say what it lacks.
    """
    required = {each for each in quantities if each.required}
    most, best = 0, None
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for separator in filter(line.__contains__, _SEPARATORS):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = list(map(str.strip, cells))
            while names and not names[-1]:
                names.pop()
            named = present(quantities, names)
            if named and required <= named:
                return number, separator, names
            if len(named) > most:
                most, best = len(named), (number, separator, names)
    if best is None:
        expected = ", ".join(each.name for each in quantities if each.required)
        raise InputError(f"Expected a header row with at least the columns {expected}.")
    return best


def _number(cell: str) -> complex:
    """The cell's value, or NaN, which the caller refuses."""
    text = cell.translate(_PYTHON_SPELLING).replace("+-", "-")
    if "_" in text or ("(" in text and "j" not in text):  # to an accountant, (2) is −2
        return complex("nan")
    try:
        return complex(text)
    except ValueError:
        return complex("nan")
