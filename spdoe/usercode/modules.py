"""Find the user's own modules that their code imports. A fit depends on their source text.

Modules beside a study file are sent to the workers with the code. A worker runs the text that it
was sent, whatever is on its own disk. It also gets the plain values that a program has given to
the variables of its modules, as in `cfg.K = 30`.
"""

import ast
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import cache, lru_cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from spdoe.inputs.document import is_plain
from spdoe.inputs.text import read_text


class UserModule(NamedTuple):
    name: str
    #: For a package, this is its ``__init__.py``, which need not exist.
    path: Path
    source: str


def read_source(path: Path) -> str:
    return read_text(path, 10**7, "10 MB for a Python file")


def own_file(module: Any) -> Path | None:
    """Return a module's source file, unless it is an installed one or the running script."""
    attributes = vars(module) if isinstance(module, ModuleType) else {}
    file = str(attributes.get("__file__"))
    is_own = (
        _may_be_own(str(attributes.get("__name__")))
        and file.endswith(".py")
        and not _installed(file)
    )
    return Path(file) if is_own and Path(file).is_file() else None


def with_own_code(value: Any) -> bytes:
    """Pickle a value with the user's own classes and functions, so that it loads without them."""
    import cloudpickle

    known = cloudpickle.list_registry_pickle_by_value()
    own = [
        m
        for name, m in list(sys.modules.items())
        if own_file(m) and name == m.__name__ not in known
    ]
    with ExitStack() as registered:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(value)


def modules_beside(source: str, folder: Path) -> tuple[UserModule, ...]:
    """Return the modules in ``folder`` that the source imports, directly or indirectly."""
    return _follow(imports_in(source), folder)


def own_modules(names: Iterable[str]) -> tuple[UserModule, ...]:
    """Return these modules and all that they import, leaving out installed packages."""
    return _follow(names, None)


def _may_be_own(name: str) -> bool:
    top = name.partition(".")[0]
    return top not in ("", "__main__", "spdoe") and top not in sys.stdlib_module_names


def _installed(path: object) -> bool:
    return "site-packages" in str(path) or "dist-packages" in str(path)


def _follow(names: Iterable[str], folder: Path | None) -> tuple[UserModule, ...]:
    PathFinder.invalidate_caches()
    modules: dict[str, UserModule] = {}
    pending, location_of = list(names), cache(_location_of)
    while pending:
        top, *rest = (name := pending.pop()).split(".")
        location = location_of(top, folder) if name not in modules and _may_be_own(name) else None
        if location and (path := _source_at(location.joinpath(*rest))):
            modules[name] = UserModule(name, path, read_source(path) if path.is_file() else "")
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            pending += [name.rpartition(".")[0], *imports_in(modules[name].source, package)]
    return tuple(sorted(modules.values()))


@lru_cache(maxsize=1000)
def imports_in(source: str, package: str = "") -> list[str]:
    """Return the modules named in import statements, `import_module` calls and `__all__`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []  # the error is reported, with its line, when the code is loaded
    depth = package.count(".") + 1 if package else 0
    names = []
    for node in nodes:
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom() if node.level <= depth:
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


def _location_of(top: str, folder: Path | None) -> Path | None:
    """Return the path, without ``.py``, of a top-level module or package of the user's.

    Return None unless Python finds it in ``folder`` or, without a folder, outside installed
    packages.
    """
    spec = PathFinder.find_spec(top, [*sys.path, str(folder)] if folder else None)
    with suppress(ValueError, ImportError):
        # An editable install is found only by its own finder.
        spec = spec or (None if folder else find_spec(top))
    locations = [] if spec is None else list(spec.submodule_search_locations or [spec.origin or ""])
    if not locations or not locations[0]:
        return None
    if folder:
        return folder / top if Path(locations[0]).resolve().parent == folder.resolve() else None
    return None if _installed(locations[0]) else Path(locations[0].removesuffix(".py"))


def _source_at(place: Path) -> Path | None:
    if (module := place.with_name(f"{place.name}.py")).is_file():
        return module
    return place / "__init__.py" if place.is_dir() else None


class _SourceFinder(MetaPathFinder, Loader):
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


_finder = _SourceFinder()


def provide(modules: Sequence[UserModule]) -> None:
    """Make imports of these modules use the given source, replacing any earlier import."""
    if any(_finder.modules.get(module.name) != module for module in modules):
        for module in modules:
            sys.modules.pop(module.name, None)
            _finder.modules[module.name] = module
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)


#: A module, one of its variables, and the value.
Setting = tuple[str, str, Any]
_replaced: list[Setting] = []


def changed_in(modules: Sequence[UserModule]) -> list[Setting]:
    """Return the variables that differ from their source, and their namesakes in these modules.

    A namesake may be a copy that another module made with ``from cfg import K``.
    """
    namespaces = {m: vars(sys.modules[m.name]) for m in modules if m.name in sys.modules}
    names = {
        name
        for module, namespace in namespaces.items()
        for name, written in _literals(module.source).items()
        if name in namespace and is_plain(namespace[name]) and repr(namespace[name]) != written
    }
    return [
        (module.name, name, namespace[name])
        for module, namespace in namespaces.items()
        for name in sorted(names & namespace.keys())
        if is_plain(namespace[name])
    ]


@lru_cache(maxsize=1000)
def _literals(source: str) -> dict[str, str]:
    """Return the module-level variables that are assigned a literal, with its `repr`.

    A variable that the module assigns again, such as a `loaded` flag, is not a setting and is
    skipped.
    """
    literals = {}
    with suppress(SyntaxError):
        tree = ast.parse(source)
        uses = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
        assigned = Counter(use.id for use in uses if isinstance(use.ctx, ast.Store))
        for node in tree.body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ) if assigned[name] == 1:
                    with suppress(ValueError, TypeError):
                        literals[name] = repr(ast.literal_eval(value))
    return literals


def adopt(settings: Sequence[Setting]) -> None:
    """In a worker, undo the previous study's settings and apply these."""
    while _replaced:
        module, name, value = _replaced.pop()
        if module in sys.modules:
            setattr(sys.modules[module], name, value)
    owners = [import_module(module) for module, _, _ in settings]
    for owner, (module, name, value) in zip(owners, settings, strict=True):
        _replaced.append((module, name, getattr(owner, name, None)))
        setattr(owner, name, value)
