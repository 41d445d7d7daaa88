"""The result of `tune`."""

from typing import Any

import pandas as pd

from spdoe.commands.tune.analysis import Tuning
from spdoe.commands.tune.report.summary import Summary
from spdoe.result import Result


class TuneResult(Result):
    """The result of `tune`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    evaluations : DataFrame
        A row for each setting of the parameters that was evaluated.
    best_params : dict or None
        The parameters that are best by the first measure, the earliest of them on a tie. None if
        every evaluation failed.
    summary, figures, methods
        As for every `Result`.
    """

    _kind = "tune"

    def __init__(self, tuning: Tuning) -> None:
        self._summary = Summary(tuning)
        self.evaluations: pd.DataFrame = tuning.table()
        self.best_params = None if tuning.best is None else tuning.values(tuning.best)
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {"evaluations": self.evaluations}
