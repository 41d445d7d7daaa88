"""The user's own modules that their code imports, whose text is part of what a fit depends on.

Those beside a study file travel with the code, and a worker runs that very text, whatever its own
disk holds.
"""

import ast
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from spdoe.inputs.text import read_text


class UserModule(NamedTuple):
    name: str
    #: A package's ``__init__.py``, which need not exist.
    path: Path
    source: str


def read_source(path: Path) -> str:
    return read_text(path, 10**7, "10 MB for a Python file")


def own_file(module: Any) -> Path | None:
    """Return a module's source file, unless it is an installed one or the running script."""
    known = vars(module) if isinstance(module, ModuleType) else {}
    file = str(known.get("__file__"))
    own = _may_be_own(str(known.get("__name__"))) and file.endswith(".py") and not _installed(file)
    return Path(file) if own and Path(file).is_file() else None


def modules_beside(source: str, folder: Path) -> tuple[UserModule, ...]:
    """Follow a text's imports through the modules that Python finds in the folder."""
    return _follow(imports_in(source), folder)


def own_modules(names: Iterable[str]) -> tuple[UserModule, ...]:
    """Follow these modules' imports through all that Python finds and that are not installed."""
    return _follow(names, None)


def _may_be_own(name: str) -> bool:
    top = name.partition(".")[0]
    return top not in ("", "__main__", "spdoe") and top not in sys.stdlib_module_names


def _installed(path: object) -> bool:
    return "site-packages" in str(path) or "dist-packages" in str(path)


def _follow(names: Iterable[str], folder: Path | None) -> tuple[UserModule, ...]:
    PathFinder.invalidate_caches()
    found: dict[str, UserModule] = {}
    wanted, home_of = list(names), cache(_home_of)
    while wanted:
        top, *rest = (name := wanted.pop()).split(".")
        home = home_of(top, folder) if name not in found and _may_be_own(name) else None
        if home and (path := _source_at(home.joinpath(*rest))):
            found[name] = UserModule(name, path, read_source(path) if path.is_file() else "")
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            wanted += [name.rpartition(".")[0], *imports_in(found[name].source, package)]
    return tuple(sorted(found.values()))


@lru_cache(maxsize=1000)
def imports_in(source: str, package: str = "") -> list[str]:
    """Return the modules that imports name, or that `import_module` or `__all__` spell out."""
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
            case ast.Assign([ast.Name("__all__")], ast.List(parts) | ast.Tuple(parts)):
                names += [f"{package}.{p.value!s}" for p in parts if isinstance(p, ast.Constant)]
    return names


def _home_of(top: str, folder: Path | None) -> Path | None:
    """Return where a package or module lies, without ``.py``, if that is where it is sought."""
    spec = PathFinder.find_spec(top, [*sys.path, str(folder)] if folder else None)
    with suppress(ValueError, ImportError):
        spec = spec or (None if folder else find_spec(top))  # an editable install has its finder
    homes = [] if spec is None else list(spec.submodule_search_locations or [spec.origin or ""])
    if not homes or not homes[0]:
        return None
    if folder:
        return folder / top if Path(homes[0]).resolve().parent == folder.resolve() else None
    return None if _installed(homes[0]) else Path(homes[0].removesuffix(".py"))


def _source_at(place: Path) -> Path | None:
    if (module := place.with_name(f"{place.name}.py")).is_file():
        return module
    return place / "__init__.py" if place.is_dir() else None


class _Carried(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.modules: dict[str, UserModule] = {}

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


def provide(modules: Sequence[UserModule]) -> None:
    """Make imports of these modules give this text, even if another was imported before."""
    if any(_carried.modules.get(module.name) != module for module in modules):
        for module in modules:
            sys.modules.pop(module.name, None)
            _carried.modules[module.name] = module
        if _carried not in sys.meta_path:
            sys.meta_path.insert(0, _carried)
