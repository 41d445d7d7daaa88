"""Make the models that the ``classifiers`` block of a study file names."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, overload

from spdoe.errors import InputError
from spdoe.estimators import LDA
from spdoe.estimators.base import Classifier as BuiltInClassifier
from spdoe.estimators.categories import CountsCategories
from spdoe.evaluation.bags import BagDistances
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import validates_itself
from spdoe.evaluation.models.formats import (
    Predictor,
    adapted,
    load_model,
    names_a_model,
    only_predicts,
)
from spdoe.evaluation.models.inspection import frozen_parts, is_a, is_fitted, parts_of
from spdoe.evaluation.models.libraries import fresh_copy
from spdoe.evaluation.models.model import Maker, Model
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.document import Document
from spdoe.inputs.table.cells import as_cell, as_text
from spdoe.studies.model_tables import on_drawn_rows, usual_table
from spdoe.studies.setup import Setup
from spdoe.studies.spec import (
    ClassifierBlock,
    DissimilarityBlock,
    ListedClassifier,
    names_code,
)
from spdoe.usercode.code import Code, find_code
from spdoe.usercode.objects import fingerprint

#: The label of the model in a study whose key is ``classifier``, as messages name it.
THE_CLASSIFIER = "the classifier"


def place_of(label: str) -> tuple[str, ...]:
    """Return the keys under which the study file has this model."""
    return ("classifier",) if label == THE_CLASSIFIER else ("classifiers", label)


def represented(model: Model, block: DissimilarityBlock) -> Model:
    return _on_bags(replace(model, dissimilarity=block.model_dump(exclude_defaults=True)))


def make_models(
    setup: Setup[Any], blocks: Mapping[str, ClassifierBlock], settings: Collection[str] = ()
) -> dict[str, Classifier]:
    """Call `make_model` for each of a study's ``classifiers``."""
    make = partial(make_model, settings=settings)
    return {c: make(b, setup.document, setup.folder, *place_of(c)) for c, b in blocks.items()}


def make_model(
    block: ClassifierBlock,
    document: Document,
    folder: Path,
    *where: str,
    settings: Collection[str] = (),
) -> Classifier:
    """Load what a block names, and check that it makes a classifier.

    ``settings`` has the names of the parameters that the study sets elsewhere.
    """
    if block.fitted is not None:
        with document.at(*where, "fitted"):
            return as_fitted(block.fitted, block, folder)
    key, source = ("factory", block.factory) if block.class_ is None else ("class", block.class_)
    with document.at(*where, key):
        if names_code(source) and not names_a_model(source, folder):
            source = find_code(source, folder)
        if key == "class" and not block.params and _predicts(source, folder, settings):
            return as_fitted(source, block, folder)
    model = Model(Maker(source), block.params, wants_raw=block.raw)
    with document.at(*where, *("params",) if block.params else ()):
        params = {model.parameter(name): as_parameter(v) for name, v in block.params.items()}
        model = replace(model, params=params)
        if block.raw and model.built_in:
            raise InputError("a built-in classifier cannot take the raw table. Remove raw.")
        if (frozen := _frozen(model)) is not None:
            return as_fitted(frozen, block, folder)
    if isinstance(block, ListedClassifier) and block.dissimilarity:
        model = represented(model, block.dissimilarity)
    return model


def _predicts(source: Any, folder: Path, settings: Collection[str]) -> bool:
    """Tell whether something is a fitted model, and not a way to build one.

    A function predicts if it has one required argument that the study does not set.
    """
    if isinstance(source, str):
        return names_a_model(source, folder)
    given = source.load() if isinstance(source, Code) else source
    if isinstance(given, type) or hasattr(given, "fit") or not callable(given):
        return only_predicts(given)
    arguments = signature(given).parameters.values()
    required = [a.name for a in arguments if a.default is a.empty and a.kind < a.VAR_POSITIONAL]
    return len(required) == 1 and required[0] not in {str(s).rpartition(".")[2] for s in settings}


def _frozen(model: Model) -> Any:
    """Return the model's estimator if that is a FrozenEstimator, which no fit can change."""
    try:
        estimator = None if model.built_in else model.check()
    except InputError:
        # A factor may set a parameter that is still missing. The model is checked again then.
        return None
    return estimator if is_a(estimator, "FrozenEstimator") else None


def as_fitted(given: Any, block: ClassifierBlock, folder: Path) -> FittedModel:
    """Take a model's file, a function or object that a file defines, or the model itself."""
    classes = [as_text(as_cell(label)) for label in block.classes]
    if isinstance(given, str) and re.search(r"(\.py|^[\w.]{2,}):[\w.]+$", given):
        given = find_code(given, folder)
    if isinstance(given, str | PathLike):
        loaded = load_model(folder / Path(given).expanduser(), folder)
        name = Path(given).name
        return FittedModel.of(loaded.model, name, loaded.digest, classes, loaded.versions)
    if isinstance(given, Code):
        is_function = callable(model := given.load()) and not hasattr(model, "predict")
        model = Predictor(given) if is_function else model
        return FittedModel.of(model, given.describe(), given.identity(), classes)
    name = getattr(given, "__name__", type(given).__name__)
    return FittedModel.of(model := adapted(given), name, fingerprint(model), classes)


def to_be_fitted(model: Classifier, command: str) -> Model:
    if isinstance(model, FittedModel):
        raise InputError(
            f"{command} must fit the classifier many times, so it cannot take one that is already "
            "fitted. Name its class or factory."
        )
    return model


@overload
def settled(
    model: Model, block: ClassifierBlock, source: Source | None, series: Dataset | None = None
) -> Model: ...
@overload
def settled(model: Classifier, block: ClassifierBlock, source: Source) -> Classifier: ...
def settled(
    model: Classifier, block: ClassifierBlock, source: Source | None, series: Dataset | None = None
) -> Classifier:
    """Check a model that has all its parameters, and decide whether it gets the raw table.

    A study of a ``series`` has no source.
    """
    if isinstance(source, Tabular) and source.data.bags is not None:
        model = replace(model, pooling=block.pooling)
    elif "pooling" in block.model_fields_set:
        raise InputError("pooling applies to bags of rows. Name their column under data.bag.")
    data = source.data if isinstance(source, Tabular) else series
    drawn = source is not None and source.table is None
    if isinstance(model, FittedModel):
        assert source is not None
        model = model.with_labels(source.classes, source.labels)
        return replace(model, inputs=on_drawn_rows(model.inputs, source)) if drawn else model
    if block.classes:
        raise InputError("classes applies only to a fitted model. Remove it.")
    estimator = model.check()
    raw = model.raw or model.takes_the_table(estimator, has_categories=False)
    if raw and model.dissimilarity is not None:
        raise InputError("a classifier that takes the raw table cannot have a dissimilarity.")
    model = replace(model.under_this_config(), context=_fit_context(model, estimator, source))
    if not raw:
        return _on_bags(model)
    if source is not None and drawn:
        return replace(model, inputs=on_drawn_rows(model.inputs, source))
    return model if model.raw else replace(model, inputs=usual_table(data, estimator))


def settled_models(
    setup: Setup[Any], models: Mapping[str, Classifier], source: Source
) -> dict[str, Classifier]:
    """Call `settled` for each of a study's ``classifiers``."""
    checked = {}
    for label, block in setup.spec.classifiers.items():
        with setup.document.at(*place_of(label), *("params",) if block.params else ()):
            checked[label] = settled(models[label], block, source)
    return checked


def _on_bags(model: Model) -> Model:
    """For a table of bags, make the model use dissimilarities between whole bags."""
    if model.pooling and model.dissimilarity is not None:
        return replace(model, inputs=BagDistances(**model.dissimilarity))
    return model


def _fit_context(model: Model, estimator: Any, source: Source | None) -> dict[str, Any]:
    context: dict[str, Any] = {}
    if source is not None and source.groups is not None and validates_itself(estimator):
        context["groups"] = "periods" if source.in_time else True
    if source is not None and source.categories:
        # LDA treats text columns as categories only where it would otherwise fail. It is left out
        # here so that its stored fits stay valid.
        parts = [part for part in parts_of(estimator).values() if not isinstance(part, LDA)]
        if any(isinstance(part, CountsCategories) for part in parts):
            context["counts categories"] = True
        if _standardizes(model, parts):
            context["unscaled indicators"] = True
    # A factory may load fitted parts from a file. The fingerprint of the factory's code would not
    # change with that file, so the parts get their own.
    if frozen := frozen_parts(estimator):
        context["frozen"] = fingerprint(frozen)
    elif model.load and not model.params and is_fitted(model.as_given()):
        context["loaded"] = fingerprint(fresh_copy(estimator))
    return context


def _standardizes(model: Model, parts: list[Any]) -> bool:
    """Tell whether spdoe's own scaler, which leaves indicators alone, is part of the model."""
    if model.dissimilarity is not None or (model.built_in and model.built_in.standardized):
        return True
    return any(isinstance(p, BuiltInClassifier) and getattr(p, "standardize", False) for p in parts)


def as_parameter(value: Any) -> Any:
    """Read the text "None" as None. YAML's word is null, but Python users often write None."""
    return None if isinstance(value, str) and value == "None" else value
