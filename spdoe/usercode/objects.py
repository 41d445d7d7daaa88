"""Fingerprint and pickle a user's Python objects, including the code that they depend on."""

import dis
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import _lru_cache_wrapper as _Cached
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, BinaryIO
from uuid import uuid4

import cloudpickle
import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.usercode.modules import UserModule, changed_in, own_file, own_modules, read_source

#: For each file, the spec of its imported module (if any) and its text when that import was first
#: seen.
_first_seen: dict[Path, tuple[object, str]] = {}
#: In a worker, the current study's separately pickled objects; see `Packer`.
received_parts: list[Any] = []
#: An array or DataFrame with at least this many cells is pickled separately; see `Packer`.
_LARGE = 1000


def fingerprint(value: Any) -> str:
    """Return a digest that is the same in another interpreter, unless something has changed."""
    pickler = _DigestPickler(pickled := BytesIO())
    try:
        pickler.dump(value)
    except Exception as error:
        raise InputError(
            f"{value!r:.60} cannot be sent to a worker process ({error}). Put it in a file, and "
            "name that: {'factory': 'file.py:name'}."
        ) from None
    # Include both the loaded modules' contents, which this process runs, and their source text,
    # which a worker runs.
    loaded = _loaded(pickler.modules)
    parts = [_held(sys.modules[module.name], module.name) for module in loaded]
    for module in (reachable := _reachable_modules(loaded, pickler.imports)):
        _require_current(module)
        parts.append(module.source)
    parts += map(repr, changed_in(reachable))
    text = "".join(f"\0{part}" for part in parts)
    return hashlib.sha256(pickled.getvalue() + text.encode()).hexdigest()


def code_behind(value: Any) -> str:
    """Return the text of the user's own modules that an object may run."""
    pickler = RecordingPickler(BytesIO())
    pickler.dump(value)
    return "".join(
        f"\0{m.source}" for m in _reachable_modules(_loaded(pickler.modules), pickler.imports)
    )


class Packer:
    """Pickles one study's jobs for the workers, over all of the study's rounds.

    A large array or DataFrame, or an object whose class sets ``sent_once``, is pickled only once,
    as a separate part. The jobs refer to a part by its number, and a worker keeps the part for the
    rest of the study.
    """

    def __init__(self) -> None:
        self.name = f"spdoe-{uuid4().hex}"
        #: The pickled parts, by number. A part refers only to parts with lower numbers.
        self.parts: list[bytes] = []
        #: By ``id``, each part's number and object. Holding the object prevents reuse of its
        #: ``id``.
        self._numbers: dict[int, tuple[int, Any]] = {}
        self._modules: set[str] = set()
        self._imports: set[str] = set()

    def pack(self, value: Any) -> tuple[bytes, bytes]:
        """Return the pickled value, and the pickled module variables that a worker must set."""
        pickled = self._pickled(value)
        return pickled, cloudpickle.dumps(
            changed_in(_reachable_modules(_loaded(self._modules), self._imports))
        )

    def number_of(self, part: Any) -> int:
        if id(part) not in self._numbers:
            self.parts.append(self._pickled(part))
            self._numbers[id(part)] = len(self.parts) - 1, part
        return self._numbers[id(part)][0]

    def _pickled(self, value: Any) -> bytes:
        pickler = _PartPickler(pickled := BytesIO(), self, value)
        pickler.dump(value)
        self._modules |= pickler.modules
        self._imports |= pickler.imports
        return pickled.getvalue()


def _received(number: int) -> Any:
    return received_parts[number]


class RecordingPickler(cloudpickle.Pickler):
    """A pickler that records the modules its objects come from, and those their code imports."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.imports: set[str] = set()

    def reducer_override(self, part: Any) -> Any:
        self.modules.add(_module_name(part))
        if isinstance(part, CodeType):
            self.imports.update(_imported_by(part))
        if isinstance(part, _Cached) and _module_name(part) == "__main__":
            # It would be pickled by name, which does not reflect its code and which a worker cannot
            # look up.
            return _cached, (part.__wrapped__, part.cache_parameters())
        return super().reducer_override(part)


class _PartPickler(RecordingPickler):
    def __init__(self, file: BytesIO, packer: Packer, whole: Any) -> None:
        super().__init__(file)
        self._packer, self._whole = packer, whole

    def reducer_override(self, part: Any) -> Any:
        large = type(part) in (np.ndarray, pd.DataFrame) and part.size >= _LARGE
        if (large or getattr(type(part), "sent_once", False)) and part is not self._whole:
            return _received, (self._packer.number_of(part),)
        return super().reducer_override(part)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


class _DigestPickler(RecordingPickler):
    """A pickler for digests, which omits whatever differs between interpreter sessions."""

    def reducer_override(self, part: Any) -> Any:
        reduced = super().reducer_override(part)
        if isinstance(part, CodeType):
            return str, (_stable_text(part),)
        if isinstance(part, type) and reduced is not NotImplemented:
            # A class from a script or notebook is pickled by value with a random ID. Omit the ID.
            make, arguments, *rest = reduced
            kept = (
                a for a in arguments if not (type(a) is str and re.fullmatch(r"[\da-f]{32}", a))
            )
            return make, tuple(kept), *rest
        return reduced


def _module_name(part: Any) -> str:
    if isinstance(part, ModuleType):
        return part.__name__
    return str((part if isinstance(part, type | FunctionType | _Cached) else type(part)).__module__)


def _imported_by(code: CodeType) -> Iterator[str]:
    """Yield the modules that a function without a file of its own imports when it runs."""
    module = ""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            yield (module := step.argval)
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"
    by_name = {"import_module", "__import__"} & {*code.co_names, *code.co_freevars}
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield from _imported_by(part)
        elif by_name and isinstance(part, str) and all(map(str.isidentifier, part.split("."))):
            yield part


def _loaded(names: set[str]) -> list[UserModule]:
    """Return the user's modules among ``names``, and those whose objects these modules hold."""
    pending, modules = list(names), {}
    while pending:
        name = pending.pop()
        if name not in modules and (file := own_file(sys.modules.get(name))):
            modules[name] = UserModule(name, file, read_source(file))
            pending += map(_module_name, list(vars(sys.modules[name]).values()))
    return sorted(modules.values())


def _reachable_modules(loaded: list[UserModule], imports: set[str]) -> list[UserModule]:
    """Return every module of the user's that a pickled object may run."""
    imported = own_modules([*imports, *(module.name for module in loaded)])
    return sorted({module.name: module for module in (*imported, *loaded)}.values())


def _require_current(module: UserModule) -> None:
    spec = getattr(sys.modules.get(module.name), "__spec__", None)
    earlier_spec, text = _first_seen.get(module.path, (spec, module.source))
    if spec is None or (earlier_spec is not None and earlier_spec is not spec):
        text = module.source
    _first_seen[module.path] = spec, text
    if text != module.source:
        raise InputError(
            f"{module.name} has been edited since it was imported, so this process and its workers "
            f"would run different code. Call importlib.reload({module.name}), or restart Python."
        )


def _held(owner: Any, module: str, within: tuple[Any, ...] = ()) -> str:
    """Return a text form of the functions, classes and constants of a module or a class."""
    inner = (*within, owner)
    return repr(
        [
            (name, _held(part, module, inner) if isinstance(part, type) else _stable_text(part))
            for name, part in list(vars(owner).items())
            if (isinstance(part, FunctionType) or not name.startswith("__"))
            and not (isinstance(part, type) and (part in inner or _module_name(part) != module))
        ]
    )


def _stable_text(part: Any) -> str:
    """Return code or a constant as text, omitting file names and lines. All else is empty."""
    if isinstance(part, _Cached):
        return _stable_text(part.__wrapped__)
    if isinstance(part, FunctionType):
        return _stable_text(
            (part.__code__, part.__defaults__, *(part.__kwdefaults__ or {}).items())
        )
    if isinstance(part, CodeType):
        return _stable_text((part.co_code, part.co_consts, part.co_names, part.co_varnames))
    if type(part) in (tuple, frozenset):
        items = list(map(_stable_text, part))
        return f"({','.join(items if type(part) is tuple else sorted(items))})"
    return repr(part) if type(part) in (bool, int, float, complex, str, bytes) else ""
