"""Run `stress`, and open its folder."""

import os
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from spdoe.commands.stress.analysis import collect
from spdoe.commands.stress.prepare import Prepared, prepare
from spdoe.commands.stress.readings import Readings
from spdoe.commands.stress.report.preview import preview
from spdoe.commands.stress.result import StressResult
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.stages import Stages, usual_passes
from spdoe.commands.stress.study import StressStudy
from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.models.formats import LOADERS, names_a_model
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.store import Store
from spdoe.inputs.document import Document
from spdoe.robustness.baseline import CleanValues
from spdoe.steps import Session, Steps
from spdoe.studies.classifier_keys import by_label
from spdoe.studies.setup import Setup
from spdoe.studies.table_study import is_study, study_of


def read(model: Any, table: Any, target: Any, classes: Any) -> Document:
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
    if is_study(table):
        raise InputError("The second argument should be a table. Give a study file alone.")
    if table is None and classes is not None:
        raise InputError("With a study file, classes belongs under the model in that file.")
    document = study_of(model if table is None else table, target)
    if table is None:
        return document
    return replace(
        document, data=document.data | {"classifiers": _classifiers_block(model, classes)}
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


def run(prepared: Prepared, session: Session) -> StressResult:
    stages = Stages(prepared, session.store, session.workers, session.progress, session.out)
    return StressResult(collect(stages.run(), session.store))


def dry_run(prepared: Prepared, setup: Setup[StressSpec]) -> Iterable[str]:
    scan, passes = prepared.scan(), usual_passes(prepared)
    portion = Portion(prepared.study.label, scan, 1, [scan[:2]], sum(passes.values()) - len(scan))
    return preview(prepared.study, passes, forecast([portion], [setup.out], setup.workers.count))


def load(description: str, store: Store, folder: Path) -> StressResult:
    return StressResult(collect(StressStudy.from_json(description).found_in(folder), store))


def clean_values(description: str, store: Store) -> CleanValues:
    """Return what a later study needs to take this one as its baseline."""
    readings = Readings(study := StressStudy.from_json(description), store)
    return CleanValues(study, study.judging.measures, {study.label: readings.clean_value})


STEPS = Steps(prepare, run, load, dry_run, read)
