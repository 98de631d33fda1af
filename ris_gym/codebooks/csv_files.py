"""Codebooks as CSV, with a row for each element of each codeword."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError
from ris_gym.core.files.names import Quantity
from ris_gym.core.files.table import Table

_COLUMNS = (
    Quantity("array", required=False),
    Quantity("codeword"),
    Quantity("element"),
    Quantity("phase_rad"),
    Quantity("format_version", required=False),
)


def write_csv(file: BinaryIO, arrays: Mapping[str, Any]) -> None:
    """Write what an `.npz` codebook holds. Phases are from 0 up to 2π."""
    levels, version = arrays.get("levels"), arrays["format_version"]
    header = ["array", "codeword", "element", "phase_rad", *["level"] * (levels is not None)]
    file.write(",".join([*header, "format_version\n"]).encode())
    for name in filter(arrays.__contains__, ("ris", "bs")):
        for number, codeword in enumerate(arrays[name]):
            cells = list(map(repr, (np.angle(codeword) % (2 * np.pi)).tolist()))
            if levels is not None:  # the BS has no levels
                own = levels[number].tolist() if name == "ris" else [""] * len(cells)
                cells = [f"{phase},{level}" for phase, level in zip(cells, own, strict=True)]
            rows = (f"{name},{number},{n},{cell},{version}\n" for n, cell in enumerate(cells))
            file.write("".join(rows).encode())


def read_csv(file: Path) -> dict[str, np.ndarray]:
    """The arrays `ris`, and `bs` and `format_version` if the file has them."""
    table = Table(file, _COLUMNS)
    phases, arrays = table.real("phase_rad"), {}
    table.require("phase_rad", abs(phases) < 7, "in radians, from −2π to 2π")
    names = np.char.lower(table.text("array") if table.has("array") else ["ris"] * len(phases))
    if table.has("array"):
        table.require("array", np.isin(names, ("ris", "bs")), "ris or bs")
    places = np.column_stack([table.real("codeword"), table.real("element")])
    for name in ("ris", "bs")[: 1 + ("bs" in names)]:
        own = places[names == name]
        shape = tuple(len(np.unique(axis)) for axis in own.T)
        order = np.lexsort(own.T[::-1])
        is_whole = 0 < len(own) == shape[0] * shape[1] and np.isin(own.min(axis=0), (0, 1)).all()
        if not is_whole or (own[order] - own.min(0) != np.indices(shape).reshape(2, -1).T).any():
            raise InputError(
                f"Expected one `{name}` row for each element of each codeword, both numbered "
                "from 0 or 1 with no gaps."
            )
        arrays[name] = phasor(phases[names == name][order].reshape(shape))
    if table.has("format_version"):
        arrays["format_version"] = np.unique(table.real("format_version"))
    return arrays
