"""Run a tuning study."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.tune.analysis import Tuning, collect
from spdoe.commands.tune.forecast import forecast_of, warn_if_long
from spdoe.commands.tune.prepare import Prepared, prepare
from spdoe.commands.tune.report.preview import preview
from spdoe.commands.tune.report.summary import summarize
from spdoe.commands.tune.search import run_search
from spdoe.commands.tune.study import TuneStudy
from spdoe.execution.ownership import Wanted
from spdoe.execution.runner import Progress, Workers
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Document, Source, read_document
from spdoe.result import Folder, Result, run_and_write
from spdoe.several.run import on_each_table, preview_each_table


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
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
    """

    _kind = "tune"

    def __init__(self, tuning: Tuning) -> None:
        self._summary = summarize(tuning)
        self.evaluations: pd.DataFrame = tuning.table()
        self.best_params = None if tuning.best is None else tuning.values(tuning.best)
        self.summary: dict[str, Any] = self._summary.as_dict()
        self._tables = {"evaluations": self.evaluations}


def tune(
    study: Source,
    *,
    out: Folder | None = None,
    seed: int | None = None,
    evaluations: int | None = None,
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
) -> Any:
    """Tune a classifier's parameters by central-composite design, and test it on unseen rows.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys.
    seed, evaluations : int, optional
        Override the study's random seed and its number of evaluations.
    out, jobs, report, pdf, export, time_limit, retry_failed, scheduler : optional
        As for `screen`.
    measures, threshold, costs, positive : optional
        As for `screen`.

    Returns
    -------
    TuneResult
        With several tables, a `SeveralResult`, whose ``by_table`` holds one of these for each.

    Raises
    ------
    InputError
        For a mistake in the study, before any work starts.
    """
    options = {"measures": measures, "threshold": threshold, "costs": costs, "positive": positive}
    make = partial(
        run_tune,
        study,
        seed,
        evaluations,
        Workers.of(jobs, time_limit, retry_failed, scheduler),
        options=options,
    )
    return run_and_write("tune", make, out, Wanted(report, pdf, export))


def run_tune(
    source: Source,
    seed: int | None,
    evaluations: int | None,
    workers: Workers,
    folder: Path | None,
    progress: Progress | None = None,
    options: Mapping[str, Any] | None = None,
) -> Result:
    def prepare_table(document: Document, out: Path | None) -> Prepared:
        return prepare(
            document,
            seed=seed,
            evaluations=evaluations,
            workers=workers.count,
            options=options,
            time_limit=workers.time_limit,
        )

    def run_table(ready: Prepared, out: Path | None, progress: Progress | None) -> TuneResult:
        with (
            workers.connected() as connected,
            open_store(out, write=True, budget=ready.budget) as store,
        ):
            warn_if_long(ready, store, connected)
            return TuneResult(collect(run_search(ready, store, connected, progress), store))

    progress = workers.pace.counting(progress)
    return on_each_table("tune", read_document(source), prepare_table, run_table, folder, progress)


def preview_tune(
    source: Source,
    folder: Path,
    seed: int | None,
    evaluations: int | None,
    jobs: int | None,
    options: Mapping[str, Any],
    time_limit: float | None,
) -> list[str]:
    """Describe what `run_tune` would do, writing nothing."""
    workers = Workers.of(jobs, time_limit).count

    def lines(document: Document, folder: Path) -> Iterator[str]:
        ready = prepare(
            document,
            seed=seed,
            evaluations=evaluations,
            workers=workers,
            options=options,
            time_limit=time_limit,
        )
        return preview(ready.study, *forecast_of(ready, folder, workers))

    return preview_each_table(read_document(source), folder, lines)


def load_tune(description: str, store: Store, folder: Path) -> TuneResult:
    return TuneResult(collect(TuneStudy.from_json(description), store))
