"""Workarounds for where XGBoost, LightGBM and CatBoost depart from scikit-learn's conventions."""

import os
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import cache, partial, wraps
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.utils.class_weight import compute_sample_weight

from spdoe.errors import FitError, InputError
from spdoe.evaluation.models.inspection import (
    all_parts,
    classes_of,
    from_library,
    is_a,
    is_fitted,
    params_of,
    parts_of,
)
from spdoe.inputs.labels import class_position
from spdoe.inputs.table.cells import truncate_list
from spdoe.membership.arrays import positions

BOOSTERS = ("xgboost", "lightgbm", "catboost")
_THREAD_PARAMETERS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads")
#: Parameters whose value may be a mapping keyed by class label.
_KEYED_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")


def fresh_copy(estimator: Any) -> Any:
    """Return an unfitted copy, whose frozen parts are fitted copies."""
    parts = parts_of(estimator).values()
    if any(from_library(part, "catboost") or is_a(part, "FrozenEstimator") for part in parts):
        estimator = private_copy(estimator)
    for part in parts_of(estimator).values():
        if from_library(part, "catboost"):  # it copies its lists of parameters, which clone refuses
            kind: Any = type(part)
            part.__sklearn_clone__ = partial(kind, **part.get_params())
    return clone(estimator, safe=False)


def copied(model: Any, seed: int | None = None) -> Any:
    """Return a deep copy. A FrozenEstimator would return a copy of what it holds, and so thaw.

    A ``seed`` restarts the copy's own random generators, or else every copy would draw alike.
    """
    frozen = (part for part in all_parts(model) if is_a(part, "FrozenEstimator"))
    copies = {id(part): type(part)(copied(part.estimator, seed)) for part in frozen}
    model = deepcopy(model, copies)
    if seed is not None:
        _restart_generators(copies.values(), seed)
    return model


def _restart_generators(objects: Iterable[Any], seed: int) -> None:
    seeds = random.Random(seed)
    for each in objects:
        if isinstance(each, np.random.BitGenerator):
            each.state = type(each)(seeds.getrandbits(32)).state
        elif isinstance(each, random.Random):
            each.seed(seeds.getrandbits(32))


def private_copy(model: Any) -> Any:
    """Return a copy of a model in which whatever is fitted predicts on one thread."""
    if not hasattr(model, "fit") and callable(model):
        return model
    model = copied(model)
    fitted = [part for part in all_parts(model) if is_fitted(part)]
    _one_thread(fitted)
    limit_catboost(fitted)
    return model


def in_own_words(estimator: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Translate ``class_weight`` into CatBoost's own parameters for each CatBoost part."""
    params = dict(params)
    for prefix, part in parts_of(estimator).items():
        if from_library(part, "catboost") and (given := params.pop(f"{prefix}class_weight", None)):
            balanced = given == "balanced"
            name = "auto_class_weights" if balanced else "class_weights"
            params[prefix + name] = "Balanced" if balanced else given
    return params


def make_repeatable(estimator: Any, seed: int) -> None:
    """Set every seed that is unset, and limit each multithreaded library to one thread."""
    seeds = {
        name: seed
        for name, value in params_of(estimator).items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    if seeds:
        estimator.set_params(**seeds)
    parts = list(parts_of(estimator).values())
    for part in parts:
        if from_library(part, "catboost"):
            given = part.get_params()
            defaults: dict[str, Any] = {"allow_writing_files": False}
            if not given.keys() & {"random_seed", "random_state"}:
                defaults["random_seed"] = seed
            if not given.keys() & {"verbose", "silent", "logging_level", "verbose_eval"}:
                defaults["verbose"] = False
            part.set_params(**defaults | given | {"thread_count": 1})
        elif from_library(part, "lightgbm") and not params_of(part).keys() & {
            "verbose",
            "verbosity",
        }:
            part.set_params(verbose=-1)
    _one_thread(parts)


def _one_thread(parts: Iterable[Any]) -> None:
    for part in parts:
        if from_library(part, "xgboost", "lightgbm", "imblearn"):
            part.set_params(**dict.fromkeys(params_of(part).keys() & _THREAD_PARAMETERS, 1))


def limit_catboost(fitted: Iterable[Any]) -> None:
    """Make CatBoost predict on one thread. It uses every core unless each call says otherwise."""
    for part in fitted:
        for method in ("predict", "predict_proba") if is_a(part, "CatBoostClassifier") else ():
            setattr(part, method, limited := partial(getattr(part, method), thread_count=1))
            limited.__name__ = method  # type: ignore[attr-defined]


def takes_categories(estimator: Any) -> bool:
    """Tell whether an estimator accepts columns of type category, but not plain text or dates."""
    return from_library(estimator, "xgboost", "lightgbm")


def asks_for_categories(estimator: Any) -> bool:
    """Tell whether an estimator's parameters refer to categorical columns, which must stay so."""
    for part in parts_of(estimator).values():
        params = params_of(part)
        for name in ("cat_features", "categorical_feature", "categorical_features"):
            if not isinstance(params.get(name), str | None):
                return True
        if params.get("enable_categorical") is True or is_a(part, "SMOTENC"):
            return True
    return False


def refuses_fractions(booster: Any, name: str, whole: int) -> bool:
    """Tell whether a booster's parameter takes only whole numbers, by fitting a few rows.

    Only the booster's native code knows the types of its parameters.
    """
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    rounds = {} if name in ("iterations", "num_trees", "num_boost_round") else {"n_estimators": 1}

    def works(value: float) -> bool:
        try:
            with _silenced():
                trial = type(booster)(**rounds | {name: value})
                make_repeatable(trial, 0)
                trial.fit(X, y)
        except Exception:
            return False
        return True

    whole = min(whole, 2) if name == "n_estimators" or not rounds else whole
    return not works(whole + 0.5) and (works(whole) or works(whole + 1))


@contextmanager
def _silenced() -> Iterator[None]:
    """Discard the process's standard error, to which LightGBM's native code writes directly."""
    saved_stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as devnull:
            os.dup2(devnull.fileno(), 2)
        yield
    finally:
        os.dup2(saved_stderr, 2)
        os.close(saved_stderr)


def with_any_labels(estimator: Any) -> Any:
    """Wrap an estimator if some part of it wants its classes numbered from 0.

    XGBoost always does. CatBoost is given numbers too if a score such as "f1" may need the label 1.
    """
    parts = parts_of(estimator).values()
    by_name = any(isinstance(params_of(part).get("scoring"), str) for part in parts)
    numbered = any(from_library(part, "xgboost") for part in all_parts(estimator)) or (
        by_name and any(from_library(part, "catboost") for part in parts)
    )
    return Relabelled(estimator) if numbered else estimator


class Relabelled:
    """A wrapper for an estimator whose class labels differ from the table's."""

    def __init__(self, inner: Any, classes: np.ndarray | None = None) -> None:
        """For a fitted estimator, ``classes`` gives the table's label for each of its classes."""
        self.inner = inner
        self.classes_ = classes

    def __getattr__(self, name: str) -> Any:
        if name == "predict" and hasattr(self.inner, name):
            return self._predict
        if name not in ("predict_proba", "decision_function", "get_params"):
            raise AttributeError(name)
        return getattr(self.inner, name)

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.classes_, numbers = np.unique(y, return_inverse=True)
        respell_labels(self.inner, self.classes_, range(len(self.classes_)))
        for part in parts_of(self.inner).values():
            kind: Any = type(part)
            if is_a(part, "XGBClassifier") and kind.__module__ != __name__ and not is_fitted(part):
                part.__class__ = _with_class_weight(kind)
        self.inner.fit(X, numbers)
        return self

    def _predict(self, X: Any) -> np.ndarray:
        assert self.classes_ is not None
        inner_classes = np.asarray(classes_of(self.inner, range(len(self.classes_))))
        return self.classes_[positions(np.ravel(self.inner.predict(X)), inner_classes)]


@cache
def _with_class_weight(kind: Any) -> Any:
    """Subclass XGBoost's classifier to support ``class_weight``, which it otherwise ignores.

    Cloning preserves the subclass, so this also works inside wrappers that clone the classifier.
    """

    @wraps(kind.fit)
    def fit(self: Any, X: Any, y: Any, **options: Any) -> Any:
        given = getattr(self, "kwargs", {})
        if (weights := given.get("class_weight")) is not None:
            row_weights = compute_sample_weight(weights, y)
            sample_weight = options.get("sample_weight")
            options["sample_weight"] = (
                row_weights if sample_weight is None else row_weights * sample_weight
            )
        self.kwargs = {name: value for name, value in given.items() if name != "class_weight"}
        try:
            return kind.fit(self, X, y, **options)
        finally:
            self.kwargs = given

    return type(kind.__name__, (kind,), {"fit": fit, "__module__": __name__})


def weights_the_last_class(estimator: Any) -> bool:
    """Tell whether the estimator contains a booster with ``scale_pos_weight`` above 1."""
    return any(
        from_library(part, *BOOSTERS) and (params_of(part).get("scale_pos_weight") or 1) > 1
        for part in parts_of(estimator).values()
    )


def respell_labels(estimator: Any, labels: np.ndarray, spellings: Iterable[Any]) -> None:
    """Rewrite class labels in parameters (such as 1 or "1") as the fit will receive them."""
    texts, wanted = [str(label) for label in labels.tolist()], list(spellings)

    def spelled(name: str, label: Any) -> Any:
        try:
            return wanted[class_position(label, texts)]
        except InputError:
            if wanted == labels.tolist():
                return label  # the library itself handles a class that is absent from training
            raise FitError(
                f"{name} names {label!r:.40}, which is not among the training labels "
                f"{truncate_list(texts)}."
            ) from None

    def scorers(given: Any) -> Any:
        if isinstance(given, list | tuple | set | dict):
            named = given if isinstance(given, dict) else {name: name for name in given}
            return {name: scorers(scorer) for name, scorer in named.items()}
        scorer = copy(get_scorer(given))
        if not hasattr(scorer, "_score_func"):
            return given
        options = scorer._kwargs = dict(scorer._kwargs)
        positive = scorer._get_pos_label()
        # The default, 1, stands for the class that sorts last unless a class has that label.
        if positive is not None and (str(positive) in texts or positive != 1):
            options["pos_label"] = spelled("pos_label", positive)
        if options.get("labels") is not None:
            options["labels"] = [spelled("labels", label) for label in options["labels"]]
        return scorer

    for part in parts_of(estimator).values():
        for name, value in params_of(part).items():
            if name in _KEYED_BY_LABEL and isinstance(value, dict):
                defaults = dict.fromkeys(wanted, 1.0) if name == "class_weights" else {}
                part.set_params(
                    **{name: defaults | {spelled(name, k): v for k, v in value.items()}}
                )
            elif name == "class_names" and value is not None:
                part.set_params(class_names=[spelled(name, label) for label in value])
            elif name == "pos_label" and value is not None:
                part.set_params(pos_label=spelled(name, value))
            elif name == "scoring" and value is not None and wanted != labels.tolist():
                part.set_params(scoring=scorers(value))
