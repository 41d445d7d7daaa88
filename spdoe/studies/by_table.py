"""Turn a study of several tables into a study of each, with an output folder of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import Document, is_plain
from spdoe.inputs.keys import BUNDLED
from spdoe.inputs.names import portable, table_stem
from spdoe.inputs.schema import normalize_key
from spdoe.studies.stored import Stored

#: The kind of study, as the store names it.
SEVERAL = "several tables"
MOST_TABLES = 200


@dataclass(frozen=True)
class SeveralStudy(Stored):
    #: screen, tune or compare.
    command: str
    title: str
    tables: tuple[str, ...]
    #: The tables that this study has finished. The folder of any other table may still hold an
    #: earlier study's output.
    finished: tuple[str, ...] = ()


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
        for twin in (
            n
            for n, d in documents.items()
            if is_plain([keys, d.data["data"]]) and d.data["data"] == keys
        ):
            raise document.error(
                [*at, name], f"is the same as {twin}, and would count twice. Remove it."
            )
        documents[name] = replace(document, data=others | {"data": keys}, table=name)
    return documents


def subfolder(folder: Path, table: str | None) -> Path:
    """Return the output folder of one of a study's tables, or else the study's own."""
    if table is None:
        return folder
    # Only plain lowercase names are used as they are. Any other could be a path, or differ from
    # another only in letter case, so it is stripped and gets a digest.
    plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]*", table)
    name = (
        table
        if plain
        else f"{re.sub(r'[^a-z0-9]', '', table.casefold())}.{cache_key_of(table)[:8]}"
    )
    return portable(folder / "by-table" / name.lstrip("."))
