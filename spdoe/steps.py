"""The steps that each command provides, and what the driver hands to them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from spdoe.execution.pace import Progress
from spdoe.execution.runner import Workers
from spdoe.execution.store import Store
from spdoe.inputs.document import Document, read_document
from spdoe.result import Result
from spdoe.studies.setup import Setup

SpecT = TypeVar("SpecT")
PreparedT = TypeVar("PreparedT")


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
