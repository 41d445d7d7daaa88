"""What every command starts from, and hands to the steps that prepare its study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from spdoe.command import options_of
from spdoe.execution.runner import Workers
from spdoe.inputs.document import Document, as_yaml

SpecT = TypeVar("SpecT", covariant=True)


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
