"""Find the one model that a study tests and any that it is compared with, and open the table."""

import os
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.evaluation.learner import Classifier, read_by
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.formats import LOADERS, names_a_model
from spdoe.evaluation.models.inspection import classes_of, is_fitted
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.sources import Tabular, check_memory
from spdoe.inputs.document import Document
from spdoe.inputs.schema import validate
from spdoe.studies.classifier_block import as_fitted, make_model, settled_models
from spdoe.studies.data_block import open_source
from spdoe.studies.setup import Setup
from spdoe.studies.spec import ClassifierBlock, by_label

#: The label of the other model, if it would have that of the first.
_OTHER = "other"


def classifiers_block(model: Any, classes: Any = None) -> dict[str, Any]:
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


def require_model_first(table: Any) -> None:
    suffix = Path(table).suffix.casefold() if isinstance(table, str | PathLike) else None
    if suffix in LOADERS.keys() - {".txt"}:
        raise InputError("The model comes first, and the table second. Swap the two.")


def opened(setup: Setup[Any], against: Any = None) -> tuple[Tabular, dict[str, Classifier]]:
    """Return the table, and the model followed by any other, each ready for that table."""
    document, blocks = setup.document, dict[str, ClassifierBlock](setup.spec.classifiers)
    places: dict[str, tuple[str, ...]] = {label: ("classifiers", label) for label in blocks}
    if against is not None:
        with document.at("against"):
            label, block = _other_block(against)
        label = _OTHER if label in blocks else label
        blocks[label], places = block, places | {label: ("against",)}
    made = {k: make_model(block, document, setup.folder, *places[k]) for k, block in blocks.items()}
    models, in_doubt = dict(made), False
    for label, model in made.items():
        with document.at(*places[label]):
            if isinstance(model, Model) and (given := _able_to_predict(model)) is not None:
                sure = is_fitted(given) or not hasattr(given, "fit")
                try:
                    fitted = as_fitted(given, blocks[label], setup.folder)
                except InputError:
                    if sure:
                        raise
                else:
                    models[label], in_doubt = replace(fitted, name=model.maker.name), not sure
    try:
        source, models = open_source(setup, _with_same_classes(models))
    except InputError:
        if not in_doubt:
            raise
        source, models = open_source(setup, made)
    assert isinstance(source, Tabular)
    if source.splitting.facts.count > 1:
        message = "stress tests a single fit, and this makes several splits. Use `spdoe screen`."
        raise document.error(["data", "split"], message)
    with document.at("sample"):
        check_memory(source, int(source.class_sizes().sum()), 0, setup.workers.count)
    both = replace(setup, spec=setup.spec.model_copy(update={"classifiers": blocks}))
    return source, settled_models(both, models, source)


def _other_block(given: Any) -> tuple[str, ClassifierBlock]:
    """Read ``against``: a model as the command takes it, or one entry as under ``classifiers``."""
    entries = given if isinstance(given, Mapping) else classifiers_block(given)
    if {"fitted", "class"} & entries.keys():
        entries = {
            next(iter(classifiers_block(entries.get("fitted") or entries["class"]))): entries
        }
    if len(entries) != 1:
        raise InputError("takes one model. Name one.")
    ((label, keys),) = entries.items()
    return str(label), validate(Document(keys, name=""), ClassifierBlock)


def _able_to_predict(model: Model) -> Any:
    """Return the user's own object if it may be meant as a fitted model, or else None."""
    function = None if model.built_in or model.params else model.maker.function()
    if function is None or (isinstance(function, type) and hasattr(function, "fit")):
        return None
    given = model.as_given()
    # What a function builds is meant to be trained, even if it has weights to start from.
    return given if is_fitted(given) or model.is_an_object or not hasattr(given, "fit") else None


def _with_same_classes(models: dict[str, Classifier]) -> dict[str, Classifier]:
    """Let the first model's ``classes`` hold for the other, if both have the same of their own."""
    (_, first), *others = models.items()
    for label, other in others:
        if isinstance(first, FittedModel) and isinstance(other, FittedModel):
            own, theirs = (list(map(str, classes_of(m.estimator, ()))) for m in (first, other))
            if own == theirs == list(other.classes):
                models = models | {label: replace(other, classes=first.classes)}
    return models


def columns_read(model: Classifier, source: Tabular) -> tuple[set[int], list[str]]:
    """Return the positions of the predictors that the model reads, and its other columns.

    Those others get no fault. They are constant, or name the groups or the times of the rows.
    """
    if (table := model.inputs.table) is None or table.frame is None:
        return set(range(len(source.names))), []
    read = read_by(model, table.frame)
    others = (label for label in table.frame if label in read - set(table.labels.values()))
    return {j for j, label in table.labels.items() if label in read}, list(map(str, others))
