"""The one path from a command's arguments and options to its result and its output folder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from spdoe.command import NAMES, Command, command
from spdoe.constants import PREDICTIONS_MB
from spdoe.errors import InputError
from spdoe.execution.ownership import Wanted, claimed
from spdoe.execution.pace import Progress
from spdoe.execution.runner import Workers
from spdoe.execution.store import open_store
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose, validate
from spdoe.result import Result
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup, documents_by_table, subfolder
from spdoe.studies.stored import SEVERAL

#: The options that name a file.
_FILE_OPTIONS = ("file", "test_file", "against")


@dataclass(frozen=True)
class Call:
    """A command with its arguments and the study keys that were given as options."""

    command: Command
    arguments: Mapping[str, Any]
    keys: Mapping[str, Any] = field(default_factory=dict)
    workers: Workers = field(default_factory=lambda: Workers(1))
    out: Path | None = None

    @property
    def steps(self) -> Steps[Any, Any]:
        return self.command.module("run").STEPS

    @cached_property
    def document(self) -> Document:
        """The study, in which the options replace its own keys."""
        document, options = self.steps.read(**self.arguments), {}
        for name, value in self.keys.items():
            with Document(None, name="options").at(name):
                option = self.command.keys[choose("key", name, self.command.keys)]
            # The study's own paths start from its folder, and an option's from the current one.
            is_path = option.name in _FILE_OPTIONS and isinstance(value, str | PathLike)
            if is_path and document.path:
                value = str(Path(value).expanduser().absolute())
            options[option.path] = value
        return document.overridden({path: options[path] for path in sorted(options, key=len)})

    def prepare(self, document: Document | None = None) -> tuple[Any, Setup[Any]]:
        """Check the study, or that of one of its tables, and plan its work."""
        document = document or self.document
        out = self.out and subfolder(self.out, document.table)
        setup = Setup(
            validate(document, self.command.spec), document, self.workers, out, self.arguments
        )
        return self.steps.prepare(setup), setup

    def run(self, progress: Progress | None = None) -> Result:
        """Return the result. Only the store is written, and the folder is not locked."""
        progress = self.workers.pace.counting(progress)
        if tables := self._tables():
            from spdoe.several.run import on_each_table

            name, out = self.command.name, self.out
            return on_each_table(
                name, self.document, tables, self.prepare, self._run, out, progress
            )
        return self._run(*self.prepare(), progress)

    def preview(self) -> Iterator[str]:
        """Describe what `run` would do, writing nothing."""
        assert self.steps.preview is not None
        tables = self._tables()
        for name, document in tables.items():
            yield from (f"The table {name}:", *self.steps.preview(*self.prepare(document)), "")
        if not tables:
            yield from self.steps.preview(*self.prepare())

    def run_and_write(self, wanted: Wanted) -> Result:
        """Run the study and write its output folder, which stays locked throughout."""
        if wanted.export and self.out is None:
            raise InputError("export needs a folder to write to. Name one with out.")
        with claimed(self.out, self.command, wanted, self.arguments.get("study")):
            result = self.run()
            if self.out is not None:
                result._write(self.out, wanted)
        return result

    def _tables(self) -> dict[str, Document]:
        return documents_by_table(self.document) if self.command.several else {}

    def _run(self, prepared: Any, setup: Setup[Any], progress: Progress | None) -> Result:
        budget = getattr(setup.spec, "keep_predictions", PREDICTIONS_MB)
        with (
            self.workers.connected() as workers,
            open_store(setup.out, write=True, budget=budget) as store,
        ):
            return self.steps.run(prepared, Session(store, workers, progress, setup.out))


def load(folder: str | PathLike[str]) -> Any:
    """Analyse the fits stored in an output folder, fitting no classifier and writing nothing.

    Parameters
    ----------
    folder : path
        The output folder of an earlier study.

    Returns
    -------
    Result
        The same kind of result as from the command that last ran in the folder.
    """
    folder = Path(folder)
    with open_store(folder, write=False) as store:
        kind, description = store.study()
        if kind == SEVERAL:
            from spdoe.several.run import load_several

            return load_several(load, description, folder)
        if kind not in NAMES:
            raise InputError(f"{folder}: this spdoe cannot read a '{kind}' study. Upgrade spdoe.")
        return command(kind).module("run").STEPS.load(description, store, folder)
