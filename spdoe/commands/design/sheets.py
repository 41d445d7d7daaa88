"""Write the run sheet as CSV and Excel files, and never overwrite one that has been edited."""

import hashlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Border, Font, PatternFill, Side

from spdoe.errors import InputError
from spdoe.execution.store import FILE_NAME, Record, Store, open_store
from spdoe.report.folder import csv_pieces

NAMES = ("runs.csv", "runs.xlsx")


def as_files(table: pd.DataFrame, responses: tuple[str, ...]) -> dict[str, bytes]:
    return dict(zip(NAMES, (b"".join(csv_pieces(table)), _workbook(table, responses)), strict=True))


def _workbook(table: pd.DataFrame, responses: tuple[str, ...]) -> bytes:
    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes, sheet.print_title_rows = "runs", "A2", "1:1"
    to_fill = PatternFill("solid", fgColor="FFF9E5"), Border(bottom=Side("thin", color="BBBBBB"))
    for j, (name, values) in enumerate(table.items(), 1):
        cells = [name, *values.astype(object).where(values.notna(), None)]
        for i, value in enumerate(cells, 1):
            text = isinstance(value, str)
            cell = sheet.cell(
                i, j, (ILLEGAL_CHARACTERS_RE.sub("", value) or None) if text else value
            )
            if text and cell.value:
                cell.data_type, cell.number_format = "s", "@"  # even if it looks like a formula
            if name in responses and i > 1:
                cell.fill, cell.border = to_fill
        sheet.cell(1, j).font = Font(bold=True)
        longest = max(len(str(value)) for value in cells[:200])
        sheet.column_dimensions[sheet.cell(1, j).column_letter].width = min(max(longest, 9), 40) + 2
    book.save(buffer := BytesIO())
    return buffer.getvalue()


def _blank_sheet_key(content: bytes) -> str:
    return f"blank sheet {hashlib.sha256(content).hexdigest()[:32]}"


def remember_as_blank(store: Store, files: Mapping[str, bytes]) -> None:
    for content in files.values():
        store.add(Record(_blank_sheet_key(content), 1, "ok"))


def require_unused(folder: Path) -> None:
    """Refuse a folder that has a run sheet, unless the sheet is exactly as spdoe wrote it.

    Comparing bytes also protects results in a formula, a comment or a second worksheet.
    """
    for path in (folder / name for name in NAMES if (folder / name).is_file()):
        if (folder / FILE_NAME).is_file():
            with open_store(folder, write=False) as store:
                if store.finished(_blank_sheet_key(path.read_bytes())):
                    continue
        raise InputError(
            f"{path}: this sheet holds results or has been edited, and was left as it is. Name "
            "another folder with --out, or move the sheet away."
        )
