"""CSV files as people save them."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text
from ris_gym.core.files.arrays import PARTS

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_PYTHON_SPELLING = str.maketrans("iIJ−,", "jjj-.", " \u00a0*")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Table:
    """The columns under the first row that `is_header` accepts, whatever the separator.

    Names are lower case, with `_` for any punctuation and before a number: `RIS1` is `ris_1`.
    Title rows and empty rows are passed over.
    """

    def __init__(self, file: Path, is_header: Callable[[list[str]], bool], expected: str) -> None:
        lines = io.StringIO(read_text(file, MAX_BYTES)).readlines()
        try:
            start, self._separator, self.names = _find_header(lines, is_header, expected)
            reader = csv.reader(lines[start:], delimiter=self._separator, skipinitialspace=True)
            numbered = [(start + reader.line_num, list(map(str.strip, row))) for row in reader]
        except csv.Error as error:
            raise InputError(f"It cannot be read as CSV: {error}.") from error
        rows = {n: row for n, row in numbered if any(row)}
        if not rows:
            raise InputError("It has a header, but no rows.")
        for line, row in rows.items():
            if any(row[len(self.names) :]):
                raise InputError(
                    f"Line {line} has more cells than the header's {len(self.names)}. With decimal "
                    "commas, separate the columns by semicolons."
                )
            row += [""] * (len(self.names) - len(row))
        self.lines = list(rows)
        """Each row's line in the file, from 1."""
        self._rows, self._marks = list(rows.values()), dict[str, str]()

    def text(self, name: str) -> list[str]:
        """A column's cells, none of which may be empty."""
        if self.names.count(name) != 1:
            raise InputError(f"Expected one column `{name}`, found: {', '.join(self.names)[:300]}.")
        column = self.names.index(name)
        cells = [row[column] for row in self._rows]
        if "" in cells:
            raise InputError(f"Line {self.lines[cells.index('')]}: `{name}` is empty.")
        return cells

    def has(self, name: str) -> bool:
        """Whether there is a column `name`, or a part of a complex one."""
        return any(each in self.names for each in (name, *_part_names(name)))

    def complex(self, name: str) -> np.ndarray:
        """A column of `1+2i` or `(1+2j)`, or the two columns `name_re` and `name_im`."""
        for ends in PARTS:
            real, imaginary = (f"{name}_{end}".lstrip("_") for end in ends)
            if name not in self.names and {real, imaginary} & set(self.names):
                return self.real(real) + 1j * self.real(imaginary)
        cells = self.text(name)
        self._check_marks(name, cells)
        values = np.array([_number(cell) for cell in cells])
        self.require(name, np.isfinite(values), "a finite number")
        return values

    def real(self, name: str) -> np.ndarray:
        """A column of real numbers."""
        values = self.complex(name)
        self.require(name, values.imag == 0, "a real number")
        return values.real

    def require(self, name: str, valid: np.ndarray, expected: str) -> None:
        """Refuse the first cell of a column that is not `valid`."""
        if not valid.all():
            row = int(valid.argmin())
            got = self.text(name)[row]
            raise InputError(
                f"Line {self.lines[row]}: expected `{name}` to be {expected}, got {got!r}."
            )

    def _check_marks(self, name: str, cells: list[str]) -> None:
        """A comma in a number is its decimal mark, unless it could be grouping thousands."""
        for mark in ",.":
            for row, cell in enumerate(cells if mark not in self._marks else ()):
                if mark in cell:
                    self._marks[mark] = f"{cell!r} (line {self.lines[row]}, `{name}`)"
                    break
        commas = [cell for cell in cells if "," in cell]
        grouped = self._separator == "," and commas and all(map(_THOUSANDS.fullmatch, commas))
        if len(self._marks) == 2 or grouped:
            raise InputError(
                f"Cannot tell decimal marks from thousands separators in "
                f"{' and '.join(self._marks.values())}. Use one decimal mark, and no grouping."
            )


def _part_names(name: str) -> list[str]:
    return [f"{name}_{end}".lstrip("_") for ends in PARTS for end in ends]


def _find_header(
    lines: list[str], is_header: Callable[[list[str]], bool], expected: str
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = ["_".join(re.findall(r"[^\W\d_]+|\d+", cell.lower())) for cell in cells]
            while names and not names[-1]:
                names.pop()
            if is_header(names):
                return index + 1, separator, names
    raise InputError(f"Expected a header row with the columns {expected}.")


def _number(cell: str) -> complex:
    """The cell's value, or NaN, which the caller refuses."""
    text = cell.translate(_PYTHON_SPELLING).replace("+-", "-")
    if "_" in text or ("(" in text and "j" not in text):  # to an accountant, (2) is −2
        return complex("nan")
    try:
        return complex(text)
    except ValueError:
        return complex("nan")
