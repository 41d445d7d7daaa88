"""A study's description in the store."""

from dataclasses import dataclass
from functools import cache
from os.path import relpath
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

_adapter: Any = cache(TypeAdapter)
#: The kind of study, as the store names it.
SEVERAL = "several tables"


class Stored:
    """A dataclass that is kept as JSON. A new field needs a default, or a step in `upgrade`."""

    def to_json(self) -> str:
        return _adapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return _adapter(cls).validate_json(text)


@dataclass(frozen=True)
class SeveralStudy(Stored):
    #: screen, tune or compare.
    command: str
    title: str
    tables: tuple[str, ...]
    #: The tables that this study has finished. The folder of any other table may still hold an
    #: earlier study's output.
    finished: tuple[str, ...] = ()
    #: The study as a file would hold it, with its options.
    text: str = ""


def relative(path: Path, start: Path) -> str:
    try:
        return Path(relpath(path.resolve(), start.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())
