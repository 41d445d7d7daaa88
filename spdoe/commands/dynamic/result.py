"""The result of `dynamic`."""

from typing import Any

import pandas as pd

from spdoe.commands.dynamic.analysis import Dynamics
from spdoe.commands.dynamic.report.summary import Summary
from spdoe.result import Result


class DynamicResult(Result):
    """The result of `dynamic`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    errors : DataFrame
        The error rate of each combination of classifier, scaling and decoder, with its interval.
    cycles : DataFrame
        The same error rates within each cycle, sequence or block.
    predictions : DataFrame
        The true state of each tested row, and the state that each decoder predicts.
    transitions : DataFrame
        The probability and the count of each transition from one state to the next.
    summary, figures, methods
        As for every `Result`.
    """

    _kind = "dynamic"

    def __init__(self, result: Dynamics) -> None:
        self._summary = Summary(result)
        self.errors: pd.DataFrame = result.errors()
        self.cycles: pd.DataFrame = result.cycles()
        self.predictions: pd.DataFrame = result.predictions()
        self.transitions: pd.DataFrame = result.transitions()
        self.summary: dict[str, Any] = self._summary.as_dict()
        names = "errors", "cycles", "predictions", "transitions"
        self._tables = {name: getattr(self, name) for name in names}
