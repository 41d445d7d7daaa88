"""Read CSV and TSV files, finding their separator."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.inputs.keys import SEPARATORS, Layout
from spdoe.inputs.table.cells import Table
from spdoe.inputs.table.grid import Block, Grid, Row, as_block, filled, first_rows, names_any
from spdoe.inputs.table.sample import LIMIT, MAX_BYTES, Sample, as_sample, group_keys, require_room
from spdoe.inputs.text import TextFile

_SNIFFED_LINES, _LINES_AT_ONCE = 2000, 1000
#: Excel's own hint, on a line of its own above the table.
_DECLARED = re.compile(r'"?sep=(.)"?[\r\n]+', re.IGNORECASE)


def read_delimited(
    path: Path, layout: Layout, expected: Sequence[str], sample: Sample | None
) -> Table:
    text = TextFile(path, MAX_BYTES, LIMIT, layout.encoding, sampled=sample is not None)
    start = text.start()
    lines = max(start.count(b"\n"), start.count(b"\r")) * text.size / max(len(start), 1)
    require_room(path, text.size, lines, sample)
    with _cells_of_any_length():
        file = _Delimited(text, layout.separator, expected)
        word = {character: word for word, character in SEPARATORS.items()}
        separator = file.separator
        notes = [f"the separator is “{word.get(separator, separator)}”"] if separator != "," else []
        layout = layout.model_copy(update={"separator": separator})
        grid = Grid(str(path), file.rows(), layout, expected, notes, short_rows=False)
        if sample:
            table = grid.table(islice(grid.body, sample.size))
        else:
            blocks = (file.blocks(grid, line) for line, _ in islice(grid.body, 1))
            table = grid.table_of(chain.from_iterable(blocks))
        if len(table.columns) < 2:
            raise InputError(
                f"{path}: only one column was found. Separate the columns by commas, semicolons or "
                "tabs, or set separator."
            )
        table = _sampled(table, grid, file, sample) if sample else table
    if separator == "," and layout.decimal is None and not file.has_quotes:
        layout = layout.model_copy(update={"decimal": "point"})
    return replace(table, layout=layout, by_pandas=file.by_pandas)


def _sampled(first: Table, grid: Grid, file: "_Delimited", sample: Sample) -> Table:
    """Count the rows that follow the ``first`` ones and, if there are any, read a sample of all."""
    if (following := next(grid.body, None)) is None:
        return first
    target = sample.counted_column(first)
    lines, labels = array("q", first.rows), sample.counted(first.columns[target].tolist())
    for starts, (cells,) in file.blocks(grid, following[0], first.header[target].position):
        lines.extend(starts)
        labels.update(sample.counted(cells))
    groups = None
    if sample.group:
        position = first.header[first.find(sample.group)].position
        pieces = file.blocks(grid, lines[0], position)
        groups = np.concatenate([group_keys(cells) for _, (cells,) in pieces])
    kept = np.frombuffer(lines, np.int64)[sample.positions(len(lines), groups)]
    rows = (cells for _, cells in _rows("", file.records(kept), file.separator, strict=False))
    return as_sample(grid.table(grid.evened(zip(kept.tolist(), rows, strict=True))), labels)


class _Delimited:
    def __init__(self, text: TextFile, separator: str | None, expected: Sequence[str]) -> None:
        self._text, start = text, list(islice(text.lines(), _SNIFFED_LINES))
        self._declared = _DECLARED.fullmatch(start[0])
        self.separator = separator or (
            self._declared[1] if self._declared else _separator(start, expected)
        )
        #: Whether the lines that were read so far have a quote.
        self.has_quotes = False

    def rows(self) -> Iterator[Row]:
        lines = self._text.lines()
        return self._rows_in(chain(["\n"], islice(lines, 1, None)) if self._declared else lines, 1)

    def blocks(self, grid: Grid, start: int, position: int | None = None) -> Iterator[Block]:
        """Yield the rows from line ``start`` on, with all their cells or the one at a position.

        Lines that have no quotes and the right number of cells are only split, which is several
        times as quick as parsing them.
        """
        lines, separator = islice(self._text.lines(), start - 1, None), self.separator
        width = len(grid.header)
        wanted = range(width) if position is None else [position]
        while block := list(islice(lines, min(grid.rows_at_once, _LINES_AT_ONCE))):
            counts = set(map(str.count, block, repeat(separator)))
            if counts == {width - 1} and '"' not in "".join(block) and separator != " ":
                if position is None:
                    cells = list(map(str.strip, separator.join(block).split(separator)))
                    columns = [cells[j::width] for j in wanted]
                else:
                    columns = [[line.split(separator)[position].strip() for line in block]]
                if any(map(all, columns)):  # so no row is empty
                    yield range(start, start := start + len(block)), columns
                    continue
            rows, read = list[Row](), count()
            counted = (line for line, _ in zip(chain(block, lines), read, strict=False))
            for row in self._rows_in(counted, start, width):
                rows += grid.evened([row]) if filled(row[1]) else []
                if row[0] >= start + len(block) - 1:
                    break
            if rows:
                numbers, by_column = as_block(rows)
                yield numbers, [by_column[j] for j in wanted]
            start += next(read)

    def _rows_in(self, lines: Iterable[str], start: int, width: int = 0) -> Iterator[Row]:
        def noted() -> Iterator[str]:
            for line in lines:
                if '"' in line:
                    self.has_quotes = True
                yield line

        return _rows(str(self._text.path), noted(), self.separator, start, width)

    def records(self, starts: np.ndarray) -> Iterator[str]:
        """Yield the text of the rows that begin in these lines, which must be in order."""
        lines, reached = self._text.lines(), 1
        for start in starts.tolist():
            record = [next(islice(lines, start - reached, None), "")]
            if '"' in record[0]:  # the row may go on in further lines
                further = (record.append(line) or line for line in lines)  # type: ignore[func-returns-value]
                next(_reader(chain(record[:], further), self.separator))
            reached = start + len(record)
            yield "".join(record)

    def by_pandas(self, table: Table, decimal: str) -> pd.DataFrame:
        """Give pandas the text of a table's rows."""
        starts, order = np.unique(table.rows, return_inverse=True)
        with _cells_of_any_length():
            content = b"".join(map(str.encode, self.records(starts)))
        separator, last = self.separator, max(h.position for h in table.header.values())
        engine = {"low_memory": False} if separator.isascii() else {"engine": "python"}
        frame = pd.read_csv(
            BytesIO(content),
            sep=separator,
            decimal=decimal,
            header=None,
            names=range(last + 1),
            usecols=range(last + 1),
            na_values=list(table.layout.na_values),
            skip_blank_lines=False,
            # pandas would not see a quote that follows a space.
            skipinitialspace=separator == " " or bool(self._spaced_quote(content)),
            **engine,
        )
        return frame if (np.diff(order) == 1).all() else frame.iloc[order]

    def _spaced_quote(self, content: bytes) -> object:
        pattern = re.escape(self.separator.encode()) + rb' +"(?![\r\n"' + self.separator.encode()
        return self.has_quotes and re.search(pattern + b"])", content)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    previous_limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(
    name: str,
    text: Iterable[str],
    separator: str,
    start: int = 1,
    width: int = 0,
    *,
    strict: bool = True,
) -> Iterator[Row]:
    lines: list[str] = []

    def noted() -> Iterator[str]:
        for line in text:
            lines.append(line)
            yield line

    line = start
    try:
        for cells in _reader(noted(), separator):
            if strict and len(lines) > 1 and _swallows_rows(lines, cells, separator, width):
                raise csv.Error
            yield line, list(map(str.strip, cells))
            line, width = line + len(lines), len(cells) or width
            lines.clear()
    except csv.Error:
        raise InputError(
            f"{name}: row {line} opens a quote that is not closed in its cell. Close or remove it."
        ) from None


def _swallows_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Tell whether a multi-line cell is really several rows that a stray quote has joined."""
    if not any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 2) for cell in cells):
        return False
    try:
        list(_reader(lines, separator, strict=True))
    except csv.Error:
        return True
    return all(line.count(separator) == width - 1 for line in lines if line.strip())


def _separator(lines: list[str], expected: Sequence[str]) -> str:
    """Choose the separator that yields an expected name, and then the most rows of equal width.

    The comma loses a tie, since decimal commas also come in equal numbers in every row.
    """

    def merit(separator: str) -> tuple[bool, int]:
        rows = []
        with suppress(InputError):
            rows = [cells for _, cells in first_rows(_rows("", lines, separator, strict=False))]
        split = [cells for cells in rows if len(cells) > 1]
        widths = Counter(map(len, split))
        return any(names_any(cells, expected) for cells in split), max(widths.values(), default=0)

    return max(SEPARATORS.values(), key=merit)
