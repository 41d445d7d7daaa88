"""Build the study for a command that takes either a study file or just a table."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from spdoe.errors import InputError
from spdoe.inputs.document import Document, read_document
from spdoe.inputs.keys import BUNDLED
from spdoe.inputs.table import read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.inputs.table.frame import as_frame, is_frame


def is_study(source: Any) -> bool:
    is_yaml_file = isinstance(source, str | PathLike) and Path(source).suffix.casefold() in (
        ".yaml",
        ".yml",
    )
    return is_yaml_file or isinstance(source, Mapping)


def study_of(study: Any, target: Any) -> Document:
    """Return the study that a file or a dict holds, or else the plain study of a table."""
    if is_study(study):
        return read_document(study).overridden({("data", "target"): target})
    in_memory = is_frame(table := as_frame(study))
    if not in_memory and str(table).casefold() in BUNDLED and not Path(table).is_file():
        return Document({"data": {"dataset": str(table), "target": target}}, name="options")
    if target is None:
        columns = truncate_list(read_table(table).columns, 60)
        raise InputError(f"Name the column of classes with --target: {columns}.")
    return Document({"data": {"file": table, "target": target}}, name="options")
