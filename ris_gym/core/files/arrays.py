"""Named arrays from `.npz` and `.mat` files, which give the same arrays in every format."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from ris_gym.core.arrays import numeric
from ris_gym.core.errors import InputError
from ris_gym.core.files.access import check_bytes
from ris_gym.core.files.containers import NUMBERS, Container, Variable, open_container
from ris_gym.core.files.names import Found, Quantity, find_quantities, present

ARRAY_SUFFIXES = (".npz", ".mat")
MAX_BYTES = 1_200_000_000
"""Of the file, and of what the variables that are needed unpack to."""
_SETTING_ENTRIES = 3
"""A variable this small, such as `split_ratio` or `bs_position`, is not data under a wrong name."""
_REMEDIES = {
    "struct": "Save its fields as variables, with save(file, '-struct', '{name}').",
    "sparse": "Save full({name}) in its place.",
    "cell": "Save cell2mat({name}) in its place.",
    "Python object": "These are never loaded (allow_pickle is off): save each array by itself.",
}
"""What to do with each kind of variable that may have numbers inside it."""


def read_arrays(
    file: Path,
    required: Collection[str],
    optional: Collection[str] = (),
    gaps: Collection[str] = (),
    stand_ins: Mapping[str, str] | None = None,
) -> dict[str, np.ndarray]:
    """The finite, numeric variables of these names, each in the shape that the file states.

    The names follow the rules of `find_quantities`, and any variable may be stored in two parts.
    Those named in `gaps` may hold NaN, and their −inf, the logarithm of nothing, becomes NaN.
    `stand_ins` gives, for a required name, another variable that the file may have in its place.
    """
    if file.suffix.lower() not in ARRAY_SUFFIXES:
        raise InputError("Expected a file that ends in .npz or .mat.")
    check_bytes(file.stat().st_size, MAX_BYTES)
    quantities = [
        Quantity(name, required=name in required, complex=True)
        for name in dict.fromkeys([*required, *optional])
    ]
    try:
        with open_container(file) as container:
            for name, other in (stand_ins or {}).items():
                quantities = _with_stand_in(container[0], quantities, name, Quantity(other))
            return _arrays(container, quantities, gaps)
    except InputError:
        raise
    except Exception as error:  # Damaged files surface as almost any type of exception.
        hint = " If it is from Octave, save it with `-v7`." * (file.suffix.lower() == ".mat")
        reason = str(error).rstrip(".")
        raise InputError(f"It cannot be read as {file.suffix}: {reason}.{hint}") from error


def variable_names(file: Path) -> list[str]:
    """The names in a file, or none if it cannot be read, which `read_arrays` then explains."""
    with suppress(Exception):
        check_bytes(file.stat().st_size, MAX_BYTES)
        with open_container(file) as (variables, _):
            return [each.name for each in variables]
    return []


def _with_stand_in(
    variables: list[Variable], quantities: list[Quantity], name: str, other: Quantity
) -> list[Quantity]:
    """`quantities`, with `other` in place of the one called `name` if the file has only that."""
    (usual,) = (each for each in quantities if each.name == name)
    own, others = (
        {each.entries for each in variables if present([quantity], [each.name])}
        for quantity in (usual, other)
    )
    if own & others:
        raise InputError(f"It has both `{name}` and `{other.name}`, of one size. Keep one of them.")
    return [other if each is usual and others and not own else each for each in quantities]


def _arrays(
    container: Container, quantities: list[Quantity], gaps: Collection[str]
) -> dict[str, np.ndarray]:
    variables, load = container
    stored = {
        name: [variables[place] for place in found.places[0]]
        for name, found in _find(variables, quantities).items()
    }
    needed = [variable for parts in stored.values() for variable in parts]
    for variable in needed:
        if variable.kind != NUMBERS:
            raise InputError(_not_numbers(variable))
    check_bytes(sum(variable.unpacked_bytes for variable in needed), MAX_BYTES)
    arrays = {}
    for name, parts in stored.items():
        first, *rest = (_finite(part.name, load(part.name), name in gaps) for part in parts)
        if rest and (rest[0].shape != first.shape or "c" in (first.dtype.kind, rest[0].dtype.kind)):
            raise InputError(
                f"Expected {parts[0].name} and {parts[1].name} to be real, and of one shape."
            )
        arrays[name] = first + 1j * rest[0] if rest else first
    return arrays


def _find(variables: list[Variable], quantities: list[Quantity]) -> dict[str, Found]:
    """`find_quantities`, which also points to a struct if something required is missing."""
    names = [each.name for each in variables]
    settings = {each.name for each in variables if each.entries <= _SETTING_ENTRIES}
    try:
        return find_quantities(quantities, names, "variable", harmless=settings)
    except InputError as error:
        missing = {each for each in quantities if each.required} - present(quantities, names)
        holders = [each for each in variables if each.kind in ("struct", "Python object")]
        if missing and holders:
            raise InputError(f"{error} {_not_numbers(holders[0])}") from None
        raise


def _not_numbers(variable: Variable) -> str:
    remedy = _REMEDIES.get(variable.kind, "Convert it to numbers, and save it again.")
    return (
        f"`{variable.name}` is of the kind {variable.kind}, not a plain array of numbers. "
        + remedy.format(name=variable.name)
    )


def _finite(name: str, values: np.ndarray, gaps: bool) -> np.ndarray:
    array = numeric(f"`{name}`", values)
    finite = np.isfinite(array)
    if gaps:
        array = np.where(array == -np.inf, np.nan, array)
        finite |= np.isnan(array)
    if not finite.all():
        index = [int(each) for each in np.unravel_index(finite.argmin(), finite.shape)]
        raise InputError(f"Expected finite numbers, but {name}{index} is {array[*index]}.")
    return array
