"""The errors that a user's input can cause, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral

import numpy as np


class InputError(ValueError):
    """A name, option, action or file is wrong. The message says what was expected."""


class UnsupportedTask(InputError):
    """An agent or estimator cannot run on this problem."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name outside `known`, with the nearest valid one."""
    names = list(known)
    lowered = {each.lower(): each for each in names}
    nearest = get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Expected one of: {', '.join(names)}.")


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    """The entry of `known` that equals `name`, so that NumPy's strings become plain ones."""
    names = list(known)
    if not isinstance(name, str) or name not in names:
        raise unknown_name(kind, name, names)
    return names[names.index(name)]


def whole_number(kind: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number within the limits."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"Expected {kind} to be a whole number {limits}, got {value!r}.")
