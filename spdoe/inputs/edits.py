"""Change some cells of a user's column, and leave the others and the column's type alone.

A type that cannot hold the new values is widened: small integers to larger ones, integers to
floats, and categories by a further one. No value wraps around.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from spdoe.inputs.readings import as_category

#: Floats hold every whole number up to this one.
_EXACT = 2**53
_MOST_DECIMALS = 18


def with_missing(column: pd.Series, hit: np.ndarray) -> pd.Series:
    is_integer = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"
    if is_integer and np.abs(column.to_numpy(float)).max() > _EXACT:
        column = column.convert_dtypes()  # floats would change the other cells
    if column.dtype.kind == "b" and isinstance(column.dtype, np.dtype):
        column = column.astype(object)
    positions = np.where(hit, -1, np.arange(len(column)))
    stored = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    values = pd.api.extensions.take(stored, positions, allow_fill=True)
    return pd.Series(values, column.index, values.dtype)


def with_values(column: pd.Series, hit: np.ndarray, values: pd.Series) -> pd.Series:
    """Set the marked cells. ``values`` has one value for each of them."""
    column, values = _alike(column, values)
    stored = column.array.copy()
    stored[hit] = values.array
    return pd.Series(stored, column.index, column.dtype, copy=False)


def with_numbers(column: pd.Series, hit: np.ndarray, numbers: np.ndarray) -> pd.Series:
    """Set the marked cells of a column of numbers, or of durations, to some floats."""
    if column.dtype == np.dtype(float):
        stored = column.to_numpy(copy=True)
        stored[hit] = numbers
        return pd.Series(stored, column.index, copy=False)
    if column.dtype.kind == "m":
        values = pd.Series(pd.to_timedelta(np.round(numbers * 1e6), "us"))
    elif infer_dtype(column) == "decimal" or "decimal" in str(column.dtype):
        values = pd.Series(
            [Decimal(f"{round(number, _MOST_DECIMALS):.15g}") for number in numbers], dtype=object
        )
    else:
        values = pd.Series(numbers)
    return with_values(column, hit, values)


def stacked_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the rows of frames whose columns may have been widened in different ways."""
    joined = pd.concat(frames)
    for label, kind in frames[0].dtypes.items():
        if kind == "category" and joined[label].dtype != kind:
            joined[label] = as_category(joined[label], kind.categories, kind.ordered).array
    return joined


def _alike(column: pd.Series, values: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return a column and some new values for it, in the narrowest type that holds both."""
    if column.dtype == "category" and values.dtype != column.dtype:
        codes, distinct = pd.factorize(values)
        known = column.cat
        few = as_category(pd.Series(distinct), known.categories, known.ordered).array
        values = pd.Series(few.take(codes, allow_fill=True))
        stored = pd.Categorical.from_codes(column.array.codes, dtype=few.dtype, validate=False)
        column = pd.Series(stored, column.index)
    elif values.dtype != column.dtype:
        *narrower, widest = _wider_types(column.dtype, values)
        kind = next((kind for kind in narrower if _holds(kind, values)), widest)
        column, values = column.astype(kind), values.astype(kind)
    return column, values


def _wider_types(kind: Any, values: pd.Series) -> list[Any]:
    """Return a type, and then ever wider ones of its family: NumPy, nullable or Arrow."""
    arrow = isinstance(kind, pd.ArrowDtype)
    if kind.kind in "iuf" and values.dtype.kind in "iuf":
        whole, fraction = (
            ("int64[pyarrow]", "double[pyarrow]") if arrow
            else ("int64", "float64") if isinstance(kind, np.dtype)
            else ("Int64", "Float64")
        )  # fmt: skip
        return [kind, *([whole] if kind.kind != "f" else []), fraction]
    if kind.kind == "m":
        return [kind, "duration[us][pyarrow]" if arrow else "timedelta64[us]", object]
    if arrow and "decimal" in str(kind):
        import pyarrow

        scales = range(kind.pyarrow_dtype.scale, _MOST_DECIMALS + 1)
        return [
            kind,
            *(pd.ArrowDtype(pyarrow.decimal128(38, scale)) for scale in scales),
            "double[pyarrow]",
        ]
    return [kind, object]


def _holds(kind: Any, values: pd.Series) -> bool:
    if kind == np.dtype(object):
        return True
    try:
        with np.errstate(all="ignore"):
            cast = values.astype(kind)
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return False
    if cast.dtype.kind == "f" and values.dtype.kind in "iuf":  # rounding is no reason to widen
        return np.array_equal(np.isinf(cast.to_numpy(float)), np.isinf(values.to_numpy(float)))
    if cast.dtype.kind in "iu" and values.dtype.kind in "iuf":
        return np.array_equal(cast.to_numpy(float), values.to_numpy(float))
    return cast.tolist() == values.tolist()
