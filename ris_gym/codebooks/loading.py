"""Turning the `codebook` option into a codebook that fits the scenario."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ris_gym.codebooks.builtin import CODEBOOKS, builtin_codebook
from ris_gym.codebooks.codebook import FORMAT_VERSION, Codebook, frozen
from ris_gym.codebooks.csv_files import read_csv
from ris_gym.core.errors import InputError, UnsupportedTask, one_of, whole_number
from ris_gym.core.files.access import reading
from ris_gym.core.files.arrays import read_arrays
from ris_gym.core.files.table import TABLE_SUFFIXES
from ris_gym.core.storage import check_format_version
from ris_gym.physics.probe import configuration_codewords, configuration_numbers
from ris_gym.physics.scenario import Scenario

CodebookLike = str | os.PathLike[str] | Codebook


def load_codebook(
    codebook: CodebookLike | None, scenario: Scenario, size: int | None = None
) -> Codebook:
    """A built-in kind of `size` codewords, a file or a codebook; None is the scenario's default.

    Its phases are those that the scenario's hardware sets.
    """
    if scenario.fixed_configurations:
        return _among_configurations(codebook, scenario, size)
    source = scenario.default_codebook if codebook is None else codebook
    if not isinstance(source, str | os.PathLike | Codebook):
        raise InputError(
            f"Expected the codebook to be a name, a path or a ris_gym.Codebook, "
            f"got {type(source).__name__}."
        )
    if isinstance(source, str) and not Path(source).suffix:
        size = None if size is None else whole_number("codebook_size", size, 1)
        return builtin_codebook(scenario, one_of("codebook", source, CODEBOOKS), size).fitted_to(
            scenario
        )
    if size is not None:
        raise InputError(f"codebook_size is for the built-in kinds only: {', '.join(CODEBOOKS)}.")
    if isinstance(source, Codebook):
        return source.fitted_to(scenario)
    with reading(source) as file:
        if file.suffix.lower() in TABLE_SUFFIXES:
            arrays = read_csv(file)
        else:
            arrays = read_arrays(file, ["ris"], ["bs", "format_version"])
        version = np.ravel(arrays.pop("format_version", FORMAT_VERSION)).tolist()
        check_format_version(version[0] if len(version) == 1 else version, FORMAT_VERSION)
        lengths = {"ris": scenario.elements, "bs": scenario.antennas}
        tables = {name: _as_table(array, lengths[name]) for name, array in arrays.items()}
        return Codebook(tables["ris"], tables.get("bs")).fitted_to(scenario)


def is_file(codebook: Any) -> bool:
    """Whether the option `codebook` names a file."""
    return isinstance(codebook, str | os.PathLike) and bool(Path(codebook).suffix)


def _among_configurations(codebook: Any, scenario: Scenario, size: int | None) -> Codebook:
    """All of a measured table's configurations, or a `Codebook` of some of them."""
    count = scenario.fixed_configurations or 0
    if codebook is None and size is None:
        return _configurations(count)
    if isinstance(codebook, Codebook) and codebook.ris.shape[1] == scenario.elements:
        numbers = configuration_numbers(codebook.ris).clip(max=count - 1)
        if size is None and np.allclose(codebook.ris, _configurations(count).ris[numbers]):
            return codebook.fitted_to(scenario)
    raise UnsupportedTask(
        f"The codebook of {scenario.name!r} is its {count:,} measured configurations. It can play "
        "no other, and takes no codebook_size."
    )


@lru_cache(maxsize=4)
def _configurations(count: int) -> Codebook:
    return Codebook(configuration_codewords(count))


def _as_table(stored: np.ndarray, length: int) -> np.ndarray:
    """Codewords of `length` entries, one a row. A lone codeword may be a row or a column."""
    table = stored if stored.ndim == 2 else np.atleast_2d(stored.squeeze())
    return frozen(table.T if table.shape == (length, 1) else table)
