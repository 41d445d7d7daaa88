"""A study's classifier as the scikit-learn classifier that a remedy wraps.

It takes a split's rows as `rows_of` gives them, and keeps none of them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.outputs import copy_of
from spdoe.evaluation.bags import BagDistances, pooled
from spdoe.evaluation.cells import TypedTable
from spdoe.evaluation.learner import Classifier, Learner
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.fitting import Fit
from spdoe.evaluation.models.inputs import AsTable, Inputs
from spdoe.evaluation.split import Side, Split
from spdoe.remedies.base import Wrapper
from spdoe.remedies.rows import Rows


def rows_of(rule: Classifier, split: Split, side: Side) -> Rows:
    """Return the table's columns that a model gets, or else the numbers and codes.

    In a table of bags, the rows are a DataFrame whose index is each row's bag.
    """
    rows = split.X(side)
    if isinstance(given := rule.inputs, AsTable):
        rows = (frame := split.frame(side))[list(given.form.names_in(frame, given.table.frame))]
    return rows if (bags := split.bags(side)) is None else pd.DataFrame(rows).set_axis(bags)


def predictors_of(learner: Learner, *, numeric: bool = False) -> list[int]:
    """Return the positions of the predictors, or of the numeric ones, among `rows_of`."""
    split, given = learner.split, learner.rule.inputs
    wanted = [j for j in range(len(split.names)) if not (numeric and j in split.categories)]
    if not isinstance(given, AsTable):
        return wanted
    frame = split.frame("test")
    places = {label: i for i, label in enumerate(given.form.names_in(frame, given.table.frame))}
    return [places[label] for j in wanted if (label := given.table.label(j, frame)) in places]


def inner(learner: Learner, rule: Classifier | None = None) -> "StudyClassifier":
    """Return the learner's classifier, or a variant of it, still to be fitted."""
    rule = rule or learner.rule
    if isinstance(given := rule.inputs, AsTable) and given.table.frame is not None:
        first = given.table.rows(np.zeros(1, int))
        no_rows = first[list(given.form.names_in(first, None))].iloc[[]]
        rule = replace(rule, inputs=AsTable(TypedTable(no_rows), given.form))
    kind = StudyClassifier if learner.split.test_bags is None else _OnBags
    return kind(rule, learner.split.categories, learner.seed)


def shared(learner: Learner) -> Any:
    """Return the learner's classifier, already fitted if that fit is given or serves others too."""
    is_own = learner.key is None and not isinstance(learner.rule, FittedModel)
    return inner(learner) if is_own else frozen(learner, learner.fit())


def frozen(learner: Learner, fit: Fit) -> FrozenEstimator:
    """Return a fit to the learner's own rows, as a classifier that stays as it is."""
    classifier, split = inner(learner), learner.split
    if not isinstance(learner.rule.inputs, AsTable):
        classifier.learn_inputs(rows_of(learner.rule, split, "train"), split.y_train)
    return FrozenEstimator(classifier.holding(fit))


class StudyClassifier(Wrapper):
    """Fits a study's classifier exactly as the study does without a remedy."""

    def __init__(
        self, rule: Classifier, categories: Mapping[int, tuple[str, ...]], seed: int
    ) -> None:
        self.rule, self.categories, self.seed = rule, categories, seed

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<{self.rule.describe()}>"

    def fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        if isinstance(rule := self.rule, FittedModel):
            return self.holding(rule.as_fit(self.seed))
        inputs = self.learn_inputs(X, y)
        return self.holding(rule.fit(inputs, y, groups, self.seed, None))

    def holding(self, fit: Fit) -> Self:
        self.fit_, self.estimator_ = fit, fit.estimator
        self.classes_ = np.asarray(getattr(fit.estimator, "classes_", fit.trained))
        return self

    def learn_inputs(self, X: Rows, y: np.ndarray) -> Inputs:
        if isinstance(self.rule.inputs, AsTable):
            return Inputs(self._handed_on(X), None)
        self._encoder = _Encoder(list(self.categories))
        indicators = self._encoder.fit(np.asarray(X)).indicators()
        return Inputs(self._handed_on(X), None, indicators=indicators)

    def _offers(self, method: str) -> bool:
        return hasattr(self, "fit_") and hasattr(self.estimator_, method)

    def _handed_on(self, X: Rows) -> Rows:
        if isinstance(given := self.rule.inputs, AsTable):
            return given.form(X, given.table.frame)
        return self._encoder.transform(np.asarray(X))

    def _ask(self, method: str, X: Rows) -> np.ndarray:
        if method == "predict" and not hasattr(self.estimator_, method):
            return self.classes_[self.fit_.classify(self._handed_on(X), self.classes_).assigned]
        rows = copy_of(self._handed_on(X))
        with self.fit_.in_force():
            return getattr(self.estimator_, method)(rows)


class _Encoder(Encoder):
    def __getstate__(self) -> dict[str, Any]:
        """Compute the medians that are still open, so that the training rows need not be saved."""
        for column in self.numbers_.tolist():
            self._median(column)
        return super().__getstate__() | {"_rows": None}


class _OnBags(StudyClassifier):
    """Gives all the rows of a bag the same probabilities."""

    changes_probabilities = True

    def learn_inputs(self, X: Rows, y: np.ndarray) -> Inputs:
        if not isinstance(distances := self.rule.inputs, BagDistances):
            return super().learn_inputs(X, y)
        rows, bags, codes = X.to_numpy(), X.index.to_numpy(), np.unique(y, return_inverse=True)[1]
        self._trained = Split(rows, codes, rows, codes, (), self.categories)
        self._trained = replace(self._trained, train_bags=bags, test_bags=bags)
        return distances(self._trained)

    def _offers(self, method: str) -> bool:
        return method == "predict_proba"

    def _ask(self, method: str, X: Rows) -> np.ndarray:
        bags = X.index.to_numpy()
        if isinstance(distances := self.rule.inputs, BagDistances):
            rows = distances(replace(self._trained, X_test=X.to_numpy(), test_bags=bags)).test
            result = self.fit_.classify(rows, self.classes_)
        else:
            by_row = self.fit_.classify(self._handed_on(X), self.classes_)
            result = pooled(by_row, bags, self.rule.pooling)
        return self.classes_[result.assigned] if method == "predict" else result.probabilities
