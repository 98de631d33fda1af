"""Turning the `codebook` option into a codebook that fits the scenario."""

import os
from pathlib import Path

import numpy as np

from ris_gym.array_files import read_arrays
from ris_gym.codebooks.builtin import CODEBOOKS, builtin_codebook
from ris_gym.codebooks.codebook import FORMAT_VERSION, Codebook
from ris_gym.errors import InputError, one_of, whole_number
from ris_gym.measurements import numeric
from ris_gym.scenarios import ScenarioLike, load_scenario

CodebookLike = str | os.PathLike[str] | Codebook


def load_codebook(
    codebook: CodebookLike | None = None, scenario: ScenarioLike = "siso", size: int | None = None
) -> Codebook:
    """A built-in kind of `size` codewords, a file or a codebook; None is the scenario's default."""
    scenario = load_scenario(scenario)
    source = scenario.default_codebook if codebook is None else codebook
    if not isinstance(source, str | os.PathLike | Codebook):
        raise InputError(
            f"Expected the codebook to be a name, a path or a ris_gym.Codebook, "
            f"got {type(source).__name__}."
        )
    if isinstance(source, str) and not Path(source).suffix:
        size = None if size is None else whole_number("codebook_size", size, 1)
        return builtin_codebook(scenario, one_of("codebook", source, CODEBOOKS), size)
    if size is not None:
        raise InputError(f"codebook_size is for the built-in kinds only: {', '.join(CODEBOOKS)}.")
    if isinstance(source, Codebook):
        return source.fitted_to(scenario)
    variables = read_arrays(source, ("ris", "bs", "format_version"))
    try:
        return _from_variables(variables).fitted_to(scenario)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _from_variables(variables: dict[str, np.ndarray]) -> Codebook:
    version = np.ravel(variables.get("format_version", FORMAT_VERSION)).tolist()
    if version != [FORMAT_VERSION]:
        raise InputError(
            f"Expected format_version {FORMAT_VERSION}, got {version}. Upgrade ris-gym to read it."
        )
    if "ris" not in variables:
        raise InputError(f"Expected a variable `ris`, found: {', '.join(variables) or 'none'}.")
    present = [name for name in ("ris", "bs") if name in variables]
    return Codebook(**{name: np.atleast_2d(numeric(name, variables[name])) for name in present})
