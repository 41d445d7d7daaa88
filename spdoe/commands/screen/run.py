"""Run a screening study."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spdoe.commands.screen.alone import each_alone, make_further_runs
from spdoe.commands.screen.analysis import collect
from spdoe.commands.screen.forecast import portions
from spdoe.commands.screen.output import effects_table, plan_table
from spdoe.commands.screen.plan import contour_axes
from spdoe.commands.screen.predict import drawable, held_at, points_of, predictions
from spdoe.commands.screen.prepare import Prepared, prepare
from spdoe.commands.screen.remedies import fits_table, remedied, with_remedies
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.preview import preview
from spdoe.commands.screen.report.summary import summarize
from spdoe.commands.screen.study import Study
from spdoe.errors import InputError, SpdoeWarning
from spdoe.execution.forecast import forecast
from spdoe.execution.jobs import Job
from spdoe.execution.ownership import Wanted, is_follow_up
from spdoe.execution.runner import Progress, Rounds, Workers
from spdoe.execution.store import FILE_NAME, Store, open_store
from spdoe.inputs.document import Document, Source, read_document
from spdoe.inputs.schema import choose
from spdoe.result import Folder, Result, run_and_write
from spdoe.robustness.breaking import breaking_table
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.result import GatedResult
from spdoe.several.run import on_each_table, preview_each_table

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

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        follow_up = self._summary.follow_up
        text = follow_up.file(folder, self._store or folder) if follow_up.has_file else None
        return super()._extra_files(folder) | {NEXT_FILE: text}


def screen(
    study: Source,
    *,
    out: Folder | None = None,
    seed: int | None = None,
    replicates: int | None = None,
    jobs: int | None = None,
    report: bool = True,
    pdf: bool = True,
    export: bool = False,
    time_limit: float | None = None,
    retry_failed: bool = False,
    scheduler: str | None = None,
    measures: Any = None,
    threshold: float | str | None = None,
    costs: Any = None,
    positive: Any = None,
    segments: Any = None,
    matters_if: Any = None,
    require: Any = None,
    remedies: Any = None,
) -> Any:
    """Find which data conditions hurt which classifier.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys.
    out : path, optional
        The folder for the stored fits, the tables and the reports. Fits that are already stored
        there are reused. Without ``out`` nothing is written.
    seed, replicates : int, optional
        Override the study's random seed and its number of replicates.
    jobs : int, optional
        The number of processes; all cores by default. The results do not depend on it.
    report, pdf : bool, default=True
        Whether to write the report at all, and whether to write it as PDF as well as HTML.
    export : bool, default=False
        Whether to also write each figure as SVG and PDF, each table as LaTeX, and ``methods.txt``,
        for use in a paper. This needs ``out``.
    time_limit : float, optional
        The seconds that one fit may take. One that takes longer is recorded as failed.
    retry_failed : bool, default=False
        Whether to try again the fits that failed in an earlier run into ``out``.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the fits.
    measures : list, optional
        The measures to report. The first is the main one. This argument and those below override
        the study's keys of the same names, and take the same values.
    threshold : float or "least-cost", optional
        The probability from which the positive class is assigned.
    costs : dict, optional
        The cost of each kind of error, such as ``{"false_negative": 10, "false_positive": 1}``.
    positive : label, optional
        Which of two classes is the positive one. By default it is 1, true, yes or the like, and
        otherwise the clearly rarer.
    segments : list of str, optional
        Columns for whose values the results are also reported separately.
    matters_if : float or dict, optional
        The loss that counts as serious: in the first measure, or in each measure by name.
    require : list, optional
        Requirements to check. One that is not met raises nothing; see the result's ``passed``.
    remedies : list, optional
        Remedies to try against the faults, such as ``["clip", "align"]``.

    Returns
    -------
    ScreenResult
        With several tables, a `SeveralResult`, whose ``by_table`` holds one of these for each.

    Raises
    ------
    InputError
        For a mistake in the study, before any work starts.
    """
    workers = Workers.of(jobs, time_limit, retry_failed, scheduler)
    options = {"measures": measures, "threshold": threshold, "costs": costs}
    options |= {
        "positive": positive,
        "segments": segments,
        "matters_if": matters_if,
        "require": require,
        "remedies": remedies,
    }
    make = partial(run_screen, study, seed, replicates, workers, options=options)
    return run_and_write("screen", make, out, Wanted(report, pdf, export), study)


def run_screen(
    source: Source,
    seed: int | None,
    replicates: int | None,
    workers: Workers,
    folder: Path | None,
    progress: Progress | None = None,
    options: Mapping[str, Any] | None = None,
) -> Result:
    def prepare_table(document: Document, out: Path | None) -> Prepared:
        return prepare(
            document,
            seed=seed,
            replicates=replicates,
            workers=workers.count,
            options=options,
            out=out,
            time_limit=workers.time_limit,
        )

    def run_table(ready: Prepared, out: Path | None, progress: Progress | None) -> ScreenResult:
        study, work, reuse, budget, jobs_of = ready
        with workers.connected() as connected, open_store(out, write=True, budget=budget) as store:
            rounds = Rounds(study.replicates, store, connected, progress)

            def run_jobs(planned: Study, jobs: list[Job]) -> None:
                store.describe("screen", planned.kept_in(out).to_json())
                _reuse_fits(store, reuse, out, jobs)
                rounds.run(jobs)

            run_jobs(study := _keep_follow_up(study, out), work)
            return ScreenResult(make_further_runs(study, store, jobs_of, run_jobs), store, out)

    progress = workers.pace.counting(progress)
    return on_each_table(
        "screen", read_document(source), prepare_table, run_table, folder, progress
    )


def preview_screen(
    source: Source,
    folder: Path,
    seed: int | None,
    replicates: int | None,
    jobs: int | None,
    options: Mapping[str, Any],
    time_limit: float | None,
) -> list[str]:
    """Describe what `run_screen` would do, writing nothing."""
    workers = Workers.of(jobs, time_limit).count

    def lines(document: Document, folder: Path) -> list[str]:
        study, work, reuse, *_ = prepare(
            document,
            seed=seed,
            replicates=replicates,
            workers=workers,
            options=options,
            time_limit=time_limit,
            out=folder,
        )
        return preview(study, forecast(portions(study, work), [folder, reuse], workers))

    return preview_each_table(read_document(source), folder, lines)


def _keep_follow_up(study: Study, folder: Path | None) -> Study:
    """If the study file is the output folder's ``next.yaml``, copy it to ``followed.yaml``.

    This run may write a new ``next.yaml`` over it. The returned study refers to the copy.
    """
    if not (study.path and folder and is_follow_up(Path(study.path), folder)):
        return study
    content = Path(study.path).read_bytes()
    names = (folder / (f"followed-{n}.yaml" if n > 1 else "followed.yaml") for n in count(1))
    kept = next(path for path in names if not path.exists() or path.read_bytes() == content)
    kept.write_bytes(content)
    return replace(study, path=str(kept))


def _reuse_fits(store: Store, other: Path | None, out: Path | None, work: list[Job]) -> None:
    """Copy into ``store`` the fits of these jobs that the folder ``other`` already has."""
    if other is None or (out and other.resolve() == out.resolve()):
        return
    if not (other / FILE_NAME).is_file():
        message = f"{other} has no {FILE_NAME} to reuse, so its fits are made again."
        warnings.warn(message, SpdoeWarning, stacklevel=4)
        return
    with open_store(other, write=False) as earlier:
        fit_keys = {job.fit_key for job in work if job.fit_key}
        store.adopt(earlier, {job.cache_key for job in work}, fit_keys)


def load_screen(description: str, store: Store, folder: Path) -> ScreenResult:
    return ScreenResult(Study.from_json(description).found_in(folder), store, folder)
