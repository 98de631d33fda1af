"""The log of a live radio: a CSV with a row for each pilot, and the phases it was taken with.

It needs no codebook to be read, so it serves every agent.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ris_gym.core.arrays import phasor
from ris_gym.core.errors import InputError
from ris_gym.core.files.names import Quantity, present
from ris_gym.core.files.table import Table, column_names
from ris_gym.core.storage import check_format_version, write_atomically
from ris_gym.physics.scenario import Scenario

FORMAT_VERSION = 1
_PHASES = Quantity("ris_phase_rad", numbered=True)
_COLUMNS = (
    Quantity("fix"),
    Quantity("pilot", also=("power",), complex=True, numbered=True),
    _PHASES,
    Quantity("bs_phase_rad", numbered=True),
    Quantity("format_version"),
)


class RadioLog:
    """A new file, to which each pilot is added at once."""

    def __init__(self, path: str | os.PathLike[str], scenario: Scenario) -> None:
        if Path(path).suffix.lower() != ".csv":
            raise InputError(f"Expected the log's path to end in .csv, got {path}.")
        self._path, self._is_complex = Path(path).absolute(), scenario.receiver.is_complex
        tones, surfaces = range(scenario.tones), (scenario.surface_count, scenario.elements)
        pilot = [f"pilot_{tone}_{part}" for tone in tones for part in ("re", "im")]
        header = [
            "fix",
            *(pilot if self._is_complex else (f"power_{tone}" for tone in tones)),
            *(f"ris_phase_rad_{k}_{n}" for k, n in np.ndindex(surfaces)),
            *(f"bs_phase_rad_{m}" for m in range(scenario.antennas)),
            "format_version\n",
        ]
        write_atomically(path, ",".join(header).encode())

    def add(self, fix: str, pilot: np.ndarray, ris: np.ndarray, bs: np.ndarray) -> None:
        """One pilot over σ, and its probe. One write keeps the row whole for a reader."""
        heard = pilot.ravel().view(float) if self._is_complex else pilot.ravel()
        phases = np.angle(np.append(ris, bs)).tolist()
        cells = [fix, *map(repr, heard.tolist()), *(f"{each:.9g}" for each in phases)]
        with self._path.open("ab", buffering=0) as file:
            file.write(f"{','.join(cells)},{FORMAT_VERSION}\n".encode())


def is_radio_log(file: Path) -> bool:
    """Whether a CSV is such a log."""
    return bool(present([_PHASES], column_names(file, [_PHASES])))


def read_radio_log(
    file: Path, scenario: Scenario
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each fix's label, its pilots (T,) or (T, F), and its `ris` (T, K, N) and `bs` (T, M)."""
    table = Table(file, _COLUMNS)
    check_format_version(table.real("format_version").max().item(), FORMAT_VERSION)
    pilots = table.complex("pilot")
    ris, bs = phasor(table.real("ris_phase_rad")), phasor(table.real("bs_phase_rad"))
    found = pilots[0].size, ris.shape[1:], bs[0].size
    if found != (own := (scenario.tones, scenario.probe_layout[1:], scenario.antennas)):
        raise InputError(
            f"It was logged with (subcarriers, (surfaces, elements), antennas) = {found}, and the "
            f"scenario has {own}."
        )
    if (table.spelling("pilot") == "pilot") != scenario.receiver.is_complex:
        logged = "power" if scenario.receiver.is_complex else "complex"
        raise InputError(f"It was logged with another measurement. Add --set measurement={logged}.")
    pilots, rows = pilots.reshape(-1, *scenario.pilot_shape), dict[str, list[int]]()
    for row, label in enumerate(table.labels("fix")):
        rows.setdefault(label, []).append(row)
    for label, of_fix in rows.items():
        yield label, pilots[of_fix], ris[of_fix], bs[of_fix].reshape(len(of_fix), -1)
