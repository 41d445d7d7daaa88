"""The remedies that change the rows to be classified, or the probabilities that they get."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from spdoe.errors import InputError
from spdoe.membership.arrays import positions
from spdoe.membership.scalings import dirichlet
from spdoe.remedies.base import Remedy, probabilities_of
from spdoe.remedies.rows import (
    Rows,
    gaps_in,
    known_numbers,
    numbers_in,
    take,
    with_indicators,
    with_numbers,
)

#: The default for the fewest rows from which a correction of a batch is estimated.
FEWEST_IN_A_BATCH = 100
#: A classifier has a rule of its own if it assigns over this share of a class's rows to that class
#: although another is likelier.
_MOST_OTHER = 0.25
_MOST_STEPS, _TOLERANCE, _MIN_PRIOR = 500, 1e-7, 1e-12


class Clipped(Remedy):
    """Move each number that lies outside the training range to the nearest end of that range.

    Parameters
    ----------
    estimator : classifier
    columns : list of int, optional
        The positions of the columns to clip. By default all that hold numbers.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = Clipped(LogisticRegression()).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.predict_proba([[3], [3000]])[:, 1].round(2).tolist()
    [0.81, 0.81]
    """

    def __init__(self, estimator: Any, columns: Sequence[int] | None = None) -> None:
        self.estimator, self.columns = estimator, columns

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        known = known_numbers(X, self.columns)
        self.ranges_ = {j: (values.min(), values.max()) for j, values in known.items()}
        return self._fitted(X, y, groups)

    def _corrected(self, X: Rows) -> Rows:
        numbers = numbers_in(X, list(self.ranges_))
        return with_numbers(X, {j: values.clip(*self.ranges_[j]) for j, values in numbers})


class MissingIndicators(Remedy):
    """Add a column of 0 and 1 for each column that has gaps in training.

    Columns that go missing together share one. The classifier must still deal with the gaps.

    Parameters
    ----------
    estimator : classifier
    columns : list of int, optional
        The positions of the columns whose gaps count. By default all.
    """

    def __init__(self, estimator: Any, columns: Sequence[int] | None = None) -> None:
        self.estimator, self.columns = estimator, columns

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        columns = range(X.shape[1]) if self.columns is None else self.columns
        gaps = gaps_in(X, columns)
        distinct = np.sort(np.unique(np.packbits(gaps, axis=0), axis=1, return_index=True)[1])
        self.marked_ = [columns[j] for j in distinct if 0 < gaps[:, j].mean() < 1]
        return self._fitted(self._corrected(X), y, groups)

    def _corrected(self, X: Rows) -> Rows:
        return with_indicators(X, self.marked_)


class _NewProbabilities(Remedy):
    """A remedy whose decisions follow from probabilities of its own, by the classifier's rule."""

    changes_probabilities = True
    threshold_: float | None

    @property
    def changes_decisions(self) -> bool:  # type: ignore[override]
        return getattr(self, "threshold_", None) is not None

    def _offers(self, method: str) -> bool:
        return method == "predict_proba"

    def _ask(self, method: str, X: Rows) -> np.ndarray:
        check_is_fitted(self)
        adjusted = self._adjusted(
            probabilities_of(self.estimator_, self._checked(X), self.classes_)
        )
        if method != "predict":
            return adjusted
        if self.threshold_ is None:
            return self.classes_[adjusted.argmax(axis=1)]
        return self.classes_[(adjusted[:, 1] >= self.threshold_).astype(int)]

    def _learn_rule(self, estimator: Any, X: Rows, classes: np.ndarray) -> np.ndarray:
        """Find the threshold at which a classifier decides, if any. Return its probabilities."""
        probabilities, self.threshold_ = probabilities_of(estimator, X, classes), None
        decided = positions(np.ravel(estimator.predict(X)), classes)
        if not (other := decided != probabilities.argmax(axis=1)).any():
            return probabilities
        second = probabilities[:, -1]
        low, high = second[decided == 0].max(initial=0), second[decided == 1].min(initial=1)
        if len(classes) == 2 and low < high:
            roundest = (round((low + high) / 2, digits) for digits in range(1, 17))
            self.threshold_ = float(next((t for t in roundest if low < t <= high), high))
        elif (np.bincount(decided, other) > 10 + _MOST_OTHER * np.bincount(decided)).any():
            raise InputError(
                "This remedy changes the probabilities, but the classifier decides by a rule of "
                "its own, which would be lost. Give the classifier without that rule, and apply "
                "your costs after the remedy."
            )
        return probabilities

    def _adjusted(self, probabilities: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Recalibrated(_NewProbabilities):
    """Apply Dirichlet scaling, fitted to five-fold cross-validated predictions.

    Parameters
    ----------
    estimator : classifier
        Around a ``FrozenEstimator`` there are no folds, so fit on rows that it has not seen.
    random_state : int, optional
        Draws the folds.
    """

    def __init__(self, estimator: Any, random_state: Any = None) -> None:
        self.estimator, self.random_state = estimator, random_state

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        whole = self._fitted(X, y, groups)
        classes = np.asarray(getattr(whole, "classes_", np.unique(y)))
        self._learn_rule(whole, X, classes)
        is_frozen, unseen = isinstance(whole, FrozenEstimator), np.empty((len(y), len(classes)))
        every = [(whole, np.ones(len(y), bool))]
        for estimator, tested in (
            every if is_frozen else self._folds(X, y, groups, self.random_state)
        ):
            unseen[tested] = probabilities_of(estimator, take(X, tested), classes)
        known = np.isin(y, classes)
        self.scaling_ = dirichlet(unseen[known], positions(y[known], classes))
        return whole

    def _adjusted(self, probabilities: np.ndarray) -> np.ndarray:
        return self.scaling_(probabilities)


class ByBatch(Remedy):
    """A remedy that estimates its correction from the rows that it is asked about."""

    fewest_rows: int
    #: If only some of those rows are to count, a mask of them.
    _counted: np.ndarray | slice = slice(None)

    def counting(self, rows: np.ndarray) -> "ByBatch":
        """Return a copy that estimates from only the marked rows of a batch, and corrects all."""
        other = copy(self)
        other._counted = rows
        return other

    def _checked(self, X: Rows, *, reset: bool = False) -> Rows:
        X = super()._checked(X, reset=reset)
        if not reset and len(X) < self.fewest_rows:
            raise InputError(
                f"{type(self).__name__} estimates its correction from the rows that it gets, and "
                f"{len(X):,} are too few. Pass at least {self.fewest_rows:,} rows at once."
            )
        return X


class Aligned(ByBatch):
    """Give each numeric column of a batch the mean and standard deviation that it had in training.

    Whole numbers stay whole, since a model may take them for codes. A row's answer depends on the
    other rows, and a batch that really differs from the training rows is classified wrongly.

    Parameters
    ----------
    estimator : classifier
    columns : list of int, optional
        The positions of the columns to align. By default all that hold numbers.
    fewest_rows : int, default=100
        A smaller batch is refused.
    """

    def __init__(
        self,
        estimator: Any,
        columns: Sequence[int] | None = None,
        fewest_rows: int = FEWEST_IN_A_BATCH,
    ) -> None:
        self.estimator, self.columns, self.fewest_rows = estimator, columns, fewest_rows

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        known = known_numbers(X, self.columns).items()
        self.moments_ = {j: (x.mean(), x.std(), not (x % 1).any()) for j, x in known}
        return self._fitted(X, y, groups)

    def _corrected(self, X: Rows) -> Rows:
        moved = {}
        for j, values in numbers_in(X, list(self.moments_)):
            mean, spread, is_whole = self.moments_[j]
            if len(seen := (counted := values[self._counted])[np.isfinite(counted)]):
                # Test the range, since rounding can give equal values a standard deviation above 0.
                aligned = mean + (values - seen.mean()) * (
                    spread / seen.std() if np.ptp(seen) else 1
                )
                moved[j] = aligned.round() if is_whole else aligned
        return with_numbers(X, moved)


class PriorAdjusted(_NewProbabilities, ByBatch):
    """Adjust the probabilities to the class shares of a batch, which are estimated without labels.

    A row's answer depends on the other rows.

    Parameters
    ----------
    estimator : classifier
    fewest_rows : int, default=100
        A smaller batch is refused.
    """

    def __init__(self, estimator: Any, fewest_rows: int = FEWEST_IN_A_BATCH) -> None:
        self.estimator, self.fewest_rows = estimator, fewest_rows

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        estimator = self._fitted(X, y, groups)
        classes = np.asarray(getattr(estimator, "classes_", np.unique(y)))
        # Unlike the shares of the labels, the mean probabilities also suit a weighted model.
        self.prior_ = self._learn_rule(estimator, X, classes).mean(axis=0).clip(_MIN_PRIOR)
        return estimator

    def _adjusted(self, probabilities: np.ndarray) -> np.ndarray:
        prior = estimated_prior(probabilities[self._counted], self.prior_)
        adjusted = probabilities * prior / self.prior_
        return adjusted / adjusted.sum(axis=1, keepdims=True)


def estimated_prior(probabilities: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return the EM estimate of the class shares among these rows (Saerens et al., 2002)."""
    ratios, prior = probabilities / before, before
    for _ in range(_MOST_STEPS):
        last = prior
        prior = (prior * (1 / (ratios @ prior) @ ratios) / len(ratios)).clip(_MIN_PRIOR)
        if abs(prior - last).max() < _TOLERANCE:
            break
    return prior
