"""A table's cells before they have types, each knowing its place in the user's file.

A file's cells are packed, since Python's strings would take several times the memory. Values count
as equal if they are only spelled differently, as 1 and 1.0 or True and TRUE.
"""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from io import BytesIO
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from spdoe.errors import InputError, unknown
from spdoe.inputs.keys import Layout

_CELL_SEPARATOR = "\x1f"


def pack(column: bytearray, cells: Sequence[Any]) -> bytearray:
    """Append cells to a column's buffer.

    Each column is a single block of memory, which returns to the operating system when it is freed.
    """
    with suppress(TypeError):  # one string is much quicker to pickle than many
        if (text := _CELL_SEPARATOR.join(cells)).count(_CELL_SEPARATOR) == len(cells) - 1:
            cells = text
    column += pickle.dumps(cells)
    return column


def unpack(column: bytearray) -> np.ndarray:
    stream, cells = BytesIO(column), list[Any]()
    while stream.tell() < len(column):
        block = pickle.load(stream)
        cells += block.split(_CELL_SEPARATOR) if isinstance(block, str) else block
    return np.fromiter(cells, object, len(cells))


class OnDemand(Mapping[str, np.ndarray]):
    """Columns by name, each made whenever it is asked for."""

    def __init__(self, names: Iterable[str], make: Callable[[str], np.ndarray]) -> None:
        self._names, self._make = dict.fromkeys(names), make

    def __getitem__(self, name: str) -> np.ndarray:
        return self._make(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
#: 01 is a code and not the number 1, and 1,000 may be a thousand.
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,](?:00?|0000+))?", re.ASCII)


def as_number(text: str) -> float:
    """Return the number that a text spells, or infinity."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else np.inf


def plain_spelling(text: str) -> str:
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.title() if text.casefold() in ("true", "false") else text


def in_one_spelling(texts: np.ndarray) -> np.ndarray:
    """Normalise all values if any value is spelled in two ways, and otherwise leave them alone."""
    positions, distinct = pd.factorize(texts)
    plain = list(map(plain_spelling, distinct))
    return texts if len(set(plain)) == len(plain) else np.array(plain, dtype=object)[positions]


def listed_numbers(values: Sequence[str]) -> list[float]:
    """Return the values that are numbers, each also rounded to single precision."""
    numbers = [number for value in values if abs(number := as_number(value)) < 1e38]
    return numbers + np.array(numbers, np.float32).tolist()


def is_listed(texts: Sequence[str] | np.ndarray, values: Sequence[str]) -> np.ndarray:
    """Tell which texts are among some values. A number matches however it is written."""

    def meaning(text: str) -> str | float:
        return number if (number := as_number(text)) < np.inf else plain_spelling(text)

    if not values:
        return np.zeros(len(texts), dtype=bool)
    positions, distinct = pd.factorize(np.asarray(texts, dtype=object))
    wanted = {*map(meaning, values), *listed_numbers(values)}
    return np.array([meaning(text) in wanted for text in distinct], dtype=bool)[positions]


_GROUPING = re.compile(r"\d([,. '’\xa0\u202f])\d{3}(?!\d)").findall
#: Placeholder for a workbook cell whose formula has no saved value.
UNSAVED = "(formula without a value)"


class Heading(NamedTuple):
    #: The column's position in the file or the frame. Levels of an index follow the columns.
    position: int
    #: What pandas calls the column.
    label: Any


@dataclass(frozen=True)
class Table:
    #: The table's name in messages.
    name: str
    #: A column is an array of numbers, or of objects: numbers, and text that is "" where empty.
    columns: Mapping[str, np.ndarray]
    #: Each row's number as the user counts it: in a file, its line.
    rows: np.ndarray
    layout: Layout
    #: What was detected or skipped, in phrases.
    notes: tuple[str, ...] = ()
    #: The columns that the header gave no name.
    unnamed: frozenset[str] = frozenset()
    #: The columns that a DataFrame declares categorical.
    categorical: frozenset[str] = frozenset()
    header: Mapping[str, Heading] = field(default_factory=dict)
    #: The DataFrame itself, if the table's columns come with types, and the frame of polars that it
    #: was made from.
    frame: Any = None
    polars: Any = None
    #: For any other table, the function that has pandas read its rows with a decimal mark.
    by_pandas: "Callable[[Table, str], pd.DataFrame] | None" = None
    #: If the rows are a sample, the number of rows of each class in the whole table.
    drawn_from: Mapping[str, int] | None = None

    @property
    def index_columns(self) -> list[str]:
        """The columns that are levels of the DataFrame's index."""
        return [] if self.frame is None else list(self.header)[self.frame.shape[1] :]

    def find(self, name: str) -> str:
        """Return a column's name as the table spells it. Without an exact match, ignore case."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if loose(column) == loose(name)]
        if len(alike) > 1:
            raise InputError(
                f"{self.name}: '{name}' could be {' or '.join(map(repr, alike))}. Spell it exactly."
            )
        if not alike:
            raise InputError(f"{self.name}: {unknown('column', name, self.columns)}")
        return alike[0]

    def find_all(self, names: Iterable[str]) -> list[str]:
        """Find several columns. Split each name at commas, unless it is a column's whole name."""
        known = set(map(loose, self.columns))
        words = (word for n in names for word in ([n] if loose(n) in known else n.split(",")))
        return list(dict.fromkeys(self.find(word.strip()) for word in words))

    def text(self, column: str) -> np.ndarray:
        """Return a column as text, with "" for an empty cell."""
        spell = lru_cache(10_000, typed=True)(as_text)  # so that equal labels share one string
        texts = np.array(list(map(spell, self.columns[column].tolist())), dtype=object)
        return in_one_spelling(texts)

    def text_with_gaps(self, column: str) -> np.ndarray:
        """Return a column as text, with "" for every cell that counts as missing."""
        text = self.text(column)
        self.require_saved(column, text)
        text[is_listed(text, self.layout.na_values)] = ""
        return text

    def require_saved(self, column: str, cells: np.ndarray) -> None:
        if cells.dtype == object and (unsaved := cells == UNSAVED).any():
            raise self.error(
                int(unsaved.argmax()),
                column,
                "its formula has no saved value. Open the workbook in a spreadsheet program, and "
                "save it there.",
            )

    def take(self, kept: np.ndarray) -> "Table":
        """Take some rows, by a mask or by their positions."""
        positions, columns = np.arange(len(self.rows))[kept], self.columns
        rows = self.rows[positions]
        if self.frame is None:
            taken = OnDemand(columns, lambda name: columns[name][positions])
            return replace(self, columns=taken, rows=rows)
        frame = self.frame.iloc[positions]
        polars = None if self.polars is None else self.polars[positions]
        return replace(
            self, columns=cells_of(frame, self.header), rows=rows, frame=frame, polars=polars
        )

    def error(self, position: int, column: str, message: str) -> InputError:
        return InputError(f"{self.name}: row {self.rows[position]}, column '{column}': {message}")


def column_of(frame: pd.DataFrame, heading: Heading) -> pd.Series:
    """Return a column or a level of the index, with its rows numbered from 0."""
    if heading.position < frame.shape[1]:
        return frame.iloc[:, heading.position].reset_index(drop=True)
    return frame.index.get_level_values(heading.label).to_series().reset_index(drop=True)


def cells_of(frame: pd.DataFrame, header: Mapping[str, Heading]) -> OnDemand:
    @cache
    def cells(name: str) -> np.ndarray:
        column = column_of(frame, header[name])
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            return column.to_numpy()
        values = column.astype(object).where(column.notna(), None)
        return np.array(list(map(as_cell, values)), dtype=object)

    return OnDemand(header, cells)


def joined_text(tables: Sequence[Table], column: str, *, gaps: bool = False) -> np.ndarray:
    """Return a column of a table and its test file, with equal values spelled alike."""
    read = Table.text_with_gaps if gaps else Table.text
    texts = [read(table, table.find(column)) for table in tables]
    return in_one_spelling(np.concatenate(texts)) if len(texts) > 1 else texts[0]


def unused_na_values(tables: Sequence[Table]) -> list[str]:
    """Return a warning if some entry of ``na_values`` matches no cell."""
    unused = list(tables[0].layout.na_values)
    for table in tables:
        for column in table.columns if unused else ():
            distinct = (
                list(map(as_text, pd.unique(table.columns[column]).tolist())) if unused else []
            )
            # A cell may have thousands separators.
            distinct += [text.replace(mark, "") for text in distinct for mark in _GROUPING(text)]
            unused = [value for value in unused if not is_listed(distinct, [value]).any()]
    if not unused:
        return []
    return [
        f"No cell has the value {truncate_list(map(repr, unused))}, which na_values lists. Is it "
        "spelled as in the table?"
    ]


def loose(name: Any) -> str:
    return " ".join(normalize("NFKC", str(name)).casefold().split())


def as_cell(value: Any) -> str | float:
    """Reduce a workbook's or a DataFrame's value to a number or to text."""
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return value if value == value else ""  # type: ignore[return-value]
    return "" if value is None else str(value).strip()


def as_text(cell: str | float) -> str:
    """Return a cell as text. Whole numbers get no decimals, so label 1 is alike in any file."""
    if isinstance(cell, str):
        return normalize("NFC", cell)
    return "" if cell != cell else str(cell).removesuffix(".0")


def column_names(source: str, header: Sequence[Any]) -> tuple[list[str], frozenset[str]]:
    """Return a name for each column, and those that had to be made up."""
    given = [" ".join(as_text(as_cell(cell)).split()) for cell in header]
    names = [name or f"column {i + 1}" for i, name in enumerate(given)]
    first: dict[str, int] = {}
    for i, name in enumerate(names):
        if first.setdefault(name, i) != i:
            raise InputError(
                f"{source}: duplicate header: columns {first[name] + 1} and {i + 1} are both named "
                f"'{name}'. Rename one. The table needs a header row with a name for each column."
            )
    return names, frozenset(set(names) - set(given))


def truncate_list(items: Iterable[object], most: int = 5) -> str:
    words = [f"{item!s:.40}" for item in items]
    return ", ".join(words[:most]) + (
        f" and {len(words) - most:,} more" if len(words) > most else ""
    )
