"""Tables whose columns come with types: frames and arrays in memory, and Parquet and ARFF files."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import unescape
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.keys import Layout
from spdoe.inputs.table.cells import Heading, Table, cells_of, column_names
from spdoe.inputs.table.sample import LIMIT, MAX_BYTES, Sample, as_sample, group_keys, require_room
from spdoe.inputs.text import read_text

NEEDS_ARROW = "needs the package pyarrow. Run: pip install pyarrow"


def is_polars(table: Any) -> bool:
    return type(table).__module__.startswith("polars.") and hasattr(table, "with_columns")


def is_frame(table: Any) -> bool:
    return isinstance(table, pd.DataFrame) or is_polars(table)


def as_frame(table: Any) -> Any:
    """Like `as_pandas`, but a frame of polars stays one, since a model may need it so."""
    if is_polars(table):
        return table.collect() if hasattr(table, "collect") else table
    return as_pandas(table)


def as_pandas(table: Any) -> Any:
    """Turn a NumPy array, or a frame of polars or Arrow, into a DataFrame. Leave all else alone."""
    if isinstance(table, np.ndarray):
        if table.dtype.names:
            return pd.DataFrame(table)
        if table.ndim != 2:
            raise InputError(f"an array needs rows and columns, and this has shape {table.shape}.")
        return pd.DataFrame(
            table, columns=[str(n + 1) for n in range(table.shape[1])]
        ).infer_objects()
    if type(table).__name__ == "LazyFrame":
        table = table.collect()
    if not hasattr(table, "to_pandas"):
        return table
    try:
        return table.to_pandas()
    except ImportError:
        raise InputError(
            f"reading a {type(table).__name__} of that library {NEEDS_ARROW}"
        ) from None


def with_labels(table: Any, labels: Any) -> tuple[Any, str]:
    """Add separately given labels as a column, and return the table and that column's name."""
    name = str(getattr(labels, "name", None) or "class")
    values = np.asarray(labels)
    if values.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"should be a column's name, or one class for each of the table's {len(table):,} rows."
        )
    if name in table.columns:
        raise InputError(f"the table already has a column '{name}'. Give the target by its name.")
    if is_polars(table):
        import polars

        column = polars.from_pandas(pd.Series(values.ravel(), name=name))
        return table.with_columns(column), name
    if isinstance(labels, pd.Series) and not labels.index.equals(table.index):
        raise InputError("its index differs from the table's. Put both in the same order.")
    return table.assign(**{name: labels if isinstance(labels, pd.Series) else values.ravel()}), name


def from_frame(given: Any, layout: Layout, source: str = "DataFrame") -> Table:
    """Return a frame as a table. Each named level of its index is a column too."""
    if (frame := as_pandas(given)).empty:
        raise InputError(f"{source}: it is empty. It needs rows and columns.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    labels = [*frame.columns, *dict.fromkeys(levels)]
    names, unnamed = column_names(source, labels)
    header = {name: Heading(j, labels[j]) for j, name in enumerate(names)}
    categorical = (n for n, t in zip(names, frame.dtypes, strict=False) if t.name == "category")
    return Table(
        source,
        cells_of(frame, header),
        frame.index.to_numpy(),
        layout,
        unnamed=unnamed,
        categorical=frozenset(categorical),
        header=header,
        frame=frame,
        polars=given if is_polars(given) else None,
    )


_CELLS_AT_ONCE = 500_000


def read_parquet(path: Path, layout: Layout, sample: Sample | None) -> Table:
    """Read a file, or a folder of files. A sample is drawn piece by piece."""
    with _reading(path, "Parquet"):
        from pyarrow import parquet

        dataset = parquet.ParquetDataset(path)
        if not dataset.fragments:
            raise InputError(f"{path}: this is a folder without Parquet files. Name a table.")
        groups = [group for part in dataset.fragments for group in part.row_groups]
        rows = sum(group.num_rows for group in groups)
        size = max(8 * rows * len(dataset.schema), sum(group.total_byte_size for group in groups))
        require_room(path, size, rows, sample)
        if sample is None or rows <= sample.size:
            table = from_frame(pd.read_parquet(path), layout, str(path))
            return replace(table, rows=np.arange(1, rows + 1))
        return _sample_of(dataset, rows, sample, layout, str(path))


def _sample_of(dataset: Any, rows: int, sample: Sample, layout: Layout, name: str) -> Table:
    import pyarrow

    first = from_frame(next(_batches(dataset)).slice(0, 1).to_pandas(), layout, name)
    target, groups = sample.target and str(first.header[first.find(sample.target)].label), None
    if sample.group:
        group = str(first.header[first.find(sample.group)].label)
        groups = np.concatenate([group_keys(b[group].to_pylist()) for b in _batches(dataset)])
    kept, start, pieces, labels = sample.positions(rows, groups), 0, [], Counter[Any]()
    for batch in _batches(dataset):
        if target:
            counts = batch[target].value_counts().flatten()
            labels.update(dict(zip(*(side.to_pylist() for side in counts), strict=True)))
        else:
            labels[""] += len(batch)
        first_row, last_row = np.searchsorted(kept, [start, start + len(batch)])
        pieces.append(batch.take(kept[first_row:last_row] - start))
        start += len(batch)
    frame = pyarrow.Table.from_batches(pieces).to_pandas()
    if isinstance(frame.index, pd.RangeIndex):
        frame.index = _stored_range(dataset.schema, rows)[kept]
    return as_sample(replace(from_frame(frame, layout, name), rows=kept + 1), labels)


def _stored_range(schema: Any, rows: int) -> pd.RangeIndex:
    """Return the index that pandas has saved as a range, and not as a column."""
    for saved in (schema.pandas_metadata or {}).get("index_columns", ()):
        index = pd.RangeIndex(saved["start"], saved["stop"], saved["step"], name=saved["name"])
        if len(index) == rows:
            return index
    return pd.RangeIndex(rows)


def _batches(dataset: Any) -> Iterator[Any]:
    """Yield a few rows at a time. Arrow's scanner would read far ahead."""
    import pyarrow
    from pyarrow.dataset import get_partition_keys
    from pyarrow.parquet import ParquetFile

    schema, size = dataset.schema, max(_CELLS_AT_ONCE // len(dataset.schema), 100)
    for part in dataset.fragments:
        # A folder named year=2024 stands for a column that its files lack.
        named = get_partition_keys(part.partition_expression)
        with ParquetFile(part.path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(size, use_threads=False):
                columns = [
                    batch[field.name]
                    if field.name in batch.column_names
                    else pyarrow.array([named.get(field.name)] * len(batch), field.type)
                    for field in schema
                ]
                yield pyarrow.record_batch(columns, schema=schema)


def read_arff(path: Path, layout: Layout) -> Table:
    from scipy.io.arff import loadarff

    text = read_text(path, MAX_BYTES, LIMIT, layout.encoding)
    with _reading(path, "ARFF"):
        # scipy infers the quoting from the first row alone, so a copy of a quoted row is put first.
        head, keyword, body = (*re.split(r"(?im)^(\s*@data\s*\n)", text, maxsplit=1), "", "")[:3]
        quoted = re.findall(r"(?m)^(?!\s*%)(?:.*,\s*)?['\"].*", body)[:1]
        text = head + keyword + "\n".join([*quoted, body])
        # scipy stores nominal values as ASCII, so other characters are escaped as XML references.
        escaped = text.encode("ascii", "xmlcharrefreplace").decode()
        rows, metadata = loadarff(StringIO(escaped, None))
        frame = pd.DataFrame(rows[len(quoted) :]).rename(columns=unescape)
        for name, kind in zip(frame.columns, metadata.types(), strict=True):
            if kind == "nominal":
                values = frame[name].str.decode("ascii").map(unescape)
                frame[name] = values.mask(values == "?").astype("category")
    return replace(from_frame(frame, layout, str(path)), rows=np.arange(1, len(frame) + 1))


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(f"{path}: reading Parquet {NEEDS_ARROW}") from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail in any layer of its reader
        remedy = "A folder must hold only Parquet files" if path.is_dir() else "Save it as CSV"
        raise InputError(
            f"{path}: this cannot be read as {kind} ({error!s:.200}). {remedy}."
        ) from None
