"""Compiling a kernel with Numba, and keeping the machine code for later runs.

Numba's own cache watches only the file that defines a kernel. Ours also follows every function
and constant that the kernel uses, in whichever file, so it never serves outdated physics.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

_BUILT_INTO_NUMBA = {"numba", "numpy", *sys.stdlib_module_names}
"""Numba has its own versions of these packages' functions, and its cache knows its version."""


def kernel(**options: Any) -> Callable[[Any], Any]:
    """`numba.njit`, cached beside the source or else in the user's cache folder.

    Where neither can be written, as in some containers, each process compiles anew.
    """

    def decorate(function: Any) -> Any:
        compiled = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # Numba found no folder that it can write to.
            compiled._cache = _KernelCache(function, options)
        return compiled

    return decorate


class _KernelCache(FunctionCache):
    """Names its files after all that is compiled in, and treats a damaged file as a missing one."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        super().__init__(function)
        self._compiled_in = (function, options)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba calls this before it compiles, by when the kernel's helpers have all been defined.
        digest = hashlib.sha256(b"\0".join(_contents(self._compiled_in, set()))).hexdigest()
        name = f"{self._impl.filename_base}.{digest[:16]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, source_stamp=digest)
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Damaged files surface as almost any type of exception.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # A full disk costs only the next run's time.
            super().save_overload(sig, data)


def _contents(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """Bytes that change whenever `value`, or anything that it uses, would compile differently."""
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value))).encode()
    elif isinstance(value, tuple | list | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _contents(item, seen)
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _contents((value.co_names, value.co_consts), seen)
    elif isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value).encode()
    elif callable(value):
        yield from _definition(inspect.unwrap(value), seen)


def _definition(value: Any, seen: set[Any]) -> Iterator[bytes]:
    """The source file of a function or a class, and then all that a function refers to."""
    yield getattr(value, "__name__", "").encode()
    if (
        not isinstance(value, FunctionType | type)
        or value in seen
        or _is_built_in(value.__module__)
    ):
        return
    seen.add(value)
    with suppress(OSError, TypeError):  # What is typed into a notebook has no file.
        if (file := inspect.getfile(value)) not in seen:
            seen.add(file)
            yield Path(file).read_bytes()
    if isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        used = list(_named(_names(value.__code__), value.__globals__, set()))
        parts = (value.__code__, value.__defaults__, value.__annotations__, closure, used)
        yield from _contents(parts, seen)


def _names(code: CodeType) -> list[str]:
    """The global and attribute names in a function, its inner functions included."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _named(names: list[str], namespace: dict[str, Any], entered: set[ModuleType]) -> Iterator[Any]:
    """The values of these names, also where they are reached as `module.name`."""
    for value in (namespace[name] for name in names if name in namespace):
        if not isinstance(value, ModuleType):
            yield value
        elif value not in entered and not _is_built_in(value.__name__):
            entered.add(value)
            yield from _named(names, vars(value), entered)


def _is_built_in(module: str) -> bool:
    return module.partition(".")[0] in _BUILT_INTO_NUMBA
