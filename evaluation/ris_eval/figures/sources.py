"""Reading the CSV files that sweeps write."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ris_gym.core.errors import InputError
from ris_gym.core.files.access import read_text, reading

PACKAGED = Path(__file__).with_name("data")
_MAX_BYTES = 2**28
_IF_EMPTY = {"training_episodes": "0"}

Columns = dict[str, np.ndarray]
Sources = Callable[[str], Path]
"""From the name of a CSV file to its path."""


def find_table(folder: Path | None, name: str) -> Path:
    """The user's own result, or where there is none the package's."""
    return folder / name if folder and (folder / name).exists() else PACKAGED / name


def by_agent(path: Path, *names: str) -> dict[str, Columns]:
    """The numeric columns `names` of each agent's rows. Failed points are left out."""
    with reading(path) as file:
        reader = csv.DictReader(io.StringIO(read_text(file, _MAX_BYTES)))
        if missing := [name for name in ("agent", *names) if name not in (reader.fieldnames or ())]:
            raise InputError(f"Expected a column {missing[0]!r}, as `ris-gym sweep` writes it.")
        rows = defaultdict(list)
        for row in (each for each in reader if each["agent"] and not each.get("failure")):
            try:
                rows[row["agent"]].append([float(row[n] or _IF_EMPTY.get(n, "")) for n in names])
            except (TypeError, ValueError):
                where = f"{', '.join(names)} on line {reader.line_num}"
                raise InputError(f"Expected a number for each of {where}.") from None
        if not rows:
            raise InputError("It holds no results.")
    return {agent: dict(zip(names, np.array(own).T, strict=True)) for agent, own in rows.items()}
