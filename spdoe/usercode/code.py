"""A user's class or function, named in a study file or passed, and found again in any worker."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any, Self

from spdoe.errors import InputError
from spdoe.usercode.modules import (
    UserModule,
    imports_in,
    modules_beside,
    own_modules,
    provide,
    read_source,
)
from spdoe.usercode.objects import fingerprint


@dataclass(frozen=True)
class Code:
    """A name in a module or a file. A file's text is stored, so later edits have no effect."""

    name: str
    module: str
    #: A folder that is added to the import path: that of the source file, or else of the study
    #: file.
    folder: Path
    path: Path | None = None
    source: str = ""
    beside: tuple[UserModule, ...] = ()

    def load(self) -> Any:
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        provide(self.beside)
        module = (
            _run(self.path, self.source, self.beside) if self.path else import_module(self.module)
        )
        return reduce(getattr, self.name.split("."), module)

    def describe(self) -> str:
        return f"{self.path.name}:{self.name}" if self.path else self.name

    def identity(self) -> str:
        """Return the name, with a digest of the file that defines it and of those it imports."""
        text, loaded = self.source.encode(), self.load()
        if self.path is None and not self.beside:
            file = getattr(inspect.getmodule(loaded), "__file__", None)
            text = Path(file).read_bytes() if file and Path(file).is_file() else b""
        imported = own_modules(imports_in(self.source) if self.path else [self.module])
        sources = {module.name: module.source for module in (*imported, *self.beside)}
        text += "".join(f"\0{name}\0{source}" for name, source in sorted(sources.items())).encode()
        return f"{self.module}:{self.name} {hashlib.sha256(text).hexdigest()}"


def find_code(reference: str, folder: Path) -> Code:
    """Find ``package.module.name``, ``package.module:name`` or ``file.py:name``."""
    place, _, name = reference.strip().rpartition(":" if ":" in reference else ".")
    if not place or name == "py" or not all(map(str.isidentifier, name.split("."))):
        raise InputError(
            f"'{reference:.80}' names no class or function. Write package.module.Name, or "
            "file.py:name."
        )
    path = folder / Path(place if place.endswith(".py") else f"{place}.py").expanduser()
    if place.endswith(".py") or path.is_file():
        source, path = read_source(path), path.absolute()
        code = Code(name, path.stem, path.parent, path, source, modules_beside(source, path.parent))
    else:
        beside = modules_beside(f"import {place}", folder.absolute())
        code = Code(name, place, folder.absolute(), beside=beside)
    try:
        code.load()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"'{reference}' cannot be loaded: {cause_of(error, code.path)}. Check the name, and "
            "that its package is installed."
        ) from None
    return code


def cause_of(error: BaseException, path: Path | None) -> str:
    """Describe an error in a user's code, with its line number if it arose in the file ``path``."""
    lines = [
        frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    where = f" ({path.name}, line {lines[-1]})" if path and lines else ""
    return f"{type(error).__name__}: {' '.join(str(error).split()):.300}".rstrip(".") + where


@cache
def _run(path: Path, source: str, beside: tuple[UserModule, ...]) -> ModuleType:
    import cloudpickle

    # Use a unique module name, so that a file named like an installed module does not replace it.
    module = ModuleType(f"{path.stem}_{hashlib.sha256(source.encode()).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)  # for an estimator that starts its own workers
    exec(compile(source, path, "exec"), module.__dict__)
    return module


@dataclass(frozen=True, eq=False)
class UserFunction:
    source: Code | Callable[..., Any]

    @classmethod
    def find(cls, given: Any, folder: Path, example: str) -> Self:
        function = cls(find_code(given, folder) if isinstance(given, str) else given)
        if not callable(function.load()):
            raise InputError(f"should name a function, as in '{example}'.")
        return function

    def load(self) -> Any:
        return self.source.load() if isinstance(self.source, Code) else self.source

    @property
    def name(self) -> str:
        function = getattr(self.source, "func", self.source)  # a partial function has no name
        return function.name if isinstance(function, Code) else getattr(function, "__name__", "own")

    def describe(self) -> str:
        """Return the function's name, as ``file.py:name`` if a study file names it in a file."""
        return self.source.describe() if isinstance(self.source, Code) else self.name

    @cached_property
    def identity(self) -> str:
        return self.source.identity() if isinstance(self.source, Code) else fingerprint(self.source)

    def cause(self, error: BaseException) -> str:
        """Describe an error that the function raised, with the line number in its file."""
        return cause_of(error, self.source.path if isinstance(self.source, Code) else None)
