"""The result of `screen`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spdoe.commands.screen.alone import each_alone
from spdoe.commands.screen.analysis import collect
from spdoe.commands.screen.output import effects_table, plan_table
from spdoe.commands.screen.plan import contour_axes
from spdoe.commands.screen.predict import drawable, held_at, points_of, predictions
from spdoe.commands.screen.remedies import fits_table, remedied, with_remedies
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.summary import summarize
from spdoe.commands.screen.study import Study
from spdoe.errors import InputError
from spdoe.execution.store import Store
from spdoe.inputs.schema import choose
from spdoe.inputs.shell import command_line
from spdoe.robustness.breaking import breaking_table
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.result import GatedResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ScreenResult(GatedResult):
    """The result of `screen`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    plan : DataFrame
        The setting of each factor in each run.
    results : DataFrame
        The measures of each classifier in each run and replicate.
    effects : DataFrame
        The estimated effect of each term on each classifier's responses.
    segments : DataFrame
        The results by segment of the rows; empty if the study names no segments.
    breaking : DataFrame
        The level at which each fault becomes serious; empty unless the study asks for breaking
        points.
    remedies, remedy_results : DataFrame
        How much each remedy helps, and the fits behind that; empty unless the study has remedies.
    requirements : DataFrame
        A row for each requirement, with its ``status``.
    passed : bool
        Whether every requirement has passed. True if the study has none.
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    _kind = "screen"

    def __init__(self, study: Study, store: Store, folder: Path | None) -> None:
        screening = collect(study, store)
        remedy_fits = with_remedies(study, store) if study.remedies else None
        remedy_gains = remedied(remedy_fits) if remedy_fits else Remedied()
        self._summary, self._store = (
            summarize(screening, each_alone(study, store), remedy_gains),
            folder,
        )
        self._outcomes = self._summary.outcomes
        self.plan: pd.DataFrame = plan_table(screening.study)
        self.results: pd.DataFrame = screening.results.copy()
        self.effects: pd.DataFrame = effects_table(screening)
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {"plan": self.plan, "results": self.results, "effects": self.effects}
        self.segments: pd.DataFrame = self._summary.segments
        if screening.study.judging.segments:
            self._tables["segments"] = self.segments
        self.breaking: pd.DataFrame = breaking_table(self._summary.breaking)
        if study.breaking_points:
            self._tables["breaking"] = self.breaking
        self.remedies: pd.DataFrame = remedy_gains.table()
        self.remedy_results: pd.DataFrame = (
            fits_table(remedy_fits) if remedy_fits else pd.DataFrame()
        )
        if remedy_fits:
            self._tables |= {"remedies": self.remedies, "remedy_results": self.remedy_results}

    def predict(self, settings: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
        """Predict every response of every classifier from the fitted response models.

        Parameters
        ----------
        settings : dict or DataFrame
            A setting of each factor, in natural units. A DataFrame has a row for each point.

        Returns
        -------
        DataFrame
            A row for each point, classifier and response, with the ``predicted`` mean, its 95%
            interval (``ci_low``, ``ci_high``), and whether the point is ``extrapolated`` beyond
            the runs. If the model clearly misses some run, the interval is widened by that miss.
        """
        result = self._summary.result
        return predictions(result, points_of(result.study.plan, settings))

    def contour(
        self, x: str, y: str, response: str | None = None, at: Mapping[str, Any] | None = None
    ) -> "Figure":
        """Draw each classifier's fitted response over two factors, on one scale.

        Parameters
        ----------
        x, y : str
            The names of two numeric factors.
        response : str, optional
            The response to draw. By default it is the study's first.
        at : dict, optional
            Settings of other factors. The rest are at their centre, or averaged over their
            categories.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from spdoe.plots.style import finished
        from spdoe.plots.surface import contours

        result, plan = self._summary.result, self._summary.result.study.core
        response = choose("response", response or result.study.lead.name, result.study.responses)
        pair, held = contour_axes(plan, [x, y]), held_at(plan, at or {})
        if not (models := drawable(result, response)):
            raise InputError(
                f"no model of {response} can be trusted between the levels. See the report's notes."
            )

        def draw() -> "Figure":
            figure = contours(models, plan.coded(), pair, held, plan.factors, list(models))
            figure.suptitle(f"Fitted {response}")
            return figure

        return finished(draw)

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        if folder / NEXT_FILE not in written:
            return ""
        next_folder = f"{folder if folder.name not in ('', '..') else folder.resolve()}-next"
        command = command_line(["spdoe", "screen", folder / NEXT_FILE, "--out", next_folder])
        return f"To follow up with {self.summary['follow_up']}: {command}"

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        follow_up = self._summary.follow_up
        text = follow_up.file(folder, self._store or folder) if follow_up.has_file else None
        return super()._extra_files(folder) | {NEXT_FILE: text}
