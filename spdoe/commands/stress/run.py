"""Find which faults break one model, at what level, and for which rows."""

import os
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.commands.stress.analysis import Stressed, collect
from spdoe.commands.stress.prepare import prepare
from spdoe.commands.stress.report.preview import preview
from spdoe.commands.stress.report.summary import STUDY_FILE, summarize
from spdoe.commands.stress.stages import Stages, usual_passes
from spdoe.commands.stress.study import StressStudy
from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.models.formats import LOADERS, names_a_model
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.ownership import Wanted
from spdoe.execution.runner import Progress, Workers
from spdoe.execution.store import Store, open_store
from spdoe.inputs.document import Document
from spdoe.result import Folder, run_and_write
from spdoe.robustness.breaking import breaking_table
from spdoe.robustness.result import GatedResult
from spdoe.studies.classifier_block import by_label
from spdoe.studies.table_study import is_study, study_of


class StressResult(GatedResult):
    """The result of `stress`.

    Printing it gives the findings, and a notebook shows the first page of the report. Each
    output table is a DataFrame named after its CSV file.

    Attributes
    ----------
    scan : DataFrame
        The change in each measure under each single fault, the most harmful first.
    pairs : DataFrame
        The confirmed pairs of faults, with their ``excess`` over the sum of the two alone.
    crossed, interactions : DataFrame
        The result of each combination of the crossed faults, and the interaction of each two.
    breaking : DataFrame
        The level at which each of the worst faults becomes serious.
    segments : DataFrame
        The effect of the worst faults in each segment of the rows.
    remedies : DataFrame
        How much each remedy helps; empty unless the study has remedies.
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

    scan: pd.DataFrame
    pairs: pd.DataFrame
    crossed: pd.DataFrame
    interactions: pd.DataFrame
    breaking: pd.DataFrame
    segments: pd.DataFrame

    _kind = "stress"

    def __init__(self, result: Stressed) -> None:
        self._summary, self._outcomes = summarize(result), result.outcomes
        self.summary = self._summary.as_dict()
        tables = {
            "scan": result.scan,
            "pairs": result.pairs[result.pairs.confirmed].drop(columns="confirmed"),
            "crossed": result.crossed,
            "interactions": result.interactions,
            "breaking": breaking_table(result.breaking.values()),
            "segments": result.segments,
        }
        self._tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
        self.remedies: pd.DataFrame = result.remedies.table()
        if result.study.remedies:
            self._tables["remedies"] = self.remedies
        vars(self).update(self._tables)

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        return super()._extra_files(folder) | {STUDY_FILE: self._summary.study_file(folder)}


def stress(
    model: Any,
    table: Any = None,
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
) -> StressResult:
    """Find which faults in which columns break a model, at what level, and for which rows.

    Parameters
    ----------
    model : fitted model, path or dict
        A fitted model or its file. A model that is not fitted is trained once on part of the table.
        Without a table, this is a study file or a dict with the same keys.
    table : path, DataFrame or array, optional
        Rows that the model has not seen.
    target : str or array, optional
        The table's column of classes or, with a DataFrame or an array, the classes themselves.
    out, jobs, report, pdf, export, time_limit, retry_failed, scheduler : optional
        As for `screen`.
    **keys
        Keys of the study file, such as ``faults``, ``measures``, ``matters_if`` or ``require``, and
        those of ``data``, such as ``segments``. ``classes`` lists the table's label for each of
        a fitted model's classes, if they were recoded for training.

    Returns
    -------
    StressResult

    Raises
    ------
    InputError
        For a mistake in the study. A requirement that is not met raises nothing; see ``passed``.
    """
    workers = Workers.of(jobs, time_limit, retry_failed, scheduler)
    make = partial(run_stress, model, table, keys | {"target": target}, workers)
    return run_and_write("stress", make, out, Wanted(report, pdf, export))


def _document(model: Any, table: Any, keys: dict[str, Any]) -> Document:
    """Build the study from a study file alone, or from a model and a table."""
    if is_study(model) != (table is None):
        raise InputError(
            "stress takes a model and a table, as in `spdoe stress prod.pkl holdout.csv --target "
            "late`, or else a study file alone."
        )
    if isinstance(table, str | PathLike) and Path(table).suffix.casefold() in LOADERS.keys() - {
        ".txt"
    }:
        raise InputError("The model comes first, and the table second. Swap the two.")
    if (time := keys.get("time")) is not None:
        keys = keys | {"time": None, "split": {"time": time}}
    document, others = study_of(model if table is None else table, keys)
    if table is None:
        return document.overridden(others, ())
    if is_study(table):
        raise InputError("The second argument should be a table. Give a study file alone.")
    classes = others.pop("classes", None)
    return replace(
        document, data=document.data | {"classifiers": _classifiers_block(model, classes)} | others
    )


def _classifiers_block(model: Any, classes: Any) -> dict[str, Any]:
    """Return the ``classifiers`` block for a model, a file or a name."""
    if isinstance(model, str | PathLike):
        model, label = str(model), Path(model).stem
        exists = os.path.isfile(model) or (os.path.isdir(model) and model not in BUILT_IN)
        fitted = names_a_model(model) or (exists and not model.endswith(".py"))
    else:
        label = getattr(model, "__name__", type(model).__name__)
        fitted = not (callable(model) or hasattr(model, "fit"))
    if isinstance(classes, str):
        classes = classes.split(",")
    renamed = {} if classes is None else {"classes": list(classes)}
    if fitted:
        return {label: {"fitted": model} | renamed}
    return {label: {"class": model} | renamed for label in by_label([model])}


def run_stress(
    model: Any,
    table: Any,
    keys: dict[str, Any],
    workers: Workers,
    folder: Path | None,
    progress: Progress | None = None,
) -> StressResult:
    prepared = prepare(_document(model, table, keys), workers.count, folder, workers.time_limit)
    progress = workers.pace.counting(progress)
    with workers.connected() as connected, open_store(folder, write=True) as store:
        return StressResult(
            collect(Stages(prepared, store, connected, progress, folder).run(), store)
        )


def preview_stress(
    model: Any,
    table: Any,
    keys: dict[str, Any],
    jobs: int | None,
    folder: Path,
    time_limit: float | None,
) -> list[str]:
    """Describe what `run_stress` would do, writing nothing."""
    workers = Workers.of(jobs, time_limit).count
    prepared = prepare(_document(model, table, keys), workers, folder, time_limit)
    scan, passes = prepared.scan(), usual_passes(prepared)
    portion = Portion(prepared.study.label, scan, 1, [scan[:2]], sum(passes.values()) - len(scan))
    return list(preview(prepared.study, passes, forecast([portion], [folder], workers)))


def load_stress(description: str, store: Store, folder: Path) -> StressResult:
    return StressResult(collect(StressStudy.from_json(description).found_in(folder), store))
