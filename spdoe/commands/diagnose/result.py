"""The result of `diagnose`."""

from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.diagnose.analysis import Diagnosed
from spdoe.commands.diagnose.report.summary import Summary
from spdoe.commands.diagnose.spec import XML_FILE
from spdoe.result import Result


class DiagnoseResult(Result):
    """The result of `diagnose`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    causes : DataFrame
        Each cause's part in the change of each measure, by batch, the most costly fault first.
    batches : DataFrame
        Each batch's status, and its expected and observed value of each measure.
    passed : bool
        False if the faults of some batch cost more than the limit, if the model fails on one, or
        if one is not explained. A change of population alone passes.
    summary, figures, methods
        As for every `Result`.
    """

    _kind = "diagnose"

    def __init__(self, result: Diagnosed) -> None:
        self._summary = Summary(result)
        self.causes: pd.DataFrame = result.causes()
        self.batches: pd.DataFrame = result.table()
        self.passed: bool = all(batch.passed for batch in result.batches)
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {"causes": self.causes, "batches": self.batches}

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        return {XML_FILE: self._summary.junit()}
