"""The result of `design`, and its run sheets, which are never overwritten once edited."""

import hashlib
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Border, Font, PatternFill, Side

from spdoe.commands.design.report.summary import Summary
from spdoe.errors import InputError
from spdoe.execution.ownership import Wanted
from spdoe.execution.store import FILE_NAME, Record, Store, open_store
from spdoe.experiments.study import RunSheet
from spdoe.inputs.shell import command_line
from spdoe.report.folder import csv_pieces, replace_file
from spdoe.result import Result


class PlanResult(Result):
    """The result of `plan`.

    Printing it says which effects the plan can detect, and a notebook shows the first page of the
    report.

    Attributes
    ----------
    runs : DataFrame
        The run sheet, as in ``runs.csv``: a row for each run, with the setting of each factor.
    summary, figures, methods
        As for every `Result`.
    """

    _kind = "design"

    def __init__(self, sheet: RunSheet) -> None:
        self._sheet, self._summary = sheet, Summary(sheet)
        self.runs: pd.DataFrame = sheet.table()
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {}

    def _write_sheets(self, store: Store, folder: Path, names: list[str]) -> None:
        files = as_files(self._sheet.table(), self._sheet.responses)
        files = {name: files[name] for name in names}
        store.describe("design", self._sheet.to_json())
        if not self._sheet.earlier:
            remember_as_blank(store, files)
        for name, content in files.items():
            replace_file(folder, name, [content])

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        words = ["spdoe", "analyze", self._sheet.path or "study.yaml", folder / "runs.xlsx"]
        return f"Enter the results in runs.xlsx or runs.csv, and then: {command_line(words)}"

    def _write(self, folder: Path, wanted: Wanted) -> list[Path]:
        """Write the reports and any missing run sheet. An existing sheet is left as it is."""
        if lacking := [name for name in SHEETS if not (folder / name).exists()]:
            with open_store(folder, write=True) as store:
                self._write_sheets(store, folder, lacking)
        return super()._write(folder, wanted)


SHEETS = ("runs.csv", "runs.xlsx")


def as_files(table: pd.DataFrame, responses: tuple[str, ...]) -> dict[str, bytes]:
    return dict(
        zip(SHEETS, (b"".join(csv_pieces(table)), _workbook(table, responses)), strict=True)
    )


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
    for path in (folder / name for name in SHEETS if (folder / name).is_file()):
        if (folder / FILE_NAME).is_file():
            with open_store(folder, write=False) as store:
                if store.finished(_blank_sheet_key(path.read_bytes())):
                    continue
        raise InputError(
            f"{path}: this sheet holds results or has been edited, and was left as it is. Name "
            "another folder with --out, or move the sheet away."
        )
