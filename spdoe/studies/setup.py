"""What every command starts from: a study's document, its checked keys, and its output folder.

A bare table becomes a plain study, and a study of several tables becomes a study of each.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from spdoe.command import options_of
from spdoe.errors import InputError
from spdoe.execution.jobs import cache_key_of
from spdoe.execution.runner import Workers
from spdoe.inputs.document import Document, is_plain, read_document, yaml_value
from spdoe.inputs.keys import BUNDLED
from spdoe.inputs.names import portable, table_stem
from spdoe.inputs.schema import normalize_key
from spdoe.inputs.table import read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.inputs.table.frame import as_frame, is_frame

SpecT = TypeVar("SpecT", covariant=True)
MOST_TABLES = 200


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
        flags = {option.name: option.flag for option in options_of(spec) if option.flag}
        given = self.document.options.items()
        return {k: v for k, v in given if k in flags and _can_spell(flags[k], v)}

    @property
    def path(self) -> str | None:
        """The study's file, if that and the `flags` repeat the study."""
        return self.document.file_with(*self.flagged)

    def flags(self, *but: str) -> tuple[str, ...]:
        """Spell the options for the command line. A Python object is shown by its type's name."""

        def spelled(value: Any) -> str:
            plain = isinstance(value, str | int | float | PathLike)
            return str(value) if plain else yaml_value(value)

        return tuple(
            word
            for name, value in self.flagged.items()
            for item in (value if isinstance(value, list | tuple) else [value])
            if name not in but
            for word in (f"--{name.replace('_', '-')}", spelled(item))
        )


def _can_spell(flag: str, value: Any) -> bool:
    """Tell whether a flag can give a value. None empties a list, and only TEXT takes a mapping."""
    items = value if isinstance(value, list | tuple) else [value]
    return bool(items) and ("TEXT" in flag or not any(isinstance(i, Mapping) for i in items))


def is_study(source: Any) -> bool:
    if isinstance(source, str | PathLike):
        return Path(source).suffix.casefold() in (".yaml", ".yml")
    return isinstance(source, Mapping)


def study_of(study: Any, target: Any, *, needs_target: bool = True) -> Document:
    """Return the study that a file or a dict holds, or else the plain study of a table."""
    if is_study(study):
        return read_document(study).overridden({("data", "target"): target})
    in_memory = is_frame(table := as_frame(study))
    if not in_memory and str(table).casefold() in BUNDLED and not Path(table).is_file():
        return Document({"data": {"dataset": str(table), "target": target}}, name="options")
    if target is None and needs_target:
        columns = truncate_list(read_table(table).columns, 60)
        raise InputError(f"Name the column of classes with --target: {columns}.")
    return Document({"data": {"file": table, "target": target}}, name="options")


def _entry(block: Any, key: str) -> Any:
    items = block.items() if isinstance(block, Mapping) else ()
    return next((value for name, value in items if normalize_key(name) == key), None)


def title_of(document: Document) -> str:
    return str(_entry(document.data, "title") or document.stem("A study of several tables"))


def documents_by_table(document: Document) -> dict[str, Document]:
    """Return a document for each table, or an empty dict for a study of one table.

    The keys under ``data`` other than ``tables`` are defaults for every table.
    """
    data, at = _entry(document.data, "data"), ["data", "tables"]
    if (tables := _entry(data, "tables")) is None:
        return {}
    if isinstance(tables, list | tuple) and all(isinstance(item, str) for item in tables):
        names = [table_stem(Path(item)) for item in tables]
        tables = dict(zip(names, tables, strict=True)) if len(set(names)) == len(names) else None
    if not (isinstance(tables, Mapping) and 2 <= len(tables) <= MOST_TABLES):
        raise document.error(
            at,
            f"needs from 2 to {MOST_TABLES} tables, each with its own name, as in "
            "{glass: {file: glass.csv, target: class}, wine: {dataset: wine}}.",
        )
    shared = {key: value for key, value in data.items() if normalize_key(key) != "tables"}
    others = {key: value for key, value in document.data.items() if normalize_key(key) != "data"}
    documents: dict[str, Document] = {}
    for name, entry in ((str(name), entry) for name, entry in tables.items()):
        if not (0 < len(name.strip()) <= 60 and name.isprintable()) or name in documents:
            raise document.error([*at, name], "a table needs its own name of 1 to 60 characters.")
        if not isinstance(entry, Mapping):
            bundled = isinstance(entry, str) and entry.casefold() in BUNDLED
            entry = {"dataset" if bundled else "file": entry}
        replaced = set(map(normalize_key, entry))
        keys = {k: v for k, v in shared.items() if normalize_key(k) not in replaced} | dict(entry)
        for twin, other in documents.items():
            if is_plain([keys, other.data["data"]]) and other.data["data"] == keys:
                message = f"is the same as {twin}, and would count twice. Remove it."
                raise document.error([*at, name], message)
        documents[name] = replace(document, data=others | {"data": keys}, table=name)
    return documents


def subfolder(folder: Path, table: str | None) -> Path:
    """Return the output folder of one of a study's tables, or else the study's own."""
    if table is None:
        return folder
    # Only plain lowercase names are used as they are. Any other could be a path, or differ from
    # another only in letter case, so it is stripped and gets a digest.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", table):
        table = f"{re.sub(r'[^a-z0-9]', '', table.casefold())}.{cache_key_of(table)[:8]}"
    return portable(folder / "by-table" / table.lstrip("."))
