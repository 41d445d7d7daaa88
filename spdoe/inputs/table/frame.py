"""Tables that are already in memory: the frames of pandas, polars and Arrow, and arrays."""

from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.keys import Layout
from spdoe.inputs.table.cells import Heading, Table, cells_of, column_names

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
