"""Read which rows a fault hits, and the order of the rows in time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from spdoe.errors import InputError, unknown
from spdoe.evaluation.faults.aim import CleanColumn, History
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.document import Document, Location
from spdoe.inputs.labels import class_position, in_order
from spdoe.inputs.schema import choose
from spdoe.inputs.table.cells import as_cell, as_number, as_text, joined_text
from spdoe.inputs.table.numbers import read_numbers
from spdoe.inputs.times import read_times

Condition = tuple[CleanColumn, float, float]
_histories: WeakKeyDictionary[Source, History | None] = WeakKeyDictionary()


def history_of(source: Source) -> History | None:
    """Return the order of a table's rows in time, if they have one.

    The time is that of the split, given or found. Rows in groups may also have it in their only
    column of dates.
    """
    if source not in _histories:
        _histories[source] = None
        if isinstance(source, Tabular):
            data = source.data.by_row
            dates = [column.name for column in data.facts.columns if column.is_date]
            if time := data.time or (dates[0] if data.group and len(dates) == 1 else None):
                with suppress(InputError):  # some dates are missing, or are ambiguous
                    names = data.text(data.group) if data.group else np.zeros(len(data.y))
                    _histories[source] = History(_times(time, [], source), pd.factorize(names)[0])
    return _histories[source]


def read_where(
    where: Mapping[str, Any], source: Source, document: Document, at: Location
) -> tuple[Condition, ...]:
    conditions = []
    for name, wanted in where.items():
        with document.at(*at, name):
            values = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
            if not values or any(isinstance(v, Mapping | list | tuple) for v in values):
                raise InputError("should be a value, a list of values, or a range as [low, high].")
            conditions.append(_condition(name, values, source))
    if not (conditions and isinstance(source, Tabular)):
        return tuple(conditions)
    marks = [(low <= c.numbers) & (c.numbers <= high) for c, low, high in conditions]  # type: ignore[operator]
    if not (marked := np.all(np.array(marks), axis=0)).any():
        raise document.error(at, "no row of the table meets this. Check the values.")
    return ((CleanColumn(marked.astype(float)), 1.0, 1.0),)


def clean_numbers(name: str, source: Source) -> CleanColumn:
    """Return the fault-free values of a column that can be ordered: numbers or dates."""
    if not isinstance(source, Tabular):
        return CleanColumn(position=source.names.index(choose("column", name, source.names)))
    column = source.data.by_row.tables[0].find(name)
    numbers = _times(column, [], source) if _is_date(column, source) else _numbers(column, source)
    if numbers is None:
        raise InputError(f"'{column}' holds text, which has no higher values. Use where instead.")
    return CleanColumn(numbers)


def _condition(name: str, values: list[Any], source: Source) -> Condition:
    """Read one entry of ``where``.

    Two numbers or two dates are an inclusive range. Any other list names the values to match.
    """
    if None in values:
        return _missing_or(name, [value for value in values if value is not None], source)
    if isinstance(source, Tabular):
        column = source.data.by_row.tables[0].find(name)
        if _is_date(column, source):
            return CleanColumn(_on_dates(column, values, source).astype(float)), 1, 1
        if column == source.data.by_row.target or _numbers(column, source) is None:
            cells = joined_text(source.data.by_row.tables, column, gaps=True)
            marked = np.isin(cells, [_category(value, in_order(cells)) for value in values])
            return CleanColumn(marked.astype(float)), 1, 1
    numbers = [as_number(as_text(as_cell(value))) for value in values]
    if not np.isfinite(numbers).all():
        raise InputError("this column holds numbers. Give one, or a range as [low, high].")
    return _among(clean_numbers(name, source), numbers)


def _on_dates(column: str, values: list[Any], source: Tabular) -> np.ndarray:
    """Mark the rows at some times, or between two. A date without a clock is that whole day."""
    signs = []
    for value in values:
        times = _times(column, [value], source)
        signs.append(np.sign(times[:-1] - times[-1]))
    if len(signs) != 2:
        return (np.array(signs) == 0).any(axis=0)
    marked = (signs[0] >= 0) & (signs[1] <= 0)
    if not marked.any() and (signs[0] < signs[1]).any():
        raise InputError("a range is written as [low, high].")
    return marked


def _missing_or(name: str, others: list[Any], source: Source) -> Condition:
    """Select the rows in which a column is missing or, if it holds text, has one of some values."""
    if not isinstance(source, Tabular):
        raise InputError(
            "null selects the missing values of a table, and these rows are simulated."
        )
    data = source.data.by_row
    column = data.tables[0].find(name)
    if column in data.names:
        marked = np.isnan(data.X[:, data.names.index(column)])
    else:
        marked = joined_text(data.tables, column, gaps=True) == ""
    if others:
        if _is_date(column, source) or _numbers(column, source) is not None:
            raise InputError(
                "null selects missing values. Give it alone, or give both ends of the range."
            )
        marked |= _condition(name, others, source)[0].numbers == 1
    return CleanColumn(marked.astype(float)), 1, 1


def _among(column: CleanColumn, wanted: list[float]) -> Condition:
    if len(wanted) > 2 and column.numbers is not None:
        return CleanColumn(np.isin(column.numbers, wanted).astype(float)), 1, 1
    if len(wanted) > 2 or wanted[0] > wanted[-1]:
        raise InputError("a range is written as [low, high].")
    return column, wanted[0], wanted[-1]


def _category(value: Any, known: tuple[str, ...]) -> str:
    try:
        return known[class_position(value, known)]
    except InputError:
        raise InputError(unknown("value", as_text(as_cell(value)), known[:100])) from None


def _numbers(column: str, source: Tabular) -> np.ndarray | None:
    data = source.data.by_row
    if column in data.names:
        j = data.names.index(column)
        return None if j in data.categories else data.X[:, j]
    by_table = [read_numbers(t, [t.find(column)])[0].get(t.find(column)) for t in data.tables]
    return None if any(numbers is None for numbers in by_table) else np.concatenate(by_table)  # type: ignore[arg-type]


def _is_date(column: str, source: Tabular) -> bool:
    read = next(c for c in source.data.by_row.facts.columns if c.name == column)
    return read.is_date or column == source.data.by_row.time


def _times(column: str, values: list[Any], source: Tabular) -> np.ndarray:
    """Convert a column's dates, followed by the dates in ``values``, to numbers on one scale."""
    given, cells = [as_text(as_cell(value)) for value in values], source.data.by_row.text(column)
    if given and ":" not in given[0]:
        cells = (
            pd.Series(cells).str.replace(r"(?<=\S)[ T,]+\d\d?:\d\d.*", "", regex=True).to_numpy()
        )
    texts = np.array([*cells, *given], object)
    rows = np.arange(1, len(texts) + 1)
    table = replace(source.data.by_row.tables[0], columns={column: texts}, rows=rows, frame=None)
    try:
        return read_times(table, column, np.zeros(len(texts), int))
    except InputError:
        if not values:
            raise
        _times(column, [], source)
        raise InputError(f"write these dates as the table does, as in {texts[0]}.") from None
