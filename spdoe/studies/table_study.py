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
from spdoe.studies.spec import DATA_OPTIONS, DataBlock


def is_study(source: Any) -> bool:
    is_yaml_file = isinstance(source, str | PathLike) and Path(source).suffix.casefold() in (
        ".yaml",
        ".yml",
    )
    return is_yaml_file or isinstance(source, Mapping)


def study_of(source: Any, keys: Mapping[str, Any]) -> tuple[Document, dict[str, Any]]:
    """Return the study, and those of the ``keys`` that do not belong in its ``data`` block.

    The keys that do belong there are put into the study. Keys whose value is None are dropped.
    """
    other_keys = {key: value for key, value in keys.items() if value is not None}
    data_keys = {key: other_keys.pop(key) for key in DataBlock.model_fields if key in other_keys}
    if is_study(source):
        if misplaced := [key for key in data_keys if key not in DATA_OPTIONS]:
            raise InputError(
                f"With a study file, {truncate_list(misplaced)} belongs under data in that file."
            )
        return read_document(source).overridden(data_keys, DATA_OPTIONS), other_keys
    in_memory = is_frame(source := as_frame(source))
    if not in_memory and str(source).casefold() in BUNDLED and not Path(source).is_file():
        return Document({"data": {"dataset": str(source)} | data_keys}, name="options"), other_keys
    if "target" not in data_keys:
        columns = truncate_list(read_table(source).columns, 60)
        raise InputError(f"Name the column of classes with --target: {columns}.")
    return Document({"data": {"file": source} | data_keys}, name="options"), other_keys
