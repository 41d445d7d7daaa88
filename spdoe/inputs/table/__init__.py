"""The one table reader, for files, frames and arrays, and scikit-learn's bundled sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spdoe.errors import InputError
from spdoe.inputs.keys import Layout
from spdoe.inputs.table.cells import Table
from spdoe.inputs.table.delimited import read_delimited
from spdoe.inputs.table.frame import as_frame, from_frame, is_frame, read_arff, read_parquet
from spdoe.inputs.table.sample import Sample

__all__ = ["Sample", "Table", "bundled", "read_table"]

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip")


def read_table(
    source: Any,
    layout: Layout | None = None,
    expected: Sequence[str] = (),
    sample: Sample | None = None,
) -> Table:
    """Read a file or a frame. The ``expected`` column names help to find the header."""
    layout = layout or Layout()
    if is_frame(source := as_frame(source)):
        table = from_frame(source, layout)
    elif (suffix := (path := Path(source)).suffix.casefold()) in _OTHER_FORMATS:
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as CSV or xlsx.")
    elif path.is_dir() or (suffix in (".parquet", ".pq") and _has_content(path)):
        return read_parquet(path, layout, sample)
    elif suffix in (".xlsx", ".xlsm") and _has_content(path):
        from spdoe.inputs.table.workbook import read_workbook

        table = read_workbook(path, layout, expected)
    elif suffix == ".arff" and _has_content(path):
        table = read_arff(path, layout)
    else:
        return read_delimited(path, layout, expected, sample)
    return sample.of(table) if sample else table


def bundled(name: str) -> Table:
    """Return one of scikit-learn's sets, with its classes' names in the column ``class``."""
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = data.data.assign(**{"class": data.target_names[data.target]})
    return replace(from_frame(frame, Layout()), name=name)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
