"""Find the table among a file's rows: its header, and what lies above and between."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from spdoe.errors import InputError
from spdoe.inputs.keys import Layout
from spdoe.inputs.table.cells import (
    Heading,
    OnDemand,
    Table,
    as_number,
    as_text,
    column_names,
    loose,
    pack,
    truncate_list,
    unpack,
)

#: A row's number in the file, and its cells.
Row = tuple[int, list[Any]]
#: The numbers of some rows, and their cells column by column.
Block = tuple[Sequence[int], Sequence[Sequence[Any]]]
#: Number of non-empty rows that are examined to find the header and the separator.
_EXAMINED = 100
_CELLS_AT_ONCE = 50_000


def filled(cells: list[Any]) -> int:
    return len(cells) - cells.count("")


def as_block(rows: Sequence[Row]) -> Block:
    return [number for number, _ in rows], list(zip(*(cells for _, cells in rows), strict=True))


def first_rows(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if filled(row[1])), _EXAMINED))


def names_any(cells: list[Any], expected: Sequence[str]) -> bool:
    return not {loose(name) for name in expected}.isdisjoint(map(loose, cells))


class Grid:
    """The header of a table, and the rows below it, which are read as they are needed."""

    def __init__(
        self,
        name: str,
        rows: Iterable[Row],
        layout: Layout,
        expected: Sequence[str],
        notes: Sequence[str],
        *,
        short_rows: bool,
    ) -> None:
        """``short_rows`` says that a row may leave out its last, empty cells."""
        rest = (row for row in rows if row[1] and (row[1][0] != "" or filled(row[1])))
        start = list(islice(rest, max(_EXAMINED, layout.header_row or 0)))
        if not start:
            raise InputError(f"{name}: the file is empty. It needs a header row and rows of data.")
        if layout.header_row == 0:
            widest = max(len(cells) for _, cells in start) if short_rows else len(start[0][1])
            start.insert(0, (0, [str(n + 1) for n in range(widest)]))
        at = _header(name, start, layout.header_row, expected)
        (line, header), below = start[at], [cells for _, cells in start[at + 1 :]]
        if layout.header_row is None and _is_data(header, below):
            raise InputError(
                f"{name}: the file seems to have no header, since row {line} looks like the other "
                "rows. Add one, or set header_row (--header-row) to 0 and call the columns 1, 2, 3 "
                f"and so on. If that row is the header, set header_row to {line}."
            )
        if not short_rows and _has_row_names(header, below, layout):
            header, notes = ["", *header], [*notes, "the first column holds the rows' names"]
        if at:
            title = truncate_list(filter(None, start[0][1]), 2)
            notes = [*notes, f"the header is row {line}, below “{title}”"]
        self.name, self.layout, self.notes = name, layout, tuple(notes)
        self.line, self.header = line, header
        self.rows_at_once = max(_CELLS_AT_ONCE // len(header), 200)
        self._shortest = 0 if short_rows else max(i + 1 for i, c in enumerate(header) if c != "")
        self.body = self.evened(chain(start[at + 1 :], rest))

    def evened(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Give each row the header's number of cells."""
        width = len(self.header)
        for row in rows:
            number, cells = row
            if len(cells) == width:
                yield row
            elif filled(cells[width:]) or len(cells) < self._shortest:
                raise InputError(
                    f"{self.name}: row {number} is ragged: it has {len(cells)} cells, but the "
                    f"header in row {self.line} has {width}. Correct or delete the row; a cell "
                    "that holds the separator needs quotes."
                )
            else:
                yield number, (cells + [""] * width)[:width]

    def table(self, rows: Iterator[Row]) -> Table:
        batches = iter(lambda: list(islice(rows, self.rows_at_once)), [])
        return self.table_of(map(as_block, batches))

    def table_of(self, blocks: Iterable[Block]) -> Table:
        numbers, buffers = [], [bytearray() for _ in self.header]
        for lines, by_column in blocks:
            numbers.append(np.array(lines))
            for buffer, cells in zip(buffers, by_column, strict=True):
                pack(buffer, cells)
        if not numbers:
            raise InputError(
                f"{self.name}: there are no rows below the header in row {self.line}. Add the data."
            )
        names, unnamed = column_names(self.name, self.header)
        header = {
            name: Heading(j, f"Unnamed: {j}" if name in unnamed else self.header[j])
            for j, name in enumerate(names)
            if name not in unnamed or (unpack(buffers[j]) != "").any()
        }
        columns = OnDemand(header, lambda name: unpack(buffers[header[name].position]))
        rows_ = np.concatenate(numbers)
        return Table(self.name, columns, rows_, self.layout, self.notes, unnamed, header=header)


def _is_data(header: list[Any], below: list[list[Any]]) -> bool:
    """Tell whether the supposed header looks like a row of data.

    It does if it has a number, and each of its cells is either a number above mostly numbers or a
    value that its column repeats.
    """
    names = list(map(as_text, header))
    numbered = any(names == [str(n + first) for n in range(len(names))] for first in (0, 1))
    if numbered or len(below) < 3:
        return False
    for j, cell in enumerate(names):
        column = [as_text(cells[j]) for cells in below if j < len(cells)]
        numbers = sum(as_number(text) < np.inf for text in column)
        if not (cell in column or (as_number(cell) < np.inf and 2 * numbers > len(column))):
            return False
    return any(as_number(cell) < np.inf for cell in names)


def _has_row_names(header: list[Any], below: list[list[Any]], layout: Layout) -> bool:
    """Detect R's row names, which have no header cell and so make each row one cell longer."""
    if not below or any(len(cells) != len(header) + 1 for cells in below):
        return False
    names = [cells[0] for cells in below]
    if len(set(names)) < len(names) or not any(cells[-1] for cells in below):
        return False
    # An unquoted decimal comma would add a cell to every row too.
    numbered = names == [str(n + 1) for n in range(len(names))]
    return layout.separator != "," or numbered or all(as_number(n) == np.inf for n in names)


def _header(name: str, rows: list[Row], given: int | None, expected: Sequence[str]) -> int:
    """Return the position of the header: the first row about as full as the fullest."""
    if given is not None:
        numbers = [number for number, _ in rows]
        if given not in numbers:
            raise InputError(f"{name}: header_row is {given}, but that row is empty. Correct it.")
        return numbers.index(given)
    counts = [filled(cells) for _, cells in rows]
    median = sorted(counts)[len(counts) // 2]
    minimum = max(min(median, 2), median // 2 + 1)
    wide = [i for i, count in enumerate(counts) if count >= minimum]
    # A title may be wide too, but it does not name the columns asked for.
    naming = [i for i in wide if names_any(rows[i][1], expected)]
    if naming:
        return next((i for i in naming if counts[i] >= median - 1), naming[0])
    return next(i for i in wide if counts[i] >= median - 1)
