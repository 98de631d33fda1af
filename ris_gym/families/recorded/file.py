"""Files of recorded or ray-traced channels."""

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ris_gym.core.arrays import chunks
from ris_gym.core.errors import InputError
from ris_gym.core.files.arrays import read_arrays, variable_names
from ris_gym.core.files.names import Quantity, present
from ris_gym.core.files.orientation import Layout, fitted
from ris_gym.core.files.table import TABLE_SUFFIXES, Table
from ris_gym.core.storage import check_format_version
from ris_gym.families.surveys import files

FORMAT_VERSION = 2
"""Version 2 added `tone_offsets_hz` and `site_json`. A file with either may vary in height."""
_NEWER = ("tone_offsets_hz", "site_json")
_COLUMNS = (
    *files.POSITION_COLUMNS,
    Quantity("cascade", complex=True, numbered=True),
    Quantity("direct", required=False, complex=True, numbered=True),
    files.SPLIT_COLUMN,
)


@dataclass(frozen=True, eq=False)
class Recording:
    """Amplitude gains at n places, as in eq. 4 of the model and before any transmit power."""

    positions: np.ndarray
    """(n, D), in metres."""
    height_m: float
    direct: np.ndarray
    """(n, M), or (n, M, F) with several tones."""
    cascade: np.ndarray
    """(n, M, K, N), or (n, M, K, N, F)."""
    split: np.ndarray
    """(n,): 0 train, 1 validation, 2 test."""
    site: dict[str, Any] | None
    """The fields of the geometric scenario that describes the site, if the file has them."""

    @cached_property
    def digest(self) -> str:
        return files.digest_of((self.positions, self.direct, self.cascade, self.split))

    @property
    def tones(self) -> int:
        return self.cascade.shape[4] if self.cascade.ndim == 5 else 1


def read_recording(file: Path, layout: Layout | None, heights: bool | None = None) -> Recording:
    """A `.npz`, `.mat` or CSV file with `positions` and `cascade`. See `docs/site.md`."""
    return _read(file.resolve(), layout, heights, files.version_of(file))


def as_bytes(site: dict[str, Any]) -> np.ndarray:
    """The variable `site_json`. Numbers survive every container, which text does not."""
    return np.frombuffer(json.dumps(site).encode(), np.uint8)


@lru_cache(maxsize=2)
def _read(file: Path, layout: Layout | None, heights: bool | None, version: Any) -> Recording:
    if file.suffix.lower() in TABLE_SUFFIXES:
        arrays, layout = _from_table(file), "rows"
    else:
        names = variable_names(file)
        newer = [name for name in (*_NEWER, "format_version") if present([Quantity(name)], names)]
        arrays = read_arrays(file, ("positions", "cascade"), ("direct", "split", *newer))
    if any(name in arrays for name in _NEWER) and "format_version" in arrays:
        check_format_version(arrays["format_version"].ravel()[0].item(), FORMAT_VERSION)
    site, tones = _site(arrays.get("site_json")), _tone_count(arrays.get("tone_offsets_hz"))
    layout = layout or ("rows" if site else None)
    may_vary = any(name in arrays for name in _NEWER) if heights is None else heights
    positions, height_m = files.with_height(files.checked_positions(arrays["positions"]), may_vary)
    count = len(positions)
    if tones == 1:
        cascade = _cascade(arrays["cascade"], count, layout).astype(complex, order="C")
    else:
        cascade = _cascade_with_tones(arrays["cascade"], count, tones, layout)
    direct = np.zeros((count, cascade.shape[1], *cascade.shape[4:]), cascade.dtype)
    if "direct" in arrays:
        by_position = files.by_position("direct", arrays["direct"].squeeze(), count, layout)
        if (given := fitted(by_position, direct.shape)) is None:
            raise InputError(
                f"Expected `direct` of shape {direct.shape} to match `cascade`, "
                f"got {arrays['direct'].shape}."
            )
        direct[:] = given
    for name, gains in (("cascade", cascade), ("direct", direct)):
        if (peak := max(np.abs(gains[rows]).max() for rows in chunks(count, gains[0].size))) > 1:
            raise InputError(
                f"Expected `{name}` to hold amplitude gains, which are at most 1, but it reaches "
                f"{peak:.3g}. Convert decibels, and leave the transmit power out."
            )
    split = files.checked_split(arrays.get("split"), positions)
    if not any(cascade[row].any() or direct[row].any() for row in np.flatnonzero(split == 0)):
        raise InputError("There is no signal: every gain at the training positions is zero.")
    return Recording(positions, height_m, direct, cascade, split, site)


def _site(stored: np.ndarray | None) -> dict[str, Any] | None:
    if stored is None:
        return None
    try:
        return dict(json.loads(stored.real.astype(np.uint8).tobytes()))
    except (ValueError, TypeError, RecursionError):
        raise InputError("Expected `site_json` as `ris-gym trace` writes it.") from None


def _tone_count(offsets_hz: np.ndarray | None) -> int:
    if offsets_hz is None or offsets_hz.size == 1:
        return 1
    steps = np.diff(offsets_hz.real.ravel().astype(float))
    if offsets_hz.squeeze().ndim != 1 or not steps.size or np.ptp(steps) >= 1e-2 * steps.min():
        raise InputError("Expected `tone_offsets_hz` to be a vector that rises in equal steps.")
    return offsets_hz.size


def _cascade(stored: np.ndarray, count: int, layout: Layout | None) -> np.ndarray:
    """The gains as (n, M, K, N).

    A documented shape is taken as it stands. Any other, such as a ray tracer's seven axes, is
    taken without its axes of length 1, unless the antennas could then be surfaces.
    """
    as_stated = 0 < stored.ndim <= 4 and count in (stored.shape[0], stored.shape[-1])
    cascade = files.by_position("cascade", stored if as_stated else stored.squeeze(), count, layout)
    if cascade.ndim > 4 or cascade.size == 0 or (cascade.ndim == 3 and not as_stated):
        raise InputError(
            "Expected `cascade` to be n × N, n × M × N or n × M × K × N, for M antennas and K "
            f"surfaces of N elements, got {stored.shape}. Reshape it to one of these. A last axis "
            "of tones needs the variable `tone_offsets_hz`."
        )
    *middle, elements = cascade.shape[1:] or (1,)
    antennas, surfaces = (*middle, 1, 1)[:2]
    return cascade.reshape(count, antennas, surfaces, elements)


def _cascade_with_tones(
    stored: np.ndarray, count: int, tones: int, layout: Layout | None
) -> np.ndarray:
    """The gains as (n, M, K, N, F), in single precision, which halves a large file's memory."""
    cascade = files.by_position("cascade", stored, count, layout)
    if not 3 <= cascade.ndim <= 5 or cascade.shape[-1] != tones or cascade.size == 0:
        raise InputError(
            "Expected `cascade` to be n × N × F, n × M × N × F or n × M × K × N × F, with the "
            f"F = {tones} tones of `tone_offsets_hz`, got {stored.shape}."
        )
    antennas, surfaces = (*cascade.shape[1:-2], 1, 1)[:2]
    return np.ascontiguousarray(cascade, np.complex64).reshape(count, antennas, surfaces, -1, tones)


def _from_table(file: Path) -> dict[str, np.ndarray]:
    table = Table(file, _COLUMNS)
    for name, cells in table.other_columns():
        if present([Quantity("subcarrier", also=("tone",))], [name]) and len(set(cells)) > 1:
            raise InputError("Save channels with several tones as .npz or .mat, and not as CSV.")
    gains = {name: table.complex(name) for name in filter(table.has, ("cascade", "direct"))}
    return files.survey_columns(table) | gains
