"""The result of a study of several tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from spdoe.result import Result
from spdoe.robustness.result import GatedResult
from spdoe.several.analysis import across_table, joined
from spdoe.several.report.summary import Summary
from spdoe.studies.stored import SeveralStudy


class SeveralResult(GatedResult):
    """The result of `screen`, `tune` or `compare` on several tables.

    Each output table of the command's usual result is an attribute here too, with the rows of all
    data tables and a first column ``table``.

    Attributes
    ----------
    by_table : dict
        The command's usual result for each data table, by the table's name.
    across : DataFrame
        The means across the tables, as in ``across.csv``.
    ranks : DataFrame
        From `compare` only: each classifier's mean rank, as in ``ranks.csv``.
    requirements, passed
        As for every `GatedResult`.
    summary, figures, methods
        As for every `Result`.
    """

    across: pd.DataFrame
    ranks: pd.DataFrame

    _kind = "several"

    def __init__(self, study: SeveralStudy, results: Mapping[str, Result]) -> None:
        self.by_table = dict(results)
        self._summary = Summary(study, {name: result._summary for name, result in results.items()})
        self.summary, self._outcomes = self._summary.as_dict(), self._summary.outcomes
        tables = joined({name: result._tables for name, result in results.items()})
        tables["across"] = across_table(self._summary.means)
        if ranking := self._summary.ranking:
            tables["ranks"] = ranking.table()
        self._tables = tables
        vars(self).update(tables)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"A result of several tables has no {name!r}. See its by_table.")

    @property
    def _command(self) -> str:
        return self._summary.study.command
