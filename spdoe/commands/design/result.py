"""The result of `design`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.design import sheets
from spdoe.commands.design.report.summary import Summary
from spdoe.execution.ownership import Wanted
from spdoe.execution.store import Store, open_store
from spdoe.experiments.study import RunSheet
from spdoe.inputs.shell import command_line
from spdoe.report.folder import replace_file
from spdoe.result import Result


class PlanResult(Result):
    """The result of `plan`.

    Printing it says which effects the plan can detect, and a notebook shows the first page of the
    report.

    Attributes
    ----------
    runs : DataFrame
        The run sheet, as in ``runs.csv``: a row for each run, with the setting of each factor.
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    _kind = "design"

    def __init__(self, sheet: RunSheet) -> None:
        self._sheet, self._summary = sheet, Summary(sheet)
        self.runs: pd.DataFrame = sheet.table()
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {}

    def _write_sheets(self, store: Store, folder: Path, names: list[str]) -> None:
        files = sheets.as_files(self._sheet.table(), self._sheet.responses)
        files = {name: files[name] for name in names}
        store.describe("design", self._sheet.to_json())
        if not self._sheet.earlier:
            sheets.remember_as_blank(store, files)
        for name, content in files.items():
            replace_file(folder, name, [content])

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        words = ["spdoe", "analyze", self._sheet.path or "study.yaml", folder / "runs.xlsx"]
        return f"Enter the results in runs.xlsx or runs.csv, and then: {command_line(words)}"

    def _write(self, folder: Path, wanted: Wanted) -> list[Path]:
        """Write the reports and any missing run sheet. An existing sheet is left as it is."""
        if lacking := [name for name in sheets.NAMES if not (folder / name).exists()]:
            with open_store(folder, write=True) as store:
                self._write_sheets(store, folder, lacking)
        return super()._write(folder, wanted)
