"""What the classifiers around another classifier share."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    has_fit_parameter,
    validate_data,
)

from spdoe.estimators.outputs import memberships_of
from spdoe.membership.arrays import positions
from spdoe.remedies.rows import Rows, take
from spdoe.simulate.splits import fold_numbers

_FOLDS = 5


def _offers(method: str) -> Callable[["Wrapper"], bool]:
    return lambda wrapper: wrapper._offers(method)


class Wrapper(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that hands its rows to the fitted ``estimator_``, and returns its answers."""

    #: Whether it changes the probabilities, and with them the decisions, or the decisions alone.
    changes_probabilities: ClassVar[bool] = False
    changes_decisions: ClassVar[bool] = False

    estimator: Any
    estimator_: Any
    classes_: np.ndarray

    def predict(self, X: Rows) -> np.ndarray:
        """Return each row's class."""
        return self._ask("predict", X)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Rows) -> np.ndarray:
        """Return each row's probability of each of ``classes_``."""
        return self._ask("predict_proba", X)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Rows) -> np.ndarray:
        """Return the inner classifier's scores."""
        return self._ask("decision_function", X)

    def _offers(self, method: str) -> bool:
        return hasattr(self.estimator_ if hasattr(self, "estimator_") else self.estimator, method)

    def _ask(self, method: str, X: Rows) -> np.ndarray:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._handed_on(X))

    def _handed_on(self, X: Rows) -> Rows:
        raise NotImplementedError


class Remedy(Wrapper):
    """The base of the remedies. A subclass overrides `_fit`, `_corrected` or both."""

    def fit(self, X: Rows, y: Any, groups: Any = None) -> Self:
        """Fit the remedy, and a copy of the classifier unless that is a ``FrozenEstimator``.

        Parameters
        ----------
        X : DataFrame, or array of numbers
            The training rows. A DataFrame keeps its types.
        y : array of shape (rows,)
            Their classes.
        groups : array of shape (rows,), optional
            Each row's group. A remedy's own folds keep the groups together, and the classifier gets
            them if its ``fit`` takes ``groups``.

        Returns
        -------
        self
        """
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X, y = self._checked(X, reset=True), column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        check_consistent_length(X, y, groups)
        self.estimator_ = self._fit(X, y, None if groups is None else np.asarray(groups))
        self.classes_ = np.asarray(getattr(self.estimator_, "classes_", np.unique(y)))
        return self

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        """Return the inner classifier, fitted."""
        return self._fitted(X, y, groups)

    def _corrected(self, X: Rows) -> Rows:
        return X

    def _handed_on(self, X: Rows) -> Rows:
        return self._corrected(self._checked(X))

    def _checked(self, X: Rows, *, reset: bool = False) -> Rows:
        is_frame = isinstance(X, pd.DataFrame)
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False
        )

    def _fitted(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        estimator = clone(self.estimator)
        grouped = groups is not None and has_fit_parameter(estimator, "groups")
        estimator.fit(X, y, **({"groups": groups} if grouped else {}))
        return estimator

    def _folds(
        self, X: Rows, y: np.ndarray, groups: np.ndarray | None, random_state: Any
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield a mask of each fold's rows, with a classifier that has learnt from all others."""
        codes = np.unique(y, return_inverse=True)[1]
        folds = fold_numbers(codes, groups, _FOLDS, generator(random_state))
        if not folds.any():
            raise ValueError("Cross-validation needs more than 1 sample, and more than one group.")
        for fold in np.unique(folds):
            known = folds != fold
            others = None if groups is None else groups[known]
            yield self._fitted(take(X, known), y[known], others), ~known

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def generator(random_state: Any) -> np.random.Generator:
    """Return random numbers that are the same in every fit, unless ``random_state`` is None."""
    return np.random.default_rng(deepcopy(random_state))


def probabilities_of(estimator: Any, X: Rows, classes: np.ndarray) -> np.ndarray:
    """Return a classifier's probabilities, or the softmax of its scores, or 1 for its decision."""
    memberships = memberships_of(estimator, X, classes, classes)
    if memberships is None:
        return np.eye(len(classes))[positions(np.ravel(estimator.predict(X)), classes)]
    return memberships
