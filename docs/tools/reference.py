"""A MkDocs hook that lists the public names in the reference, so that none can be forgotten.

A line `<!-- public names of MODULE -->` becomes an entry for each class and function in the
module's `__all__`, which a package takes from its `__init__.pyi`.
"""

import importlib
import re
from typing import Any

MARKER = re.compile(r"<!-- public names of ([\w.]+) -->")


def on_page_markdown(markdown: str, **_: Any) -> str:
    return MARKER.sub(lambda marker: entries(marker[1]), markdown)


def entries(module_name: str) -> str:
    """mkdocstrings' directives for the functions, and then for the classes."""
    module = importlib.import_module(module_name)
    public = [name for name in module.__all__ if hasattr(getattr(module, name), "__qualname__")]
    public.sort(key=lambda name: (name[0].isupper(), name))
    return "\n\n".join(f"::: {module_name}.{name}" for name in public)
