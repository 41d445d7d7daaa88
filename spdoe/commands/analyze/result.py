"""The result of `analyze`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from spdoe.commands.analyze.analysis import Analysis, all_tables, predictions
from spdoe.commands.analyze.prepare import settings_of
from spdoe.commands.analyze.report.summary import Summary
from spdoe.design.factors import Plan
from spdoe.experiments.study import Experiment
from spdoe.inputs.sheet import points_in
from spdoe.result import Result


class AnalyzeResult(Result):
    """The result of `analyze`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    coefficients, natural : DataFrame
        Each response's model, in coded and in natural units.
    anova, residuals : DataFrame
        Each response's analysis of variance, and its residual for each run.
    predictions : DataFrame
        The predictions at the best settings (or else the centre) and at any confirmation runs.
    path : DataFrame
        The settings and predictions at each ``radius`` of the path of steepest ascent.
    means, contrasts : DataFrame
        The adjusted mean of each category, and Tukey's comparison of each pair of categories.
    summary, figures, methods
        As for every `Result`.
    """

    _kind = "analyze"

    def __init__(self, experiment: Experiment) -> None:
        self._analysis = Analysis(experiment)
        self._summary, self._tables = Summary(self._analysis), all_tables(self._analysis)
        self.coefficients: pd.DataFrame = self._tables["coefficients"]
        self.natural: pd.DataFrame = self._tables["natural"]
        self.anova: pd.DataFrame = self._tables["anova"]
        self.residuals: pd.DataFrame = self._tables["residuals"]
        self.predictions: pd.DataFrame = self._tables["predictions"]
        self.path: pd.DataFrame = self._tables["path"]
        self.means: pd.DataFrame = self._tables["means"]
        self.contrasts: pd.DataFrame = self._tables["contrasts"]
        self.summary: dict[str, Any] = self._summary.as_dict()

    def predict(self, settings: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
        """Predict every response from its fitted model.

        Parameters
        ----------
        settings : dict or DataFrame
            A setting of each factor, in natural units. A DataFrame has a row for each point.

        Returns
        -------
        DataFrame
            A row for each response and point, with the ``predicted`` value, the 95% intervals of
            the mean (``ci_low``, ``ci_high``) and of one new run (``pi_low``, ``pi_high``), whether
            the point is ``extrapolated`` beyond the runs, and the settings.
        """
        points = points_in(settings)
        factors = self._analysis.factors
        runs = tuple(settings_of(factors, self._analysis.space, point) for point in points)
        return predictions(self._analysis, Plan("", factors, runs), self._analysis.fits)
