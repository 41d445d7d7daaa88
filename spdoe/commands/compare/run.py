"""Compare classifiers on a table, or score class memberships that other software predicted."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.compare.prepare import Prepared, prepare
from spdoe.commands.compare.stages import portions, run_comparison
from spdoe.commands.score.prepare import prepare as prepare_score
from spdoe.comparison.analysis import Comparison, collect
from spdoe.comparison.report.preview import preview
from spdoe.comparison.report.summary import summarize
from spdoe.comparison.study import CompareStudy
from spdoe.execution.forecast import forecast
from spdoe.execution.ownership import Wanted
from spdoe.execution.runner import Progress, Workers, run
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Document
from spdoe.result import Folder, Result, run_and_write
from spdoe.several.run import on_each_table, preview_each_table
from spdoe.studies.table_study import study_of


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


def compare(
    study: Any,
    target: Any = None,
    *,
    out: Folder | None = None,
    jobs: int | None = None,
    report: bool = True,
    pdf: bool = True,
    export: bool = False,
    time_limit: float | None = None,
    retry_failed: bool = False,
    scheduler: str | None = None,
    **keys: Any,
) -> Any:
    """Rank classifiers on one table, and test which of their differences are real.

    Parameters
    ----------
    study : path, dict or DataFrame
        A study file or a dict with the same keys; or a table, as a file, a DataFrame or an array.
    target : str or array, optional
        The table's column of classes or, with a DataFrame or an array, the classes themselves.
    out, jobs, report, pdf, export, time_limit, retry_failed, scheduler : optional
        As for `screen`.
    **keys
        Keys of the study file, such as ``classifiers`` or ``seed``, which override the file's.
        With a table, the keys of the ``data`` block, such as ``group``, are accepted too.

    Returns
    -------
    CompareResult
        With several tables, a `SeveralResult`, whose ``by_table`` holds one of these for each.

    Raises
    ------
    InputError
        For a mistake in the study, before any work starts.
    """
    workers = Workers.of(jobs, time_limit, retry_failed, scheduler)
    make = partial(run_compare, study, keys | {"target": target}, workers)
    return run_and_write("compare", make, out, Wanted(report, pdf, export))


def score(
    files: Any,
    target: Any,
    *,
    kind: str | None = None,
    out: Folder | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    report: bool = True,
    pdf: bool = True,
    export: bool = False,
    **keys: Any,
) -> CompareResult:
    """Measure and scale class memberships from other software, and test their differences.

    Parameters
    ----------
    files : path, DataFrame or array, or a list of them, or a dict of them by label
        One table of memberships per classifier, with a column named after each class. An array's
        columns are the classes in sorted order, as from ``predict_proba``; a single column is the
        second of two classes.
    target : str or array
        The name of the column of true classes or, with DataFrames and arrays, the classes
        themselves.
    kind : {"probability", "score"}, default="probability"
        What the columns hold. Raw scores are turned into memberships by softmax.
    seed : int, default=0
        The random seed for splitting the rows into folds.
    out, jobs, report, pdf, export : optional
        As for `screen`.
    **keys
        ``measures``, ``threshold``, ``costs``, ``positive`` and ``segments``, as for `screen`.
        ``prefix`` chooses among several sets of membership columns, ``group`` names a column whose
        groups of rows are not independent, and ``influence`` lists predictors to plot the
        memberships against. Keys such as ``sheet`` and ``separator`` say how a file is read.

    Returns
    -------
    CompareResult
    """
    keys = {"target": target, "kind": kind} | keys
    return run_and_write(
        "score",
        partial(run_score, files, keys, seed, Workers.of(jobs)),
        out,
        Wanted(report, pdf, export),
    )


def run_compare(
    source: Any,
    keys: dict[str, Any],
    workers: Workers,
    folder: Path | None,
    progress: Progress | None = None,
) -> Result:
    document, options = study_of(source, keys)

    def run_table(ready: Prepared, out: Path | None, progress: Progress | None) -> CompareResult:
        with (
            workers.connected() as connected,
            open_store(out, write=True, budget=ready.budget) as store,
        ):
            run_comparison(ready, store, connected, progress)
            return CompareResult(collect(ready.study, store))

    return on_each_table(
        "compare",
        document,
        lambda table_document, _: prepare(
            table_document, options, workers.count, workers.time_limit
        ),
        run_table,
        folder,
        workers.pace.counting(progress),
    )


def preview_compare(
    source: Any, keys: dict[str, Any], jobs: int | None, folder: Path, time_limit: float | None
) -> list[str]:
    """Describe what `run_compare` would do, writing nothing."""
    (document, options), workers = study_of(source, keys), Workers.of(jobs, time_limit).count

    def lines(document: Document, folder: Path) -> Iterator[str]:
        ready = prepare(document, options, workers, time_limit)
        return preview(ready.study, forecast(list(portions(ready)), [folder], workers))

    return preview_each_table(document, folder, lines)


def run_score(
    files: Any, keys: dict[str, Any], seed: int | None, workers: Workers, folder: Path | None
) -> CompareResult:
    study, work = prepare_score(files, {k: v for k, v in keys.items() if v is not None}, seed)
    with open_store(folder, write=True) as store:
        store.describe(study.kind, study.to_json())
        run(work, 1, store, workers, None)
        del work  # frees the memberships; the store has everything that is still needed
        return CompareResult(collect(study, store))


def load_comparison(description: str, store: Store, folder: Path) -> CompareResult:
    return CompareResult(collect(CompareStudy.from_json(description), store))
