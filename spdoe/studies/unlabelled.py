"""Read a table without a target. A fitted model's decisions stand in for its labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial, evaluate
from spdoe.evaluation.models.first_check import Taken
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.schema import schema_of
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.splitting import all_tested
from spdoe.execution.runner import once
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.labels import MAX_CLASSES, in_order
from spdoe.inputs.readings import Readings
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import as_cell, as_text, loose, truncate_list
from spdoe.studies.model_tables import bound

_USUAL_TARGET = "class"


def usual_target(tables: Sequence[Table], models: Iterable[FittedModel]) -> str | None:
    """Return the column named class, unless there is none or a model was fitted on it."""
    if _USUAL_TARGET not in map(loose, tables[0].columns):
        return None
    readings = Readings(tables, set())
    frame = readings.frame({name: readings.usual(name) for name in readings.labels})
    read = (name for model in models for name in schema_of(model.original, frame).keys)
    return None if _USUAL_TARGET in map(loose, read) else tables[0].find(_USUAL_TARGET)


def with_decisions(
    data: Dataset,
    model: FittedModel,
    taken: Taken,
    positive: Any,
    seed: int,
    time_limit: float | None,
) -> Dataset:
    """Return the data with the model's classes, and with its own decisions as ``y``."""
    run = partial(once, name=model.name, load=model.load, time_limit=time_limit)
    classes: Iterable[str] = model.classes
    if not classes:
        output = pd.DataFrame(taken.output)
        if output.shape[1] == 1 and output.dtypes.iloc[0].kind not in "fb":
            # The rows of the first check may lack a rare label.
            ask = partial(model.ask, taken.form(taken.offer.frame()), np.arange(len(data.y)))
            output = pd.DataFrame(run(ask))
        classes = _classes_behind(output)
    data = replace(data, classes=in_order(classes))
    ready = bound(model, taken, data, positive)
    assert isinstance(ready, FittedModel)
    source = Tabular(data, all_tested(data, seed, None))
    trial = Trial(seed, source, ready.with_labels(data.classes, data.labels))
    return replace(data, y=run(partial(_assigned, trial)))


def _assigned(trial: Trial) -> np.ndarray:
    return evaluate(trial, 1).predictions.assigned


def _classes_behind(output: pd.DataFrame) -> list[str]:
    """Return the classes of a model that does not list them, from its output."""
    if output.shape[1] > 1:
        return [as_text(as_cell(name)) for name in output.columns]
    column = output.iloc[:, 0]
    if column.dtype.kind in "fb":
        return ["0", "1"] if column.dtype.kind == "f" else ["False", "True"]
    labels = [as_text(as_cell(label)) for label in column.unique().tolist()]
    if set(labels) <= {"0", "1"}:
        return ["0", "1"]
    if not 1 < len(labels) <= MAX_CLASSES:
        raise InputError(
            f"the model returns {truncate_list(map(repr, labels))} for these rows, and does not "
            "say what its classes are. List them under `classes` (--classes)."
        )
    return labels
