"""Files of measured pilots, with the probes that they were taken with."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ris_gym.codebooks.codebook import Codebook
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.errors import InputError, one_of, whole_number
from ris_gym.core.files.access import reading
from ris_gym.core.files.arrays import read_arrays
from ris_gym.core.files.names import Quantity, present
from ris_gym.core.files.orientation import Layout, fitted, settle, turns
from ris_gym.core.files.table import TABLE_SUFFIXES, Table
from ris_gym.families.loading import load_scenario
from ris_gym.physics.measurements import Measurements, check_unit_modulus
from ris_gym.physics.scenario import Scenario

_BATCH_COEFFICIENTS = 2**21
_COLUMNS = (
    Quantity("ris", also=("codeword", "ris_codeword", "ris_index"), numbered=True),
    Quantity("pilot", also=("pilots", "power", ""), complex=True),
    Quantity("fix", required=False),
)
_BS_COLUMN = Quantity("bs", also=("bs_codeword", "bs_index"))
"""Needed only with several antennas."""


class Fix(NamedTuple):
    """The pilots from which one position is to be found."""

    label: str
    pilots: np.ndarray
    probes: Callable[[], tuple[np.ndarray, np.ndarray]]
    """Gives ris (T, K, N) and bs (T, M), which for a whole log could be very large."""


class PilotLog(NamedTuple):
    """Fixes in file order. They may differ in their numbers of pilots."""

    scenario: Scenario
    fixes: list[Fix]

    def batches(self) -> Iterator[tuple[list[int], Measurements]]:
        """The places in the file, and the measurements, of fixes with equal numbers of pilots."""
        groups: dict[int, list[int]] = {}
        for place, fix in enumerate(self.fixes):
            groups.setdefault(len(fix.pilots), []).append(place)
        for pilots, places in groups.items():
            scenario = load_scenario(self.scenario, pilots=pilots)
            size = max(
                1, _BATCH_COEFFICIENTS // (pilots * scenario.surface_count * scenario.elements)
            )
            for start in range(0, len(places), size):
                fixes = [self.fixes[place] for place in places[start : start + size]]
                parts = zip(*((*fix.probes(), fix.pilots) for fix in fixes), strict=True)
                ris, bs, heard = map(np.array, parts)
                yield places[start : start + size], Measurements(scenario, ris, bs, heard)


def read_pilots(
    path: str | os.PathLike[str],
    scenario: Scenario,
    codebook: CodebookLike | None = None,
    codebook_size: int | None = None,
    index_base: int | None = None,
    layout: Layout | None = None,
) -> PilotLog:
    """An `.npz` or `.mat` with coefficients, or a CSV with indices into `codebook`."""
    if layout is not None:
        one_of("layout", layout, ("rows", "columns"))
    if index_base is not None:
        whole_number("index_base", index_base, 0, 1)
    if Path(path).suffix.lower() in TABLE_SUFFIXES:
        tables = load_codebook(codebook, scenario, codebook_size)
        with reading(path) as file:
            return PilotLog(scenario, _from_table(file, scenario, tables, index_base))
    with reading(path) as file:
        if (codebook, codebook_size, index_base) != (None, None, None):
            raise InputError("A codebook and an index base are for CSV files, which hold indices.")
        return PilotLog(scenario, _from_arrays(file, scenario, layout))


def _from_arrays(file: Path, scenario: Scenario, layout: Layout | None) -> list[Fix]:
    needed = ("pilots", "ris", "bs")[: 2 + (scenario.antennas > 1)]
    arrays = read_arrays(file, needed, ("bs",))
    stored, surfaces = arrays["pilots"], (scenario.surface_count, scenario.elements)
    if stored.squeeze().ndim > 2 or stored.size == 0:
        raise InputError(f"Expected `pilots` to be fixes × T, got shape {stored.shape}.")
    matrix = np.atleast_2d(stored.squeeze()).astype(np.result_type(stored, np.float64))
    readings = [
        (pilots, found)
        for pilots in ([matrix, matrix.T] if matrix.size > 1 else [matrix])
        if (found := _probe_readings(arrays["ris"], pilots.shape, surfaces))
    ]
    if not readings:
        each = " × ".join(map(str, surfaces[scenario.surface_count == 1 :]))
        raise InputError(
            f"Expected `ris` to be T × {each} or fixes × T × {each}, for `pilots` of fixes × T. "
            f"Got {arrays['ris'].shape} and {stored.shape}."
        )
    if len(matrix) == 1 and len(readings) > 1:
        # A vector is one fix, unless the shapes of both arrays state many fixes of one pilot.
        many = arrays["ris"].shape == (*stored.shape, *surfaces) and stored.shape[1:] == (1,)
        del readings[0 if many else 1]
    pilots, found = settle("pilots", stored.shape, readings, layout)
    ris, bs = settle("ris", arrays["ris"].shape, found, layout), np.ones((1, pilots.shape[1], 1))
    if "bs" in arrays:
        if not (found := _probe_readings(arrays["bs"], pilots.shape, (scenario.antennas,))):
            raise InputError(
                f"Expected `bs` to be T × {scenario.antennas}, or one such for each fix, with "
                f"(fixes, T) = {pilots.shape}. Got {arrays['bs'].shape}."
            )
        bs = settle("bs", arrays["bs"].shape, found, layout)
        check_unit_modulus("bs", arrays["bs"])
    check_unit_modulus("ris", arrays["ris"])
    _check_kind(scenario, pilots, named_power=False)

    def probes(fix: int) -> tuple[np.ndarray, np.ndarray]:
        return ris[fix % len(ris)], bs[fix % len(bs)]

    return [Fix(str(fix), row, partial(probes, fix)) for fix, row in enumerate(pilots)]


def _probe_readings(
    stored: np.ndarray, leading: tuple[int, ...], probe: tuple[int, ...]
) -> list[np.ndarray]:
    """Each way to see `stored` as (1 or fixes, T, *probe), the probe's axes joined or not."""
    fixes, pilots = leading
    readings = []
    for array in turns(stored):
        for count, tail in product((1, fixes), (probe, (int(np.prod(probe)),))):
            if fitted(array, (count, pilots, *tail)) is not None:
                readings.append(array.reshape(count, pilots, *probe))
                break
    return readings


def _from_table(
    file: Path, scenario: Scenario, codebook: Codebook, index_base: int | None
) -> list[Fix]:
    table = Table(file, _COLUMNS if codebook.bs is None else (*_COLUMNS, _BS_COLUMN))
    surfaces = table.real("ris")[0].size
    if surfaces != scenario.surface_count:
        raise InputError(
            f"Expected a column of codewords for each of {scenario.surface_count} surfaces "
            f"(ris, or ris_1, ris_2, …), found {surfaces}."
        )
    sizes = {"ris": len(codebook.ris)} | ({} if codebook.bs is None else {"bs": len(codebook.bs)})
    indices = _indices(table, sizes, index_base)
    pilots = table.complex("pilot")
    _check_kind(scenario, pilots, named_power=table.spelling("pilot") == "power")
    _check_other_columns(table)
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(table.labels("fix") if table.has("fix") else ["0"] * len(pilots)):
        rows.setdefault(label, []).append(row)

    def probes(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bs = np.ones((len(chosen), 1)) if codebook.bs is None else codebook.bs[chosen[:, -1]]
        return codebook.ris[chosen[:, :surfaces]], bs

    return [Fix(label, pilots[own], partial(probes, indices[own])) for label, own in rows.items()]


def _indices(table: Table, sizes: dict[str, int], base: int | None) -> np.ndarray:
    """The codeword columns side by side, counted from 0."""
    values = {name: table.real(name) for name in sizes}
    if base is None and all(column.min() >= 1 for column in values.values()):
        raise InputError(
            "No codeword index is 0, so they might count from 1. Say which with --index-base 0 or "
            "--index-base 1 (index_base in Python)."
        )
    first = base or 0
    for name, column in values.items():
        valid = (column == np.floor(column)) & (column >= first) & (column < first + sizes[name])
        table.require(name, valid, f"a codeword from {first} to {first + sizes[name] - 1}")
    columns = [each.reshape(len(each), -1) for each in values.values()]
    return np.hstack(columns).astype(int) - first


def _check_other_columns(table: Table) -> None:
    """Refuse a column that is not read, if it shows that the rows mean something else."""
    for name, cells in table.other_columns():
        distinct = len(set(cells) - {""})
        if distinct > 1 and present([_BS_COLUMN], [name]):
            raise InputError(
                f"Its column `{name}` picks codewords of the BS, but the scenario has one antenna."
            )
        # A constant cannot tell fixes apart, and nor can a row number or a time.
        if not table.has("fix") and 1 < distinct < len(cells):
            called = f"`{name}`" if name else "without a name"
            raise InputError(
                f"It has a column {called}, but none called `fix`. Name the column that tells "
                "the fixes apart `fix`, or add one."
            )


def _check_kind(scenario: Scenario, pilots: np.ndarray, named_power: bool) -> None:
    """Powers that were read as complex pilots would give confident nonsense."""
    all_positive = pilots.size > 1 and not pilots.imag.any() and pilots.real.min() > 0
    if scenario.measurement == "complex" and (named_power or all_positive):
        raise InputError(
            "Its pilots are real and positive, as powers are, but the scenario measures complex "
            "ones. For powers, add --set measurement=power."
        )
