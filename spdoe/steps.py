"""The steps that each command provides, and what the driver hands to them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from spdoe.command import options_of
from spdoe.execution.runner import Progress, Workers
from spdoe.execution.store import Store
from spdoe.inputs.document import Document, as_yaml, read_document
from spdoe.result import Result

SpecT = TypeVar("SpecT")
PreparedT = TypeVar("PreparedT")


@dataclass(frozen=True)
class Setup(Generic[SpecT]):
    """A study whose keys have been checked, and where it is to run."""

    spec: SpecT
    document: Document
    workers: Workers
    #: The output folder, if anything is to be written.
    out: Path | None = None
    #: The command's arguments, by name.
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """The folder that the study's relative paths start from."""
        return self.document.folder / (getattr(self.spec, "paths_from", None) or "")

    @property
    def flagged(self) -> dict[str, Any]:
        """The keys that were given as options, and that the command line can give too."""
        spec: Any = type(self.spec)
        names = {option.name for option in options_of(spec) if option.flag}
        return {name: value for name, value in self.document.options.items() if name in names}

    @property
    def path(self) -> str | None:
        """The study's file, if that and the `flags` repeat the study."""
        return self.document.file_with(*self.flagged)

    def flags(self, *but: str) -> tuple[str, ...]:
        """Spell the options for the command line. A Python object is shown by its type's name."""

        def spelled(value: Any) -> str:
            plain = isinstance(value, str | int | float | PathLike)
            return str(value) if plain else as_yaml([value], inline=True)[1:-1]

        return tuple(
            word
            for name, value in self.flagged.items()
            for item in (value if isinstance(value, list | tuple) else [value])
            if name not in but
            for word in (f"--{name.replace('_', '-')}", spelled(item))
        )


@dataclass(frozen=True)
class Session:
    """The open store and the connected workers with which a prepared study runs."""

    store: Store
    workers: Workers
    progress: Progress | None
    out: Path | None


def _read_study(study: Any, **_: Any) -> Document:
    return read_document(study)


@dataclass(frozen=True)
class Steps(Generic[SpecT, PreparedT]):
    #: Finds every mistake, and plans the work. It writes nothing.
    prepare: Callable[[Setup[SpecT]], PreparedT]
    #: Does the work that the store lacks, and returns the result.
    run: Callable[[PreparedT, Session], Result]
    #: Returns the result of a stored study, given its description, its store and its folder.
    load: Callable[[str, Store, Path], Result]
    #: Returns the lines of a dry run, if the command fits classifiers.
    preview: Callable[[PreparedT, Setup[SpecT]], Iterable[str]] | None = None
    #: Makes the study from the command's arguments, which it takes by name.
    read: Callable[..., Document] = _read_study
