"""A study's description in the store."""

from dataclasses import replace
from functools import cache
from os.path import relpath
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

_adapter: Any = cache(TypeAdapter)


class Stored:
    """A dataclass that is kept as JSON. A new field needs a default, or a step in `upgrade`."""

    def to_json(self) -> str:
        return _adapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return _adapter(cls).validate_json(text)


def relative(path: Path, start: Path) -> str:
    try:
        return Path(relpath(path.resolve(), start.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(path.resolve())


class Located(Stored):
    """A study with a ``folder`` that its relative paths start from."""

    folder: str | None

    def kept_in(self, store: Path | None) -> Self:
        """Make ``folder`` relative to the store, so that study and output can be moved together."""
        study: Any = self
        return replace(
            study, folder=relative(Path(self.folder), store) if self.folder and store else None
        )

    def found_in(self, store: Path) -> Self:
        study: Any = self
        return replace(study, folder=self.folder and str((store / self.folder).resolve()))
