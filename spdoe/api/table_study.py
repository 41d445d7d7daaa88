"""The study of a command that takes either a study file or just a table."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.document import Document, read_document
from spdoe.inputs.table import BUNDLED, read_table
from spdoe.inputs.table.cells import truncate_list
from spdoe.inputs.table.typed import as_pandas
from spdoe.studies.spec import DATA_OPTIONS, DataBlock


def is_study(source: Any) -> bool:
    named = isinstance(source, str | PathLike) and Path(source).suffix.casefold() in (
        ".yaml",
        ".yml",
    )
    return named or isinstance(source, Mapping)


def study_of(source: Any, keys: Mapping[str, Any]) -> tuple[Document, dict[str, Any]]:
    """Return the study with those of the ``keys`` that belong under data, and the other keys."""
    others = {key: value for key, value in keys.items() if value is not None}
    of_data = {key: others.pop(key) for key in DataBlock.model_fields if key in others}
    if is_study(source):
        if misplaced := [key for key in of_data if key not in DATA_OPTIONS]:
            raise InputError(
                f"With a study file, {truncate_list(misplaced)} belongs under data in that file."
            )
        return read_document(source).overridden(of_data, DATA_OPTIONS), others
    frame = isinstance(source := as_pandas(source), pd.DataFrame)
    if not frame and str(source).casefold() in BUNDLED and not Path(source).is_file():
        return Document({"data": {"dataset": str(source)} | of_data}, name="options"), others
    if "target" not in of_data:
        columns = truncate_list(read_table(source).columns, 60)
        raise InputError(f"Name the column of classes with --target: {columns}.")
    return Document({"data": {"file": source} | of_data}, name="options"), others
