"""Read the tables that are to be judged, name them, and divide them into batches by a column."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from spdoe.commands.diagnose.spec import DiagnoseSpec
from spdoe.commands.diagnose.study import FEWEST_ROWS, MOST_BATCHES
from spdoe.errors import InputError
from spdoe.inputs.dates import DateSpelling
from spdoe.inputs.keys import Layout
from spdoe.inputs.labels import in_order
from spdoe.inputs.readings import Readings, as_numbers, as_times, is_text
from spdoe.inputs.table import Sample, Table, read_table
from spdoe.inputs.table.frame import as_frame, is_frame

#: The periods into which dates are divided, the shortest first: pandas' code and a period's name.
_PERIODS = {
    "hour": ("h", "%Y-%m-%d %H:00"),
    "day": ("D", "%Y-%m-%d"),
    "week": ("W", "week of %Y-%m-%d"),
    "month": ("M", "%Y-%m"),
    "quarter": ("Q", "quarter from %Y-%m"),
    "year": ("Y", "%Y"),
}
_MOST_PERIODS = 31


def read_batches(given: Any, spec: DiagnoseSpec, expected: list[str]) -> dict[str, Table]:
    """Read a table, or a list or a dict of tables. ``expected`` helps to find their headers."""
    named = _named(given)
    if not 0 < len(named) <= MOST_BATCHES:
        raise InputError(f"diagnose takes from 1 to {MOST_BATCHES} batches, not {len(named):,}.")
    layout = Layout().model_copy(update={k: getattr(spec.data, k) for k in Layout.model_fields})
    sample = Sample(spec.sample, spec.seed, None) if "sample" in spec.model_fields_set else None
    return {name: read_table(each, layout, expected, sample) for name, each in named.items()}


def _named(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): _checked(table) for name, table in given.items()}
    tables = list(map(_checked, given if isinstance(given, list | tuple) else [given]))
    numbered = [f"batch {n + 1}" if len(tables) > 1 else "the batch" for n in range(len(tables))]
    for name_of in (lambda path: path.name, str):
        pairs = zip(tables, numbered, strict=True)
        names = [name_of(t) if isinstance(t, Path) else number for t, number in pairs]
        if len(set(names)) == len(names):
            return dict(zip(names, tables, strict=True))
    raise InputError("a batch is given twice. Name each once.")


def _checked(table: Any) -> Any:
    if is_frame(table := as_frame(table)):
        return table
    with suppress(TypeError):
        return Path(table).expanduser()
    raise InputError(
        "a batch should be the path of a file or, from Python, a DataFrame or an array."
    )


def divided(tables: Mapping[str, Table], by: str) -> tuple[dict[str, Table], str]:
    """Return a batch for each value or period of a column, and a phrase that says how."""
    times = {name: _times(table, table.find(by)) for name, table in tables.items()}
    dated = [column for column in times.values() if column is not None]
    period = _period_for(pd.concat(dated)) if dated else ""
    batches: dict[str, Table] = {}
    for name, table in tables.items():
        column, dates = table.find(by), times[name]
        keys, order = _by_value(table, column) if dates is None else _by_period(dates, period)
        if len(order) + len(batches) > MOST_BATCHES:
            raise InputError(
                f"'{column}' would give {len(order) + len(batches):,} batches, and the limit is "
                f"{MOST_BATCHES}. Name a coarser column, or one of dates."
            )
        prefix, rows = f"{name}, " if len(tables) > 1 else "", pd.Series(keys).groupby(keys).indices
        for key in (*order, *([""] if "" in rows else [])):
            part = key if dates is not None else f"{column} {key}"
            batches[prefix + (part if key else f"no {column}")] = table.take(rows[key])
    return batches, f"by {period} of {column}" if period else f"by {column}"


def _by_value(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    """Return each row's value, and the values in order. Text keeps the order of the rows."""
    keys = table.text_with_gaps(column)
    values = [value for value in pd.unique(keys) if value]
    are_numbers = as_numbers(Readings([table]).usual(column)) is not None
    return keys, list(in_order(values)) if are_numbers else values


def _by_period(times: pd.Series, period: str) -> tuple[np.ndarray, list[str]]:
    code, spelling = _PERIODS[period]
    codes, periods = pd.factorize(times.dt.to_period(code), sort=True)
    names = list(periods.start_time.strftime(spelling))
    return np.array([*names, ""], object)[codes], names


def _times(table: Table, name: str) -> pd.Series | None:
    """Return a column of dates in its local time, or None for any other column."""
    column = Readings([table]).usual(name)
    column = column.astype(object) if column.dtype == "category" else column
    if is_text(column):
        if DateSpelling.of(column.dropna().unique()[:100]) is None:
            return None
        # An offset from UTC may change within the column, as it does for summer time.
        local = column.str.strip().str.replace(
            r"(?<=:\d\d)(\.\d+)? ?[-+]\d\d:?\d\d$", "", regex=True
        )
        if (column := as_times(local)) is None:
            raise InputError(
                f"the dates in '{name}' are not all written alike, or may have the day or the "
                "month first. Write them as in 2024-03-31."
            )
    if column.dtype.kind != "M" and infer_dtype(column) not in ("date", "datetime"):
        return None
    return pd.to_datetime(column.astype(object)).dt.tz_localize(None)


def _period_for(times: pd.Series) -> str:
    """Return the shortest period that gives few batches, most of them large enough to judge.

    Of periods that give the same batches, as days and hours do without a clock, it is the longest.
    """
    sizes = {name: times.dt.to_period(code).value_counts() for name, (code, _) in _PERIODS.items()}
    for rows in sizes.values():
        if len(rows) <= _MOST_PERIODS and rows[rows >= 2 * FEWEST_ROWS].sum() > rows.sum() / 2:
            return [name for name in sizes if sorted(sizes[name]) == sorted(rows)][-1]
    return "year"
