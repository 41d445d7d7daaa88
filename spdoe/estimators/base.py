"""What the built-in classifiers share: input checks, standardising and the validation split."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from spdoe.errors import FitError, InputError
from spdoe.estimators.indicators import NumberScaler
from spdoe.simulate.splits import commonest_class

Tried = TypeVar("Tried")
#: A parameter's requirement, as a description and a predicate. A parameter value of None, where it
#: is allowed, lets the classifier choose.
Constraint = tuple[str, Callable[[Any], bool]]
COUNT: Constraint = (
    "a whole number from 1",
    lambda v: v is None or (isinstance(v, Integral) and int(v) >= 1),
)
POSITIVE: Constraint = (
    "a number above 0",
    lambda v: v is None or (isinstance(v, Real) and 0 < float(v) < np.inf),
)
SHARE: Constraint = "a number from 0 to 1", lambda v: isinstance(v, Real) and 0 <= float(v) <= 1
_SWITCH: Constraint = "true or false", lambda v: isinstance(v, bool | np.bool_)
#: A context variable instead of an argument of `fit`, so that it reaches a wrapped classifier too.
_groups: ContextVar[tuple[np.ndarray | None, bool]] = ContextVar("groups", default=(None, False))


@contextmanager
def groups_of_training_rows(groups: np.ndarray | None, in_time: bool = False) -> Iterator[None]:
    """Within this block, the classifiers' internal validation never splits a group.

    With ``in_time`` the groups are periods, and the last ones validate.
    """
    token = _groups.set((groups, in_time))
    try:
        yield
    finally:
        _groups.reset(token)


def training_groups(rows: int) -> np.ndarray | None:
    """Return each training row's group, from 0, or None unless the rows have several groups."""
    groups = _groups.get()[0]
    if groups is None or len(groups) != rows or np.ptp(groups) == 0:
        return None
    return np.unique(groups, return_inverse=True)[1]


class Classifier(ClassifierMixin, BaseEstimator):
    """The base of the built-in classifiers.

    Subclasses implement `_learn` and `_memberships`, which get float rows and classes coded from 0.
    """

    _constraints: ClassVar[dict[str, Constraint]] = {}

    #: False if the memberships are only the softmax of scores.
    gives_probabilities: ClassVar[bool] = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)
            The training rows, as numbers without missing values.
        y : array of shape (rows,)
            Their classes.

        Returns
        -------
        self
        """
        self._check_parameters()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise FitError("The training rows hold only one class; a classifier needs two.")
        self._scaler = NumberScaler().fit(rows) if getattr(self, "standardize", False) else None
        self._learn(self._standardized(rows), codes)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's membership in each of ``classes_``.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)

        Returns
        -------
        array of shape (rows, classes)
        """
        return self._memberships(self._checked(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the largest membership, the first on a tie.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)

        Returns
        -------
        array of shape (rows,)
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def open_parameters(self) -> list[str]:
        """List the parameters that the classifier chooses itself.

        Returns
        -------
        list of str
            The names of the tunable parameters that are set to None.
        """
        return [name for name in self._constraints if getattr(self, name) is None]

    def chosen_parameters(self) -> dict[str, Any]:
        """Return the values that the fitted classifier chose.

        Returns
        -------
        dict
            The value of each of the `open_parameters`.
        """
        return {name: getattr(self, f"{name}_") for name in self.open_parameters()}

    def _check_parameters(self) -> None:
        constraints = self._constraints | {"standardize": _SWITCH}
        for name, value in self.get_params().items():
            if name in constraints and not constraints[name][1](value):
                raise InputError(f"{name} must be {constraints[name][0]}, not {value!r}.")

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._standardized(validate_data(self, X, dtype=np.float64, reset=False))

    def _standardized(self, X: np.ndarray) -> np.ndarray:
        return X if self._scaler is None else (X - self._scaler.mean_) / self._scaler.scale_

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def validation_split(y: np.ndarray, random_state: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows to train on, and of a stratified quarter to validate on.

    Every class keeps a training row, and groups are not split. If no row is left for validation,
    all rows serve both purposes.
    """
    groups = training_groups(len(y))
    if groups is not None and _groups.get()[1]:
        later = groups >= 0.75 * groups.max()
        if len(np.unique(y[~later])) == len(np.unique(y)):
            return np.flatnonzero(~later), np.flatnonzero(later)
    strata = y if groups is None else commonest_class(y, groups)
    order = check_random_state(random_state).permutation(len(strata))
    held = np.zeros(len(strata), dtype=bool)
    for label in np.unique(strata):
        members = order[strata[order] == label]
        held[members[: (len(members) + 2) // 4]] = True
    if groups is not None:
        for label in np.unique(y):
            if held[class_groups := groups[y == label]].all():
                held[class_groups[0]] = False
        held = held[groups]
    return np.flatnonzero(~held), np.flatnonzero(held if held.any() else ~held)


def least_wrong(
    candidates: Sequence[Tried], errors: Callable[[Tried], int], count: int = 1
) -> list[Tried]:
    """Return the ``count`` candidates with the fewest errors, in their order, the first on a tie.

    A candidate without any error ends the search, and is returned alone.
    """
    counts = []
    for candidate in candidates:
        if not (wrong := errors(candidate)):
            return [candidate]
        counts.append(wrong)
    return [candidates[i] for i in sorted(np.argsort(counts, kind="stable")[:count].tolist())]


def spread(X: np.ndarray, centred: np.ndarray, df: int) -> np.ndarray:
    """Return the standard deviations of ``centred``, as 0 where they are rounding noise of X."""
    deviation = np.sqrt(np.square(centred).sum(axis=0) / max(df, 1))
    return np.where(deviation > 1e-13 * np.abs(X).max(axis=0), deviation, 0)
