"""Read a user's DataFrame as a study has read its table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.evaluation.learner import Classifier, read_by
from spdoe.evaluation.models.inputs import AsTable
from spdoe.evaluation.models.schema import ColumnType, Schema
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.keys import Layout
from spdoe.inputs.readings import (
    Readings,
    as_category,
    as_numbers,
    as_strings,
    as_texts,
    as_times,
    is_text,
)
from spdoe.inputs.table.cells import as_text
from spdoe.inputs.table.frame import as_pandas, from_frame, is_frame

#: The code of a text that the study has not seen. It is no gap.
_UNKNOWN = -1.0


@dataclass(frozen=True)
class _Column:
    """A column of numbers, for a classifier that gets numbers and codes."""

    #: Its name in the table, and what the user's DataFrame calls it.
    name: str
    label: Any
    #: If it holds categories, those of the table.
    known: tuple[Any, ...] | None = None

    @property
    def kind(self) -> ColumnType | None:
        return "number" if self.known is None else "code"

    def read(self, readings: Readings, name: str) -> Any:
        return as_numbers(readings.numbers(name, required=True))


@dataclass(frozen=True)
class _Coded(_Column):
    #: By the text of a cell, its code. The key for a gap is None.
    values: Mapping[str | None, Any] = field(default_factory=dict)

    def read(self, readings: Readings, name: str) -> Any:
        return _looked_up(readings.usual(name), self.values, _UNKNOWN).astype(float)


@dataclass(frozen=True)
class _Typed(_Coded):
    """A column for a model that takes the table. ``values`` has those that pandas misreads."""

    #: No rows of the column, with the type that the model has been given.
    empty: pd.Series = field(default_factory=pd.Series)
    holds: ColumnType | None = None

    @property
    def kind(self) -> ColumnType | None:
        return "code" if self.known is not None else self.holds

    def read(self, readings: Readings, name: str) -> Any:
        column, kind = readings.usual(name), self.empty.dtype
        if kind.kind in "mM":
            return _times(column, name)
        if self.holds == "number":
            return readings.numbers(name, required=True)
        if self.holds == "text" or (kind == "category" and is_text(kind.categories.to_series())):
            column = as_strings(pd.Series(as_texts(column)))
        if self.values:
            column = pd.Series(_looked_up(column, self.values)).infer_objects()
        return as_category(column, kind.categories, kind.ordered) if kind == "category" else column


def _times(column: pd.Series, name: str) -> pd.Series:
    if (times := as_times(column.str.strip()) if is_text(column) else column) is None:
        raise InputError(f"'{name}' has dates that are unclear. Convert it with pd.to_datetime.")
    return times


def _looked_up(column: pd.Series, values: Mapping[Any, Any], unknown: Any = None) -> np.ndarray:
    """Replace each cell by the value of its text. Without ``unknown``, other cells stay."""
    codes, distinct = pd.factorize(column)
    found = [
        values.get(text, values.get(as_text(text.strip()), cell if unknown is None else unknown))
        for cell, text in zip(distinct, as_texts(pd.Series(distinct)), strict=True)
    ]
    return np.array([*found, values.get(None, np.nan)], object)[codes]


@dataclass(frozen=True, repr=False)
class Columns:
    """The columns that a classifier gets, in its order."""

    columns: tuple[_Column, ...]
    layout: Layout
    #: The labels of those that it gets but does not read. They may be absent.
    unread: frozenset[Any] = frozenset()

    @classmethod
    def of(cls, data: Dataset, rule: Classifier, categories: Mapping[int, tuple[str, ...]]) -> Self:
        """``categories`` has the table's, followed by any that a remedy has added in training."""
        readings = Readings(data.tables)
        decimal: Any = "comma" if readings.decimal_commas else "point"
        layout = Layout(decimal=decimal, na_values=data.tables[0].layout.na_values)
        if not isinstance(given := rule.inputs, AsTable):
            each = (_encoded(data, readings, j, categories) for j in range(len(data.names)))
            return cls(tuple(each), layout)
        frame = cast(pd.DataFrame, given.table.frame)
        names = {label: name for name, label in readings.labels.items()}
        coded = {given.table.labels.get(j) for j in data.categories.keys() - data.opaque}
        labels = given.form.names_in(frame, None)
        typed = (_typed(readings, names[k], frame[k], k in coded) for k in labels)
        return cls(tuple(typed), layout, frozenset(labels.keys() - read_by(rule, frame)))

    def __repr__(self) -> str:
        return f"<{len(self.labels)} columns>"

    @property
    def labels(self) -> list[Any]:
        return [column.label for column in self.columns if column.label not in self.unread]

    @property
    def schema(self) -> Schema:
        read = [column for column in self.columns if column.label not in self.unread]
        return Schema(
            tuple(self.labels),
            types={c.label: c.kind for c in read if c.kind in ("number", "code")},
            categories={c.label: c.known for c in read if c.known is not None},
        )

    def frame(self, X: Any) -> pd.DataFrame:
        """Return the columns in the types that the classifier was measured with."""
        if not is_frame(X) and not hasattr(X, "to_pandas"):
            X = np.asarray(X, object if isinstance(X, list) else None)
            fitting = X.shape[1:] == (len(self.labels),)
            X = pd.DataFrame(X, columns=self.labels).infer_objects() if fitting else X
        table = from_frame(X := as_pandas(X), self.layout, "The rows to classify")
        readings, read = Readings([table]), {}
        for column in self.columns:
            if column.label in self.unread:
                read[column.label] = np.full(len(X), np.nan)
            else:
                values = column.read(readings, table.find(column.name))
                read[column.label] = getattr(values, "array", values)
        return pd.DataFrame(read, X.index)

    def __call__(self, X: Any) -> Any:
        frame = self.frame(X)
        return frame if isinstance(self.columns[0], _Typed) else frame.to_numpy(float)


def _encoded(
    data: Dataset, readings: Readings, j: int, categories: Mapping[int, tuple[str, ...]]
) -> _Column:
    column = _Column(name := data.names[j], readings.labels[name])
    if j not in categories:
        return column
    usual, codes = readings.usual(name), {text: float(i) for i, text in enumerate(categories[j])}
    values = _by_text(usual, pd.Series(data.X[:, j])) | codes
    known = _distinct(usual, *[pd.Series(data.categories[j])] if is_text(usual) else ())
    return _Coded(column.name, column.label, known, values)


def _typed(readings: Readings, name: str, given: pd.Series, is_coded: bool) -> _Column:
    usual, is_number = readings.usual(name), as_numbers(given) is not None
    holds: ColumnType | None = "number" if is_number else "text" if is_text(given) else None
    column = _Typed(name, given.name, empty=given.iloc[:0].copy(), holds=holds)
    if given.dtype.kind in "mM":
        return replace(column, holds=None)
    differs = as_texts(usual) != as_texts(given)
    values = {} if is_number or not differs.any() else _by_text(usual, given)
    # A text that the model knows stands for itself.
    values = {text: values[text] for text in values.keys() - set(as_texts(given))}
    return replace(column, known=_distinct(given) if is_coded else None, values=values)


def _by_text(usual: pd.Series, given: pd.Series) -> dict[Any, Any]:
    """Return what a study has read for each text of pandas' reading, where that is one value."""
    pairs = pd.DataFrame({"text": as_texts(usual), "value": given.to_numpy(object)})
    pairs = pairs.drop_duplicates().drop_duplicates("text", keep=False)
    return {None if pd.isna(text) else text: value for text, value in pairs.to_numpy()}


def _distinct(*columns: pd.Series) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(v for column in columns for v in column.dropna().unique().tolist()))
