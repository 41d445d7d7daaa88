"""Run a study that classifies a time series of states."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.commands.dynamic.analysis import Dynamics, collect
from spdoe.commands.dynamic.prepare import prepare, read_series
from spdoe.commands.dynamic.report.preview import preview
from spdoe.commands.dynamic.report.summary import Summary
from spdoe.commands.dynamic.study import DynamicStudy
from spdoe.errors import InputError
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.ownership import Wanted
from spdoe.execution.runner import Progress, Workers, run
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Source
from spdoe.result import Folder, Result, run_and_write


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
    summary : dict
        The content of ``summary.json``.
    figures : mapping
        Each figure of the report as a matplotlib figure, by the name of its exported file.
    methods : str
        A paragraph that describes the study, for the methods section of a paper.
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


def dynamic(
    study: Source,
    *,
    out: Folder | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    report: bool = True,
    pdf: bool = True,
    export: bool = False,
    time_limit: float | None = None,
    retry_failed: bool = False,
    scheduler: str | None = None,
) -> DynamicResult:
    """Classify a series of states, and test whether using the earlier time points helps.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys.
    seed : int, optional
        Overrides the study's random seed.
    out, jobs, report, pdf, export, time_limit, retry_failed, scheduler : optional
        As for `screen`.

    Returns
    -------
    DynamicResult

    Raises
    ------
    InputError
        For a mistake in the study or the series, before any work starts.
    """
    return run_and_write(
        "dynamic",
        partial(run_dynamic, study, seed, Workers.of(jobs, time_limit, retry_failed, scheduler)),
        out,
        Wanted(report, pdf, export),
    )


def simulate_series(study: Source, *, seed: int | None = None) -> pd.DataFrame:
    """Return the simulated series that `dynamic` would run on.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys. It must have the key ``simulate``.
    seed : int, optional
        Overrides the study's random seed.

    Returns
    -------
    DataFrame
        A row for each time point, with ``sequence``, ``time``, ``state`` and the predictors.
    """
    spec, _, series = read_series(study, seed)
    if spec.simulate is None:
        raise InputError("the study simulates nothing. Add the key simulate.")
    data = series.data
    first_columns = {
        "sequence": np.array(series.sequences or ["1"] * len(data.y), dtype=int),
        "time": np.array(series.times, dtype=int),
        "state": data.labels[data.y],
    }
    return pd.concat(
        [pd.DataFrame(first_columns), pd.DataFrame(data.X, columns=data.names)], axis=1
    )


def run_dynamic(
    source: Source,
    seed: int | None,
    workers: Workers,
    folder: Path | None,
    progress: Progress | None = None,
) -> DynamicResult:
    study, work = prepare(source, seed)
    with workers.connected() as connected, open_store(folder, write=True) as store:
        store.describe("dynamic", study.to_json())
        run(work, study.scheme.folds, store, connected, workers.pace.counting(progress))
        return DynamicResult(collect(study, store))


def preview_dynamic(source: Source, seed: int | None, jobs: int | None, folder: Path) -> list[str]:
    """Describe what `run_dynamic` would do, writing nothing."""
    study, work = prepare(source, seed)
    portions = [
        Portion(entry.label, [job], study.scheme.folds, [[job]])
        for entry, job in zip(study.entries, work, strict=True)
    ]
    return list(preview(study, forecast(portions, [folder], Workers.of(jobs).count)))


def load_dynamic(description: str, store: Store, folder: Path) -> DynamicResult:
    return DynamicResult(collect(DynamicStudy.from_json(description), store))
