"""A user's agent gets modules of its own, and the files that it reads are noted.

Python keeps one table of modules for a whole process. Two agents that each import a `config.py`
from beside their file would share the first, and an edited module would never be read again. So a
`UserCode` puts its own modules into that table while it runs, and takes them out afterwards.
Installed libraries are shared as usual.
"""

import ast
import builtins
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from ris_agents.user_data import EVENTS, LISTINGS, OUR_PACKAGES, UserData, is_installed

_running: list["UserCode"] = []
"""The innermost is last: one agent may load another."""


class UserCode:
    """The modules and data files of one loaded agent.

    `folder` holds the agent's file, whose neighbours it may import as a script would. `package` is
    the agent's own top-level package, which is no library even if it is installed. With neither,
    the caller has imported the agent, and its files are only noted.
    """

    def __init__(self, folder: Path | None = None, package: str | None = None) -> None:
        self._folder, self._package = folder, package
        self._path = [str(folder)] if folder else []
        self._neighbours = {each.stem for each in folder.iterdir()} if folder else set()
        self._modules: dict[str, ModuleType] = {}
        self._private: set[str] = set()
        self._sources: dict[Path, tuple[str | None, bytes]] = {}
        """By file: the package that its relative imports start from, and its text."""
        self.data = UserData(package)
        self._earlier_threads = set(threading.enumerate())
        if folder or package:
            importlib.invalidate_caches()

    def files(self) -> dict[Path, str]:
        """The SHA-256 of each of the user's modules and data files that the agent has used."""
        sources = {file: sha256(text).hexdigest() for file, (_, text) in self._sources.items()}
        return self.data.files() | sources

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within this block, `import` gives this agent's modules."""
        if _running[-1:] == [self] or not (self._folder or self._package or self._sources):
            yield
            return
        _watch_open_files()
        others = set().union(*(code._private for code in _running))
        hidden = {
            name: sys.modules.pop(name)
            for name in list(sys.modules)
            if self._hides(name.partition(".")[0], others)
        }
        outer_path = sys.path[:]
        sys.path[:0] = self._path
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        _running.append(self)
        try:
            yield
        finally:
            _running.pop()
            sys.meta_path.remove(self)
            own = [name for name in list(sys.modules) if name.partition(".")[0] in self._private]
            self._modules = {name: sys.modules.pop(name) for name in own}
            sys.modules.update(hidden)
            self._path += [entry for entry in sys.path if entry not in outer_path + self._path]
            sys.path[:] = outer_path

    def run_file(self, name: str, file: Path) -> ModuleType:
        """Import `file` as the module `name`."""
        spec = importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file, self))
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def note_file(self, file: str | os.PathLike[str]) -> None:
        """Count a data file as part of this agent, and of any that has loaded it."""
        for code in {self, *_running}:
            code.data.note_file(file)

    def note_modules(self, names: Iterable[str] = ()) -> None:
        """Count the user's modules that the caller imported, and those that they import in turn."""
        waiting, seen = [*names], set()
        for file, (package, text) in list(self._sources.items()):
            waiting += self._read_source(file, package, text)
        loaded = sys.modules | self._modules
        while waiting:
            name = waiting.pop()
            file_name = getattr(loaded.get(name), "__file__", None)
            if name not in seen and file_name and self._is_users(name, file_name):
                seen.add(name)
                waiting.append(name.rpartition(".")[0])
                file, package = Path(file_name).resolve(), loaded[name].__package__
                if file.suffix != ".py":
                    self.note_file(file)
                elif file not in self._sources and file.is_file():
                    waiting += self._read_source(file, package, file.read_bytes())

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python calls this for each new import. It takes over those of the user's own modules."""
        top = name.partition(".")[0]
        if not (self._folder or self._package) or (top != name and top not in self._private):
            return None
        if name in self._neighbours:
            elsewhere = [entry for entry in sys.path if entry != str(self._folder)]
            library = PathFinder.find_spec(name, elsewhere)
            if library and library.origin and not self._is_users(name, library.origin):
                return library  # a neighbour called random.py must not break NumPy
        finders = [each for each in sys.meta_path if not isinstance(each, UserCode)]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        if spec is None:
            return None
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        if places and all(self._is_users(name, str(place)) for place in places):
            if isinstance(spec.loader, SourceFileLoader):
                spec.loader = _Loader(name, Path(spec.loader.path), self)
            elif spec.has_location:  # compiled code cannot be loaded twice
                self.note_file(Path(str(spec.origin)).resolve())
                return spec
            self._private.add(top)
        return spec

    def _hides(self, top: str, others: set[str]) -> bool:
        """Whether the loaded package `top` must make way while this agent runs."""
        if top in self._private or top in others:
            return True
        if top not in self._neighbours or top == "__main__" or self._folder is None:
            return False
        module = sys.modules.get(top)
        place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
        near = PathFinder.find_spec(top, [str(self._folder)])
        return bool(near) and (module is None or (bool(place) and self._is_users(top, place)))

    def _is_users(self, module: str, file: str) -> bool:
        top = module.partition(".")[0]
        return top not in OUR_PACKAGES and (top == self._package or not is_installed(Path(file)))

    def _read_source(self, file: Path, package: str | None, text: bytes) -> list[str]:
        """Note a module and the data files that it names. Returns the modules it imports."""
        for code in {self, *_running}:
            code._sources[file] = package, text
        imported: list[str] = []
        try:
            tree = ast.parse(text, file)
        except SyntaxError:  # Importing it says so, unless it was edited after its import.
            return []
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                imported += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = (package or "").rsplit(".", node.level - 1)[0] if node.level else ""
                parent = ".".join(filter(None, [start, node.module]))
                imported += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                for code in {self, *_running}:
                    code.data.note_name(node.value, file.parent)
        return imported

    def _caused(self, event: str) -> bool:
        """Whether an audit event comes from this agent's code, or from a thread that it started."""
        if event == "open" and threading.current_thread() not in self._earlier_threads:
            return True
        for frame, _ in traceback.walk_stack(sys._getframe(2)):
            if _resolved(frame.f_code.co_filename) in self._sources:
                return True
            if event in LISTINGS and frame.f_code.co_name != "iterdir":
                return False  # `import` and `glob` list folders too, for their own ends.
        return False


class _Loader(SourceFileLoader):
    """Compiles the text that it has just read, since a `.pyc` file misses an edit made quickly."""

    def __init__(self, name: str, file: Path, code: UserCode) -> None:
        super().__init__(name, str(file.resolve()))
        self._code = code

    def exec_module(self, module: ModuleType) -> None:
        text = self.get_data(self.path)
        self._code._read_source(Path(self.path), module.__package__, text)
        # An `import` inside a method finds this agent's modules, whoever calls that method.
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(self.source_to_code(text, self.path), vars(module))

    def _import(self, *arguments: Any, **options: Any) -> ModuleType:
        with self._code.running():
            return builtins.__import__(*arguments, **options)


@cache
def _resolved(file: str) -> Path:
    return Path(file).resolve()


@cache
def _watch_open_files() -> None:
    busy = threading.local()  # Noting a file opens it, which is no act of the agent's.

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in EVENTS and _running and not getattr(busy, "now", False):
            busy.now = True
            try:
                if _running[-1]._caused(event):
                    for code in set(_running):
                        code.data.hear(event, arguments)
            finally:
                busy.now = False

    sys.addaudithook(hook)
