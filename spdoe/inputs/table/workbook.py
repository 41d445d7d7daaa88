"""Read a sheet of an xlsx workbook."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from openpyxl import load_workbook

from spdoe.errors import InputError, unknown
from spdoe.inputs.keys import Layout
from spdoe.inputs.table.cells import UNSAVED, Table, as_cell, loose
from spdoe.inputs.table.grid import Grid, Row, filled, first_rows, names_any
from spdoe.inputs.table.sample import require_room

_TAGS = re.compile(rb"<(?:\w+:)?(mergeCell|f)[ >/]")


def read_workbook(path: Path, layout: Layout, expected: Sequence[str]) -> Table:
    try:
        with ZipFile(path) as archive:
            require_room(path, sum(member.file_size for member in archive.infolist()), 0, None)
        merged, formulas = _has_merged_cells_and_formulas(path)
        # openpyxl warns about styles and extensions that it does not read.
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:

            def opened(**options: bool) -> Any:
                file = stack.enter_context(path.open("rb"))
                return stack.enter_context(closing(load_workbook(file, **options)))

            # Only a workbook that is loaded whole tells which cells are merged.
            book = opened(read_only=not merged, data_only=True)
            sheet = _sheet(path, book.worksheets, layout.sheet, expected)
            notes = [f"the sheet is “{sheet.title}”"] if len(book.worksheets) > 1 else []
            rows = _rows(sheet, opened(read_only=True)[sheet.title] if formulas else None)
            rows = _filled_down(rows, sheet) if merged else rows
            grid = Grid(str(path), rows, layout, expected, notes, short_rows=True)
            return replace(grid.table(grid.body), by_pandas=partial(_by_pandas, path, sheet.title))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged archive can fail in any of its layers
        raise InputError(
            f"{path}: this is not a sound xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None


def _by_pandas(path: Path, sheet: str, table: Table, decimal: str) -> pd.DataFrame:
    numbers, order = np.unique(table.rows - 1, return_inverse=True)
    wanted = set(numbers.tolist())
    with warnings.catch_warnings(action="ignore"):
        frame = pd.read_excel(
            path,
            sheet,
            header=None,
            skiprows=lambda number: number not in wanted,
            decimal=decimal,
            na_values=list(table.layout.na_values),
            engine="openpyxl",
        )
    if _has_merged_cells_and_formulas(path)[0]:
        # pandas leaves a merged cell empty in all its rows but the first.
        for name, (position, _) in table.header.items():
            cells = pd.Series(table.columns[name], order).sort_index()
            frame[position] = frame[position].groupby(cells).transform("first")
    return frame.iloc[order]


def _sheet(path: Path, sheets: list[Any], wanted: str | None, expected: Sequence[str]) -> Any:
    """Return the named sheet, else the first with an expected name, else the first with data."""
    if wanted is not None:
        for sheet in sheets:
            if loose(sheet.title) == loose(wanted):
                return sheet
        raise InputError(f"{path}: {unknown('sheet', wanted, [sheet.title for sheet in sheets])}")

    def merit(sheet: Any) -> tuple[bool, ...]:
        rows = first_rows(_rows(sheet))
        named = any(names_any(cells, expected) for _, cells in rows)
        return named, bool(rows), sheet.sheet_state == "visible"

    return max(sheets, key=merit)


def _has_merged_cells_and_formulas(path: Path) -> tuple[bool, bool]:
    tags: set[bytes] = set()
    with ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            tags.update(_TAGS.findall(archive.read(member)))
    return b"mergeCell" in tags, b"f" in tags


def _cells(sheet: Any) -> Iterator[Sequence[Any]]:
    if hasattr(sheet, "reset_dimensions"):
        sheet.reset_dimensions()  # some programs record them wrongly
    return sheet.iter_rows(min_row=1, min_col=1)


def _rows(sheet: Any, formulas: Any = None) -> Iterator[Row]:
    """``formulas`` is the same sheet, opened for its formulas instead of their values."""
    written = repeat(()) if formulas is None else chain(_cells(formulas), repeat(()))
    for number, (cells, sources) in enumerate(zip(_cells(sheet), written, strict=False), 1):
        values = [as_cell(cell.value) for cell in cells]
        for j, (cell, source) in enumerate(zip(cells, sources, strict=False)):
            # A formula whose saved value is empty text has a text type, not "n".
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                values[j] = UNSAVED
        yield number, values


def _filled_down(rows: Iterator[Row], sheet: Any) -> Iterator[Row]:
    """Repeat a merged cell's value in each of its rows that has other cells."""
    starting = defaultdict(list)
    for area in sheet.merged_cells.ranges:
        starting[area.min_row].append(area)
    running: dict[int, tuple[int, Any]] = {}
    for number, cells in rows:
        for j, (last, value) in running.items() if filled(cells) else ():
            if number <= last:
                cells[j] = value
        for area in starting.pop(number, ()):
            running[area.min_col - 1] = area.max_row, cells[area.min_col - 1]
        yield number, cells
