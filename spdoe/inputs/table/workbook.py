"""Read a sheet of an xlsx workbook."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from spdoe.errors import InputError, unknown
from spdoe.inputs.table.cells import Layout, Table, as_cell, loose
from spdoe.inputs.table.grid import Row, names_any, sample, to_table


def read_workbook(path: Path, layout: Layout, expected: Sequence[str]) -> Table:
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of styles and extensions left unread
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            sheet = _sheet(path, book.worksheets, layout.sheet, expected)
            notes = [f"the sheet is “{sheet.title}”"] if len(book.worksheets) > 1 else []
            return to_table(str(path), _rows(sheet), layout, expected, notes, short_rows=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged archive can fail in any of its layers
        raise InputError(
            f"{path}: this is not a sound xlsx workbook ({error}). Save it as xlsx or CSV."
        ) from None


def _sheet(path: Path, sheets: list[Any], wanted: str | None, expected: Sequence[str]) -> Any:
    """Return the sheet asked for, or the first that has an expected name, or has anything."""
    if wanted is not None:
        for sheet in sheets:
            if loose(sheet.title) == loose(wanted):
                return sheet
        raise InputError(f"{path}: {unknown('sheet', wanted, [sheet.title for sheet in sheets])}")

    def merit(sheet: Any) -> tuple[bool, ...]:
        rows = sample(_rows(sheet))
        named = any(names_any(cells, expected) for _, cells in rows)
        return named, bool(rows), sheet.sheet_state == "visible"

    return max(sheets, key=merit)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record them wrongly
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, list(map(as_cell, values))
