"""The columns of a user's table with their types, as a model that takes the table gets them.

A frame or a Parquet file has one reading, its own. A text file has no types, so a cell such as
``01067`` can be read in several ways. pandas' reading is the usual one, and the others are for a
model that knows better.
"""

import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, union_categoricals

from spdoe.errors import InputError
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import as_cell, as_text, column_of, loose, plain_spelling
from spdoe.inputs.table.numbers import AmbiguousMark, read_durations, read_numbers

_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal")


class Readings:
    """The readings of a table and its test file together. Each has its rows numbered from 0."""

    def __init__(
        self, tables: Sequence[Table], withheld: Collection[str] = (), *, arrow: bool = False
    ) -> None:
        """With ``arrow``, a frame of polars is read with Arrow's types, which lose nothing."""
        self.main, self._parts = tables[0], [_Part(table, arrow) for table in tables]
        shared = set.intersection(*(set(map(loose, table.columns)) for table in tables))
        #: The columns that a model may get, and what its frame calls each of them.
        self.labels: dict[str, Any] = {
            name: name if self.main.frame is None else heading.label
            for name, heading in self.main.header.items()
            if name not in withheld and loose(name) in shared
        }
        #: Whether the columns come with their types.
        self.typed = all(table.frame is not None for table in tables)

    @property
    def decimal_commas(self) -> bool:
        return any(part.table.frame is None and part.parsed[1] for part in self._parts)

    def frame(self, columns: dict[str, pd.Series]) -> pd.DataFrame:
        """Put columns, given by name, into a DataFrame with the user's own labels and index."""
        frame = pd.DataFrame({self.labels[name]: column for name, column in columns.items()})
        if self.typed:
            first, *others = (part.table.frame.index for part in self._parts)
            frame.index = first.append(others) if others else first
        return frame

    def own_types(self, name: str, column: pd.Series) -> list[Any]:
        """Return a column's type in each table. Joining the tables may have widened it."""
        if (
            len(self._parts) == 1
            or column.dtype == "category"
            or not column.equals(self.usual(name))
        ):
            return [column.dtype] * len(self._parts)
        kinds = [part.usual(part.table.find(name)).dtype for part in self._parts]
        return [column.dtype] * len(kinds) if is_text(column) else kinds

    def usual(self, name: str) -> pd.Series:
        """Return a column as the user's frame has it, or as pandas reads it."""
        pieces = [part.usual(part.table.find(name)) for part in self._parts]
        if self.typed or len(pieces) == 1 or not any(map(is_text, pieces)):
            return _concatenated(pieces)
        # A value must be read alike in a table and its test file.
        if not all(map(is_text, pieces)) and self.numbers(name) is None:
            pieces = [part.written(part.table.find(name)) for part in self._parts]
        if all(map(is_text, pieces)):
            plain = [in_plain_spelling(piece) for piece in pieces]
            shared = [after.isin(before.unique()).sum() for before, after in (pieces, plain)]
            pieces = plain if shared[1] > shared[0] else pieces
        return _concatenated(pieces)

    def written(self, name: str) -> pd.Series:
        """Return a file's column as text, in which only an empty cell is missing."""
        return _concatenated([part.written(part.table.find(name)) for part in self._parts])

    def numbers(self, name: str, *, required: bool = False) -> pd.Series | None:
        """Return a column as numbers, also if they are written as ``5%``, ``1,200`` or ``1:30``.

        If it holds something else, return None, or raise if numbers are ``required``.
        """
        pieces = [part.numbers(part.table.find(name), required) for part in self._parts]
        return None if any(piece is None for piece in pieces) else _concatenated(pieces)

    def times(self, name: str) -> pd.Series | None:
        """Return a file's column as dates or durations, if it holds those without ambiguity."""
        usual = self.usual(name)
        return None if self.typed or not is_text(usual) else as_times(usual.str.strip())

    def as_known(self, name: str, known: Sequence[Any]) -> pd.Series:
        """Read each cell of a file as one of the ``known`` values, if it can be read so."""
        usual, present = self.usual(name), pd.Series(known, dtype=object).dropna()
        if self.typed or usual.dtype.kind in "mM":
            return usual
        if (kind := infer_dtype(present)) in ("datetime", "datetime64", "date", "timedelta"):
            times = self.times(name)
            return usual if times is None else times.dt.date if kind == "date" else times
        if kind in (*_NUMBER_TYPES, "boolean"):
            numbers = self.numbers(name) if is_text(usual) else None
            return usual if numbers is None else numbers
        return _known_cells(self.written(name), usual, known)

    def problem(self, name: str) -> InputError | None:
        """Return the reason why a file's column that mostly holds numbers cannot be read so."""
        errors = (part.problem(part.table.find(name)) for part in self._parts)
        return next(filter(None, errors), None)

    def ambiguity(self, name: str) -> InputError | None:
        """Return the error for a column of numbers whose decimal mark is in doubt."""
        errors = (part.problems.get(part.table.find(name)) for part in self._parts)
        return next((error for error in errors if isinstance(error, AmbiguousMark)), None)


class _Part:
    """The readings of one table."""

    def __init__(self, table: Table, arrow: bool) -> None:
        self.table, self._arrow = table, arrow
        self.problems: dict[str, InputError] = {}

    @cached_property
    def parsed(self) -> tuple[dict[str, np.ndarray], bool]:
        """The columns that hold numbers, if the decimal mark must be found, and whether it is ,."""
        if self.table.layout.decimal == "point":
            return {}, False
        numbers, commas = read_numbers(self.table, self.table.columns, problems=self.problems)
        return numbers, commas or self.table.layout.decimal == "comma"

    @cached_property
    def _frame(self) -> pd.DataFrame:
        table = self.table
        if self._arrow and table.polars is not None:
            return table.polars.to_pandas(use_pyarrow_extension_array=True)
        if table.by_pandas is None:
            return table.frame
        return table.by_pandas(table, "," if self.parsed[1] else ".").reset_index(drop=True)

    def usual(self, name: str) -> pd.Series:
        table, heading = self.table, self.table.header[name]
        if table.frame is not None:
            column = column_of(self._frame, heading)
        else:
            column = self._frame.get(heading.position, pd.Series(np.nan, self._frame.index))
            # pandas takes a thousands separator for a decimal point, or else for text.
            if (numbers := self.parsed[0].get(name)) is not None:
                read = as_numbers(column)
                if (
                    self.parsed[1]
                    if read is None
                    else not np.allclose(read, numbers, 1e-9, 0, True)
                ):
                    column = _whole_if_possible(numbers)
        if table.layout.na_values:
            listed = (table.text(name) != "") & (table.text_with_gaps(name) == "")
            column = column.mask(listed).infer_objects() if listed.any() else column
        return column

    def written(self, name: str) -> pd.Series:
        usual = self.usual(name)
        if self.table.frame is not None:
            return usual
        cells = pd.Series(self.table.columns[name], dtype=object)
        cells = cells.map(as_text) if infer_dtype(cells) != "string" else cells
        if is_text(usual):  # only pandas' reading has kept the spaces
            cells = usual.astype(object).where(usual.notna(), cells)
        return as_strings(cells.mask(self.table.text_with_gaps(name) == ""))

    def numbers(self, name: str, required: bool) -> pd.Series | None:
        if as_numbers(usual := self.usual(name)) is not None:
            return usual
        numbers = self.parsed[0] if self.table.frame is None else {}
        if self.table.layout.decimal == "point" or self.table.frame is not None:
            numbers = read_numbers(self.table, [name], problems=self.problems)[0]
        numbers = {name: numbers[name]} if name in numbers else {}
        numbers = numbers or read_durations(self.table, [name])
        if not numbers and required:
            numbers = read_numbers(self.table, [name], [name], remedy=_NUMBERS_REMEDY)[0]
        return _whole_if_possible(numbers[name]) if numbers else None

    def problem(self, name: str) -> InputError | None:
        if self.table.frame is not None:
            return None
        self.numbers(name, required=False)
        return self.problems.get(name)


_NUMBERS_REMEDY = (
    "The model takes numbers there. Correct or empty the cell, or list the value under na_values "
    "if it means missing."
)


def _whole_if_possible(numbers: np.ndarray) -> pd.Series:
    whole = not (numbers % 1).any() and np.abs(numbers).max() < 2**53
    return pd.Series(numbers.astype(np.int64) if whole else numbers)


def _concatenated(pieces: list[Any]) -> pd.Series:
    if len(pieces) > 1 and all(piece.dtype == "category" for piece in pieces):
        with suppress(TypeError):  # their categories may differ in type or order
            return pd.Series(union_categoricals(pieces))
    column = pd.concat(pieces, ignore_index=True) if len(pieces) > 1 else pieces[0]
    if pieces[0].dtype == "category" and column.dtype != pieces[0].dtype:
        return as_category(column, pieces[0].cat.categories, pieces[0].cat.ordered)
    return column


def _known_cells(written: pd.Series, usual: pd.Series, known: Sequence[Any]) -> pd.Series:
    """Give each cell the first of its readings that is known. Others stay as in pandas."""
    exact = {value: value for value in known if not pd.isna(value)}
    spelled = {plain_spelling(str(value)): value for value in exact}
    # The spaces around a number are lost when the file is read.
    spelled |= {} if is_text(usual) else {str(value).strip(): value for value in exact}
    gap = None if any(value is None for value in known) else np.nan
    codes, texts = pd.factorize(written.fillna(""))
    values = []
    for text, value in zip(texts, usual.iloc[np.unique(codes, True)[1]].tolist(), strict=True):
        tidy = as_text(text.strip())
        readings = [exact.get(r) for r in (text, tidy, str(value))]
        readings += [spelled.get(plain_spelling(r)) for r in (tidy, str(value))]
        otherwise = gap if pd.isna(value) else text
        values.append(next((r for r in readings if r is not None), otherwise))
    column = pd.Series(np.array(values, object)[codes], dtype=object)
    return as_strings(column) if gap is not None and infer_dtype(column) == "string" else column


def as_times(texts: pd.Series) -> pd.Series | None:
    """Read dates if day-first and month-first agree or only one fits, and otherwise durations."""
    if texts.isna().all() or not texts.dropna().str.contains(r"\d[-/.: ]+\w").all():
        return None
    readings = []
    with warnings.catch_warnings(action="ignore"):
        if (
            texts.dropna()
            .str.fullmatch(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?|\d+ days?")
            .all()
        ):
            return pd.to_timedelta(texts)
        dotted = texts.dropna().str.match(r"\d\d?\.\d\d?\.").all()
        ways: list[Any] = [{"dayfirst": True}] if dotted else [{}, {"dayfirst": True}]
        for way in [{"format": "ISO8601"}] if texts.dropna().str.match(r"\d{4}").all() else ways:
            with suppress(ValueError, OverflowError):
                readings.append(pd.to_datetime(texts, **way))
    clear = readings and readings[0].dtype.kind == "M" and readings[0].equals(readings[-1])
    return readings[0] if clear else None


def is_text(column: pd.Series) -> bool:
    return column.dtype != "category" and infer_dtype(column) == "string"


def as_strings(column: pd.Series) -> pd.Series:
    """Convert to strings but keep missing values, which pandas 2 would turn into "nan"."""
    return column.astype("str").where(column.notna())


def in_plain_spelling(column: pd.Series) -> pd.Series:
    """Return text without spaces around it, and with composed accents."""
    plain = {text: as_text(text.strip()) or None for text in column.dropna().unique()}
    return column if list(plain) == list(plain.values()) else as_strings(column.map(plain))


def as_category(column: pd.Series, known: Iterable[Any] = (), ordered: bool = False) -> pd.Series:
    """Return a column with the type category. Any other values follow the ``known`` ones."""
    first = pd.Index(list(known))
    present = pd.Index(column.dropna().unique().tolist())
    others = present.difference(first) if len(first) else pd.Categorical(present).categories
    categories = pd.Index([*first, *others])
    codes = categories.get_indexer(column.astype(object))
    values = pd.Categorical.from_codes(codes, categories, ordered)
    return pd.Series(values, column.index, name=column.name)


def as_numbers(column: pd.Series) -> np.ndarray | None:
    """Return a column's numbers, or its durations in seconds, or None for any other values."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "iuf" and infer_dtype(column) not in _NUMBER_TYPES:
        return None
    return column.to_numpy(float, na_value=np.nan)


def as_texts(column: pd.Series) -> np.ndarray:
    """Return any column's values as text, with None for a missing one. Spaces are kept."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and the like cannot be hashed
        codes, distinct = pd.factorize(column.astype(object).map(str, "ignore"))
    texts = (v if isinstance(v, str) else as_text(as_cell(v)) for v in distinct.tolist())
    return np.array([*texts, None], object)[codes]
