"""Files of measured pilots, with the probes that they were taken with."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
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
from ris_gym.envs.radio_log import is_radio_log, read_radio_log
from ris_gym.families.loading import load_scenario
from ris_gym.physics.family import channel_model
from ris_gym.physics.measurements import Measurements, check_unit_modulus
from ris_gym.physics.scenario import Scenario

_BATCH_COEFFICIENTS = 2**21
_COLUMNS = (
    Quantity("ris", also=("codeword", "ris_codeword", "ris_index"), numbered=True),
    Quantity("fix", required=False),
)
_BS_COLUMN = Quantity("bs", also=("bs_codeword", "bs_index"))
"""Needed only with several antennas."""
_TONE_COLUMN = Quantity("subcarrier", also=("tone", "subcarrier_index"))
"""Needed only with several subcarriers."""
_PILOT_COLUMN = Quantity("pilot", also=("pilots", "power", ""), complex=True)
_DBM, _MOST_DBM = "power_dbm", 250


class Fix(NamedTuple):
    """The pilots from which one position is to be found."""

    label: str
    pilots: np.ndarray
    """Over σ, (T,) or (T, F)."""
    probes: Callable[[], tuple[np.ndarray, np.ndarray]]
    """Gives ris (T, K, N) and bs (T, M), which for a whole log could be very large."""


class PilotLog(NamedTuple):
    """Fixes in file order. They may differ in their numbers of pilots."""

    scenario: Scenario
    fixes: list[Fix]

    def batches(
        self, only: Iterable[int] | None = None
    ) -> Iterator[tuple[list[int], Measurements]]:
        """The places in the file, and the measurements, of fixes with equal numbers of pilots."""
        groups: dict[int, list[int]] = {}
        for place in range(len(self.fixes)) if only is None else only:
            groups.setdefault(len(self.fixes[place].pilots), []).append(place)
        scenario = load_scenario(self.scenario, pilots=max(len(fix.pilots) for fix in self.fixes))
        for pilots, places in groups.items():
            each = scenario.surface_count * scenario.elements + scenario.tones
            size = max(1, _BATCH_COEFFICIENTS // (pilots * each))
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
            if is_radio_log(file):
                return PilotLog(scenario, _from_radio_log(file, scenario))
            return PilotLog(scenario, _from_table(file, scenario, tables, index_base))
    with reading(path) as file:
        unused_base = None if scenario.fixed_configurations else index_base
        if (codebook, codebook_size, unused_base) != (None, None, None):
            raise InputError("A codebook and an index base are for CSV files, which hold indices.")
        return PilotLog(scenario, _from_arrays(file, scenario, layout, index_base))


def _from_radio_log(file: Path, scenario: Scenario) -> list[Fix]:
    def given(ris: np.ndarray, bs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return ris, bs

    logged = read_radio_log(file, scenario)
    return [Fix(label, pilots, partial(given, *probes)) for label, pilots, *probes in logged]


def _configurations(scenario: Scenario, stored: np.ndarray, base: int | None) -> np.ndarray:
    """The codewords (..., N) of a measured table, for the labels or numbers `stored` (..., 1)."""
    model, codebook = channel_model(scenario), load_codebook(None, scenario)
    values, places = np.unique(stored[..., 0].real, return_inverse=True)
    first = 0 if model.configuration_labels else _first_index([values], base)
    names = [f"{value:.12g}" for value in (values - first).tolist()]
    numbers = list(map(model.configuration_named, names))
    if None in numbers:
        raise InputError(
            f"Expected `ris` to name configurations of the table {scenario.name!r}, got "
            f"{values[numbers.index(None)]:g}."
        )
    return codebook.ris[np.array(numbers)[places]]


def _from_arrays(
    file: Path, scenario: Scenario, layout: Layout | None, index_base: int | None
) -> list[Fix]:
    needed = ("pilots", "ris", "bs")[: 2 + (scenario.antennas > 1)]
    arrays = read_arrays(file, needed, ("bs",), stand_ins={"pilots": _DBM})
    name, surfaces = (
        _DBM if _DBM in arrays else "pilots",
        (scenario.surface_count, scenario.elements),
    )
    if scenario.fixed_configurations:  # one number for each pilot
        surfaces = (1, 1)
    stored = arrays[name].astype(np.result_type(arrays[name], np.float64))
    axes = "fixes × T" + f" × {scenario.tones} subcarriers" * (scenario.tones > 1)
    if not (candidates := _pilot_readings(stored, scenario.tones)):
        hint = " Set the scenario's `subcarriers` to the file's." * (stored.squeeze().ndim == 3)
        raise InputError(f"Expected `{name}` to be {axes}, got shape {stored.shape}.{hint}")
    readings = [
        (pilots, found)
        for pilots in candidates
        if (found := _probe_readings(arrays["ris"], pilots.shape[:2], surfaces))
    ]
    if not readings:
        each = " × ".join(map(str, surfaces[scenario.surface_count == 1 :]))
        raise InputError(
            f"Expected `ris` to be T × {each} or fixes × T × {each}, for `{name}` of {axes}. "
            f"Got {arrays['ris'].shape} and {stored.shape}."
        )
    if stored.squeeze().ndim < 2 and len(readings) > 1:
        # A vector is one fix, unless the shapes of both arrays state many fixes of one pilot.
        many = arrays["ris"].shape == (*stored.shape, *surfaces) and stored.shape[1:] == (1,)
        del readings[0 if many else 1]
    pilots, found = settle(name, stored.shape, readings, layout)
    ris, bs = settle("ris", arrays["ris"].shape, found, layout), np.ones((1, pilots.shape[1], 1))
    if "bs" in arrays:
        if not (found := _probe_readings(arrays["bs"], pilots.shape[:2], (scenario.antennas,))):
            raise InputError(
                f"Expected `bs` to be T × {scenario.antennas}, or one such for each fix, with "
                f"(fixes, T) = {pilots.shape[:2]}. Got {arrays['bs'].shape}."
            )
        bs = settle("bs", arrays["bs"].shape, found, layout)
        check_unit_modulus("bs", arrays["bs"])
    if scenario.fixed_configurations:
        arrays["ris"] = ris = _configurations(scenario, ris, index_base)
    sizes = np.array([math.prod(shape) for shape in scenario.surface_shapes])
    if (unused := np.arange(scenario.elements) >= sizes[:, None]).any():
        arrays["ris"] = ris = np.where(unused, 1, ris)  # a smaller surface may be padded anyhow
    check_unit_modulus("ris", arrays["ris"])
    pilots = _over_noise(scenario, pilots, name)

    def probes(fix: int) -> tuple[np.ndarray, np.ndarray]:
        return ris[fix % len(ris)], bs[fix % len(bs)]

    return [Fix(str(fix), row, partial(probes, fix)) for fix, row in enumerate(pilots)]


def _pilot_readings(stored: np.ndarray, tones: int) -> list[np.ndarray]:
    """Each way to see `stored` as (fixes, T), or as (fixes, T, F) with several tones."""
    if stored.size == 0 or stored.squeeze().ndim > 2 + (tones > 1):
        return []
    if tones == 1:
        matrix = np.atleast_2d(stored.squeeze())
        return [matrix, matrix.T] if matrix.size > 1 else [matrix]
    stated = [each if each.ndim == 3 else each.squeeze() for each in turns(stored)]
    return [np.array(each, ndmin=3) for each in stated if each.shape[-1:] == (tones,)]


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
    columns = [*_COLUMNS, *[_BS_COLUMN] * (codebook.bs is not None)]
    columns += [_TONE_COLUMN] * (scenario.tones > 1)
    try:  # beside a column of pilots, `power_dbm` may well be the transmit power
        table = Table(file, [_PILOT_COLUMN, *columns])
    except InputError:
        table = Table(file, [replace(_PILOT_COLUMN, also=(*_PILOT_COLUMN.also, _DBM)), *columns])
    model = channel_model(scenario) if scenario.fixed_configurations else None
    is_labelled = model is not None and model.configuration_labels is not None
    surfaces = 1 if is_labelled else table.real("ris")[0].size
    if surfaces != scenario.surface_count:
        raise InputError(
            f"Expected a column of codewords for each of {scenario.surface_count} surfaces "
            f"(ris, or ris_1, ris_2, …), found {surfaces}."
        )
    sizes = {"ris": len(codebook.ris)} | ({} if codebook.bs is None else {"bs": len(codebook.bs)})
    if model is not None and is_labelled:
        numbers = list(map(model.configuration_named, table.text("ris")))
        known = np.array([number is not None for number in numbers])
        table.require("ris", known, f"a configuration of the table {scenario.name!r}")
        indices = np.array(numbers)[:, None]
    else:
        indices = _indices(table, sizes, index_base)
    pilots = _over_noise(scenario, table.complex("pilot"), table.spelling("pilot"))
    _check_other_columns(table, scenario.tones)
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(table.labels("fix") if table.has("fix") else ["0"] * len(pilots)):
        rows.setdefault(label, []).append(row)

    def probes(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bs = np.ones((len(chosen), 1)) if codebook.bs is None else codebook.bs[chosen[:, -1]]
        return codebook.ris[chosen[:, :surfaces]], bs

    fixes, tones = [], _tone_numbers(table, scenario.tones) if scenario.tones > 1 else None
    for label, own in rows.items():
        grid = np.array(own)
        if tones is not None:
            grid = _rows_by_tone(table, own, indices, tones, scenario.tones)
        first = grid.reshape(len(grid), -1)[:, 0]
        fixes.append(Fix(label, pilots[grid], partial(probes, indices[first])))
    return fixes


def _tone_numbers(table: Table, count: int) -> np.ndarray:
    """Each row's subcarrier, counted from 0 at the lowest frequency."""
    values = table.real("subcarrier")
    distinct = np.unique(values)
    if len(distinct) != count or (np.diff(distinct) != 1).any():
        raise InputError(
            f"Expected `subcarrier` to number the scenario's {count} subcarriers with no gaps, "
            f"got {len(distinct)} numbers from {distinct[0]:g} to {distinct[-1]:g}."
        )
    return distinct.searchsorted(values)


def _rows_by_tone(
    table: Table, rows: list[int], indices: np.ndarray, tones: np.ndarray, count: int
) -> np.ndarray:
    """One fix's `rows`, in any order, as (T, F). Codewords that come again are another pilot."""
    pilots: dict[tuple[bytes, int], dict[int, int]] = {}
    repeats: Counter[tuple[bytes, int]] = Counter()
    for row in rows:
        codewords, tone = indices[row].tobytes(), int(tones[row])
        pilots.setdefault((codewords, repeats[codewords, tone]), {})[tone] = row
        repeats[codewords, tone] += 1
    for own in pilots.values():
        if len(own) < count:
            raise InputError(
                f"Line {table.lines[min(own.values())]}: this pilot has rows for {len(own)} of the "
                f"{count} subcarriers. Expected one row for each."
            )
    return np.array([[own[tone] for tone in sorted(own)] for own in pilots.values()])


def _indices(table: Table, sizes: dict[str, int], base: int | None) -> np.ndarray:
    """The codeword columns side by side, counted from 0."""
    values = {name: table.real(name) for name in sizes}
    first = _first_index(values.values(), base)
    for name, column in values.items():
        valid = (column == np.floor(column)) & (column >= first) & (column < first + sizes[name])
        table.require(name, valid, f"a codeword from {first} to {first + sizes[name] - 1}")
    columns = [each.reshape(len(each), -1) for each in values.values()]
    return np.hstack(columns).astype(int) - first


def _first_index(columns: Iterable[np.ndarray], base: int | None) -> int:
    if base is None and all(column.min() >= 1 for column in columns):
        raise InputError(
            "No codeword index is 0, so they might count from 1. Say which with --index-base 0 or "
            "--index-base 1 (index_base in Python)."
        )
    return base or 0


def _check_other_columns(table: Table, tones: int) -> None:
    """Refuse a column that is not read, if it shows that the rows mean something else."""
    for name, cells in table.other_columns():
        distinct = len(set(cells) - {""})
        if distinct > 1 and present([_BS_COLUMN], [name]):
            raise InputError(
                f"Its column `{name}` picks codewords of the BS, but the scenario has one antenna."
            )
        if distinct > 1 and present([_TONE_COLUMN], [name]):
            raise InputError(f"It has a column `{name}`, but the scenario has one subcarrier.")
        if distinct > 1 and present([Quantity(_DBM)], [name]):
            raise InputError(
                f"Both `{table.spelling('pilot') or 're'}` and `{name}` could be the pilots. Keep "
                "one, and remove or rename the other."
            )
        # A constant cannot tell fixes apart, and nor can a number or a time of each row or pilot.
        if not table.has("fix") and 1 < distinct < len(cells) // tones:
            called = f"`{name}`" if name else "without a name"
            raise InputError(
                f"It has a column {called}, but none called `fix`. Name the column that tells "
                "the fixes apart `fix`, or add one."
            )


def _over_noise(scenario: Scenario, values: np.ndarray, name: str) -> np.ndarray:
    """The pilots that a file has under `name`. Powers taken as complex would give nonsense."""
    all_positive = values.size > 1 and not values.imag.any() and values.real.min() > 0
    if scenario.receiver.is_complex and (name in ("power", _DBM) or all_positive):
        what = "powers" if name == _DBM else "real and positive, as powers are"
        raise InputError(
            f"Its pilots are {what}, but the scenario measures complex ones. For powers, add "
            "--set measurement=power."
        )
    if name != _DBM:
        return values
    if values.imag.any() or values.real.max() > _MOST_DBM:
        raise InputError(f"Expected `{_DBM}` to be real, and at most {_MOST_DBM} dBm.")
    return 10 ** ((values.real - scenario.noise_dbm) / 10)
