"""Scenarios that are named as `file.py:NAME` or `package.module:NAME`.

Only a name that the user gives is run. Nothing that is read from a data file ever gets here.
"""

import importlib
import sys
import traceback
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from ris_gym.core.errors import InputError, one_of
from ris_gym.core.files.access import reading
from ris_gym.physics.family import BY_SCENARIO
from ris_gym.physics.scenario import Scenario

FILE_OF: dict[type[Scenario], str] = {}
"""For each kind of scenario that a named file registered, that file."""


def names_code(name: str) -> bool:
    """Whether a scenario's name is that of a Python file, or of something in a file or module."""
    source, _, attribute = name.rpartition(":")
    is_module = all(part.isidentifier() for part in source.split("."))
    is_member = attribute.isidentifier() and (source.endswith(".py") or is_module)
    return is_member or name.endswith(".py")


def scenario_in_code(name: str) -> Scenario:
    """Run the file or import the module, and take the scenario from it."""
    if name.endswith(".py"):
        raise InputError(f"Expected the scenario after the file's name, as in {name}:SITE.")
    source, _, attribute = name.rpartition(":")
    try:
        module = run_file(source) if source.endswith(".py") else importlib.import_module(source)
    except ImportError as error:
        raise InputError(f"Cannot import {source}: {error}.") from error
    sites = {key: value for key, value in vars(module).items() if isinstance(value, Scenario)}
    if not sites:
        raise InputError(f"{source} makes no scenario. Expected a line like {attribute} = Mine(…).")
    return sites[one_of(f"scenario in {source},", attribute, sites)]


def run_file(path: str) -> ModuleType:
    """The file as a module. It is run once, and again if it has been edited."""
    with reading(path) as given:
        file, text = given.resolve(), given.read_bytes()
        name = f"ris_gym_own_model_{sha256(bytes(file) + text).hexdigest()[:16]}"
        if name not in sys.modules:
            known = set(BY_SCENARIO)
            _run(name, file, text)
            FILE_OF.update(dict.fromkeys(BY_SCENARIO.keys() - known, str(file)))
    return sys.modules[name]


def _run(name: str, file: Path, text: bytes) -> None:
    """It may import its neighbours, as a script would. They stay its own."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    neighbours = {each.stem for each in file.parent.iterdir()} - sys.modules.keys()
    sys.path.insert(0, str(file.parent))
    importlib.invalidate_caches()
    try:
        exec(compile(text, file, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f"line {x.lineno}: " for x in frames if x.filename == str(file)][-1:])
        raise InputError(f"{line}{type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(file.parent))
        for each in [key for key in sys.modules if key.partition(".")[0] in neighbours]:
            place = getattr(sys.modules[each], "__file__", None) or ""
            if place.startswith(str(file.parent / each.partition(".")[0])):
                del sys.modules[each]
