"""A digest of the source code behind some of a user's classes."""

import ast
import inspect
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

_OURS = ("ris_gym", "ris_agents", "ris_eval")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def source_digest(parts: Iterable[Any]) -> str:
    """The SHA-256 of the modules that define `parts`, and of the user's own that those import.

    Installed libraries are left out, unless a part is in one. Paths and line endings do not count.
    """
    waiting, seen, texts = list(parts), set(), set()
    packages = {_module_name(part).partition(".")[0] for part in waiting}
    while waiting:
        name = _module_name(part := waiting.pop())
        module, package = sys.modules.get(name), name.partition(".")[0]
        file = getattr(module, "__file__", None) or ""
        is_library = file.startswith(_LIBRARIES) or package in sys.stdlib_module_names
        if package in _OURS or (is_library and package not in packages):
            continue
        if not Path(file).is_file():  # as in a notebook
            texts.update(_compiled_methods(part))
        elif name not in seen:
            seen.add(name)
            texts.add(text := Path(file).read_bytes().replace(b"\r\n", b"\n"))
            if file.endswith(".py"):
                waiting += _imported(text, getattr(module, "__package__", None))
    return sha256(b"\0".join(sorted(texts))).hexdigest()


def _imported(text: bytes, package: str | None) -> list[ModuleType]:
    """The loaded modules that a source imports outside its functions."""
    names: list[str] = []
    nodes: list[ast.AST] = [ast.parse(text)]
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
        elif not isinstance(node, ast.FunctionDef):
            nodes += ast.iter_child_nodes(node)
    return [sys.modules[name] for name in names if name in sys.modules]


def _module_name(part: Any) -> str:
    return part.__name__ if inspect.ismodule(part) else part.__module__


def _compiled_methods(part: Any) -> list[bytes]:
    found = []
    for member in vars(part).values() if inspect.isclass(part) else [part]:
        with suppress(AttributeError):
            code = member.__code__
            constants = [each for each in code.co_consts if not inspect.iscode(each)]
            found.append(code.co_code + repr((code.co_names, constants)).encode())
    return found
