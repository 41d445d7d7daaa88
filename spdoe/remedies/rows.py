"""Read and change rows that are either a DataFrame or an array of numbers. Nothing is in place."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from spdoe.inputs import edits
from spdoe.inputs.readings import as_numbers

Rows = Any


def take(X: Rows, rows: np.ndarray) -> Rows:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def stacked(parts: list[Rows]) -> Rows:
    return edits.stacked_frames(parts) if isinstance(parts[0], pd.DataFrame) else np.vstack(parts)


def numbers_in(X: Rows, columns: Sequence[int] | None) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the position and the floats of each column that holds numbers, among these or all."""
    for j in range(X.shape[1]) if columns is None else columns:
        values = as_numbers(X.iloc[:, j]) if isinstance(X, pd.DataFrame) else X[:, j].astype(float)
        if values is not None:
            yield j, values


def known_numbers(X: Rows, columns: Sequence[int] | None) -> dict[int, np.ndarray]:
    """Return the finite values of each column of numbers that has any."""
    finite = ((j, values[np.isfinite(values)]) for j, values in numbers_in(X, columns))
    return {j: values for j, values in finite if len(values)}


def with_numbers(X: Rows, changed: Mapping[int, np.ndarray]) -> Rows:
    """Replace the numbers of some columns. A missing cell stays missing."""
    is_frame = isinstance(X, pd.DataFrame)
    result = X.copy(deep=False) if is_frame else X.astype(float)
    for j, before in numbers_in(X, list(changed)):
        if not (hit := ~np.isnan(before) & (changed[j] != before)).any():
            continue
        if is_frame:
            result.isetitem(j, edits.with_numbers(X.iloc[:, j], hit, changed[j][hit]).array)
        else:
            result[hit, j] = changed[j][hit]
    return result


def gaps_in(X: Rows, columns: Sequence[int]) -> np.ndarray:
    chosen = X.iloc[:, list(columns)] if isinstance(X, pd.DataFrame) else X[:, list(columns)]
    return np.asarray(pd.isna(chosen), bool)


def with_indicators(X: Rows, columns: Sequence[int]) -> Rows:
    """Add a column of 0 and 1 for the gaps in each of these columns."""
    marks = gaps_in(X, columns).astype(float)
    if not isinstance(X, pd.DataFrame):
        return np.hstack([X, marks])
    named = all(isinstance(label, str) for label in X.columns)
    labels = [
        f"{X.columns[j]} is missing" if named else X.shape[1] + i for i, j in enumerate(columns)
    ]
    return pd.concat([X, pd.DataFrame(marks, X.index, labels)], axis=1) if labels else X
