"""The result of `compare` and `score`."""

from pathlib import Path

import pandas as pd

from spdoe.comparison.analysis import Comparison, collect
from spdoe.comparison.report.summary import summarize
from spdoe.comparison.study import CompareStudy
from spdoe.execution.store import Store
from spdoe.result import Result


class CompareResult(Result):
    """The result of `compare` or `score`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    measures : DataFrame
        Each classifier's measures with their 95% intervals, for each scaling of its memberships.
    pairs : DataFrame
        The difference between each pair of classifiers in each measure, with its test.
    classes : DataFrame
        Each classifier's recall and precision for each class.
    thresholds : DataFrame
        The recall, false positive rate, precision and cost at each threshold.
    curves : DataFrame
        The points of the error curves, such as learning and rejection curves.
    influence : DataFrame
        How each classifier's memberships vary with each numeric predictor.
    segments : DataFrame
        The results by segment of the rows. It exists only if the study names segments.
    estimates, repeats, parameters : DataFrame
        From `compare` only: the estimates of the error, the measures in each repeat, and the
        parameter values that were chosen on each split.
    scaled : DataFrame
        From `score` only: each row's beta-scaled memberships.
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    measures: pd.DataFrame
    pairs: pd.DataFrame
    classes: pd.DataFrame
    thresholds: pd.DataFrame
    segments: pd.DataFrame
    parameters: pd.DataFrame
    curves: pd.DataFrame
    influence: pd.DataFrame
    estimates: pd.DataFrame
    repeats: pd.DataFrame
    scaled: pd.DataFrame

    _kind = "compare"

    def __init__(self, comparison: Comparison) -> None:
        self._summary = summarize(comparison)
        vars(self).update(self._summary.tables)
        self.summary = self._summary.as_dict()
        self._tables = self._summary.tables

    @property
    def _command(self) -> str:
        return self._summary.result.study.kind


def load(description: str, store: Store, folder: Path) -> CompareResult:
    return CompareResult(collect(CompareStudy.from_json(description), store))
