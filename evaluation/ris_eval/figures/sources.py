"""The sweep results behind the papers' figures."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ris_eval.sheets import number, read_csv
from ris_gym.core.errors import InputError

PACKAGED = Path(__file__).with_name("data")

Columns = dict[str, np.ndarray]
Finder = Callable[[str], Path]
"""From the name of a CSV file to its path."""


def find_table(folder: Path | None, name: str) -> Path:
    """The user's own result, or where there is none the package's."""
    return folder / name if folder and (folder / name).exists() else PACKAGED / name


def by_agent(path: Path, *names: str) -> dict[str, Columns]:
    """The numeric columns `names` of each agent's rows. Failed points are left out."""
    rows = defaultdict(list)
    for row in read_csv(path).rows:
        if not row.get("failure"):
            rows[row["agent"]].append([number(row, name) for name in names])
    if not rows:
        raise InputError(f"{path}: It holds no results.")
    return {agent: dict(zip(names, np.array(own).T, strict=True)) for agent, own in rows.items()}
