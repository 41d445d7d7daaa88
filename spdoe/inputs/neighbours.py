"""The modules beside a study file that its code imports.

Their text travels with the code. So it is part of what a fit depends on, and a worker runs that
very text, whatever its own disk holds.
"""

import ast
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from spdoe.inputs.text import read_text


class Neighbour(NamedTuple):
    name: str
    #: A package's ``__init__.py``, which need not exist.
    path: Path
    source: str


def read_source(path: Path) -> str:
    return read_text(path, 10**7, "10 MB for a Python file")


def own_file(module: Any) -> Path | None:
    """Return a module's source file, unless it is an installed one or the running script."""
    known = vars(module) if isinstance(module, ModuleType) else {}
    top, file = str(known.get("__name__")).partition(".")[0], str(known.get("__file__"))
    if not file.endswith(".py") or top in ("__main__", "spdoe") or top in sys.stdlib_module_names:
        return None
    installed = "site-packages" in file or "dist-packages" in file
    return Path(file) if not installed and Path(file).is_file() else None


def neighbours(source: str, folder: Path) -> tuple[Neighbour, ...]:
    """Follow a text's imports through the modules that Python finds in the folder."""
    found: dict[str, Neighbour] = {}
    wanted = list(_imports(source, ""))
    while wanted:
        name = wanted.pop()
        if name not in found and (path := _locate(name, folder)):
            found[name] = Neighbour(name, path, read_source(path) if path.is_file() else "")
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            wanted += [name.rpartition(".")[0], *_imports(found[name].source, package)]
    return tuple(sorted(found.values()))


@lru_cache(maxsize=1000)
def _imports(source: str, package: str) -> list[str]:
    """Return the modules named by import statements, or spelled out for `import_module`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []  # loading it will name the line
    names = []
    for node in nodes:
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom() if node.level <= package.count(".") + bool(package):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ) if all(map(str.isidentifier, name.split("."))):
                names.append(name)
    return names


def _locate(name: str, folder: Path) -> Path | None:
    top, place = name.partition(".")[0], folder.joinpath(*name.split("."))
    if not name or top in sys.stdlib_module_names or top == "spdoe":
        return None
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(top, [*sys.path, str(folder)])
    homes = [] if spec is None else list(spec.submodule_search_locations or [spec.origin or ""])
    if not homes or Path(homes[0]).resolve().parent != folder.resolve():
        return None
    if (module := place.with_name(f"{place.name}.py")).is_file():
        return module
    return place / "__init__.py" if place.is_dir() else None


class _Carried(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.modules: dict[str, Neighbour] = {}

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.modules[name].path
        spec = ModuleSpec(name, self, origin=str(file))
        spec.has_location = True
        spec.submodule_search_locations = [str(file.parent)] if file.stem == "__init__" else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        _, path, source = self.modules[module.__name__]
        exec(compile(source, path, "exec"), module.__dict__)


_carried = _Carried()


def provide(modules: Sequence[Neighbour]) -> None:
    """Make imports of these modules give this text, even if another was imported before."""
    if any(_carried.modules.get(module.name) != module for module in modules):
        for module in modules:
            sys.modules.pop(module.name, None)
            _carried.modules[module.name] = module
        if _carried not in sys.meta_path:
            sys.meta_path.insert(0, _carried)
