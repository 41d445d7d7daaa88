"""Tell one Python object of the user's from another, by its state and by the code behind it."""

import hashlib
import re
import sys
from collections.abc import Iterator
from io import BytesIO
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from spdoe.errors import InputError
from spdoe.inputs.neighbours import neighbours, own_file, read_source

#: By module: the import that it came from, and its file's text when that was first seen.
_seen: dict[str, tuple[object, str]] = {}


def fingerprint(value: Any) -> str:
    """Return a digest that is the same in another interpreter, unless something has changed."""
    pickler = _Pickler(pickled := BytesIO())
    try:
        pickler.dump(value)
    except Exception as error:
        raise InputError(
            f"{value!r:.60} cannot be sent to a worker process ({error}). Give a factory instead."
        ) from None
    parts = "".join(f"\0{part}" for part in _code_of(pickler.modules))
    return hashlib.sha256(pickled.getvalue() + parts.encode()).hexdigest()


class _Pickler(cloudpickle.Pickler):
    """It notes the modules that it only names, and leaves out what differs from run to run."""

    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, CodeType):
            return str, (_spelled(part),)
        self.modules.add(_home(part))
        reduced = super().reducer_override(part)
        if isinstance(part, type) and reduced is not NotImplemented:
            # A class from a script or a notebook goes by value, under a random name.
            make, arguments, *rest = reduced
            kept = (
                a for a in arguments if not (type(a) is str and re.fullmatch(r"[\da-f]{32}", a))
            )
            return make, tuple(kept), *rest
        return reduced


def _home(part: Any) -> str:
    if isinstance(part, ModuleType):
        return part.__name__
    return str((part if isinstance(part, type | FunctionType) else type(part)).__module__)


def _code_of(names: set[str]) -> Iterator[str]:
    """Yield what the user's modules among these hold, and the text of all that they import.

    Both count, since this process runs the former and a worker imports the latter.
    """
    wanted, found = list(names), {}
    while wanted:
        name = wanted.pop()
        if name not in found and (file := own_file(sys.modules.get(name))):
            found[name] = file
            wanted += map(_home, list(vars(sys.modules[name]).values()))
    texts = {name: read_source(file) for name, file in found.items()}
    for name, file in sorted(found.items()):
        yield _held(sys.modules[name], name)
        root = file.parents[name.count(".") + (file.stem == "__init__")]
        texts |= {other.name: other.source for other in neighbours(f"import {name}", root)}
    for name, text in sorted(texts.items()):
        _require_current(name, text)
        yield text


def _require_current(name: str, text: str) -> None:
    if (spec := getattr(sys.modules.get(name), "__spec__", None)) is None:
        return
    if name not in _seen or _seen[name][0] is not spec:
        _seen[name] = spec, text
    if _seen[name][1] != text:
        raise InputError(
            f"{name} has been edited since it was imported, so this process and "
            f"its workers would run different code. Call importlib.reload({name}), or restart "
            "Python."
        )


def _held(owner: Any, module: str, within: tuple[Any, ...] = ()) -> str:
    """Spell the functions, classes and constants of a module or a class."""
    inner = (*within, owner)
    return repr(
        [
            (name, _held(part, module, inner) if isinstance(part, type) else _spelled(part))
            for name, part in list(vars(owner).items())
            if (isinstance(part, FunctionType) or not name.startswith("__"))
            and not (isinstance(part, type) and (part in inner or _home(part) != module))
        ]
    )


def _spelled(part: Any) -> str:
    """Spell code and constants, without file names or line numbers; anything else as nothing."""
    if isinstance(part, FunctionType):
        return _spelled((part.__code__, part.__defaults__, *(part.__kwdefaults__ or {}).items()))
    if isinstance(part, CodeType):
        return _spelled((part.co_code, part.co_consts, part.co_names, part.co_varnames))
    if type(part) in (tuple, frozenset):
        each = list(map(_spelled, part))
        return f"({','.join(each if type(part) is tuple else sorted(each))})"
    return repr(part) if type(part) in (bool, int, float, complex, str, bytes) else ""
