"""Make the run sheet of an experiment."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.design import sheets
from spdoe.commands.design.prepare import prepare_sheet
from spdoe.commands.design.report.summary import Summary
from spdoe.execution.ownership import Wanted
from spdoe.execution.store import Store, open_store
from spdoe.experiments.study import RunSheet
from spdoe.inputs.document import Source
from spdoe.report.folder import replace_file
from spdoe.result import Folder, Result, run_and_write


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

    def _write_sheets(self, folder: Path, names: list[str]) -> None:
        files = sheets.as_files(self._sheet.table(), self._sheet.responses)
        files = {name: files[name] for name in names}
        with open_store(folder, write=True) as store:
            store.describe("design", self._sheet.to_json())
            if not self._sheet.earlier:
                sheets.remember_as_blank(store, files)
        for name, content in files.items():
            replace_file(folder, name, [content])

    def _write(self, folder: Path, wanted: Wanted) -> list[Path]:
        """Write the reports and any missing run sheet. An existing sheet is left as it is."""
        if lacking := [name for name in sheets.NAMES if not (folder / name).exists()]:
            self._write_sheets(folder, lacking)
        return super()._write(folder, wanted)


def plan(
    study: Source,
    *,
    out: Folder | None = None,
    seed: int | None = None,
    report: bool = True,
    pdf: bool = True,
    export: bool = False,
) -> PlanResult:
    """Make the run sheet of any experiment, and say which effects the experiment can detect.

    On the command line this is ``spdoe design``.

    Parameters
    ----------
    study : path or dict
        A plan file, or a dict with the same keys.
    out : path, optional
        The folder for the sheets and the reports. Without it nothing is written.
    seed : int, optional
        Overrides the plan's random seed, which decides the order of the runs.
    report, pdf, export : bool
        As for `screen`.

    Returns
    -------
    PlanResult

    Raises
    ------
    InputError
        For a mistake in the plan, a model that its runs cannot estimate, or a run sheet in ``out``
        that has been edited.
    """
    return run_and_write("design", partial(run_plan, study, seed), out, Wanted(report, pdf, export))


def run_plan(source: Source, seed: int | None, folder: Path | None) -> PlanResult:
    result = PlanResult(prepare_sheet(source, seed))
    if folder is not None:
        sheets.require_unused(folder)
        result._write_sheets(folder, list(sheets.NAMES))
    return result


def load_plan(description: str, store: Store, folder: Path) -> PlanResult:
    return PlanResult(RunSheet.from_json(description))
