"""Turn a table's columns into numbers without gaps, learning from the training rows only."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from spdoe.errors import FitError

#: A text column gets at most so many indicator columns.
MOST_INDICATORS = 100


class Encoder(TransformerMixin, BaseEstimator):
    """Fill gaps in numbers with the median, and give text an indicator column per value.

    The commonest value has no indicator, since a full set would make every covariance singular.
    Missing and unseen values count as that one. Columns that do not vary are left out. Numbers
    keep their order and come first.

    Parameters
    ----------
    text : list of int
        The columns that hold codes for text.
    """

    def __init__(self, text: Sequence[int] = ()) -> None:
        self.text = text

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        varies = np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        self.numbers_ = np.setdiff1d(np.flatnonzero(varies), self.text).astype(int)
        self.medians_ = np.nanmedian(X[:, self.numbers_], axis=0) if len(self.numbers_) else 0
        self.values_ = {}
        for j in self.text:
            values, counts = np.unique(X[~np.isnan(X[:, j]), j], return_counts=True)
            self.values_[j] = values[np.argsort(-counts, kind="stable")][1 : MOST_INDICATORS + 1]
        if not varies.any():
            raise FitError("No predictor varies in the training rows.")
        return self

    def sources(self) -> list[int]:
        """Return, for each column that `transform` gives, the one that it comes from."""
        return [*self.numbers_, *(j for j, values in self.values_.items() for _ in values)]

    def indicators(self, columns: Sequence[int] | None = None) -> list[list[int]]:
        """Return the positions of each text column's indicators, among all columns or some."""
        sources = self.sources() if columns is None else [self.sources()[j] for j in columns]
        each = ([at for at, source in enumerate(sources) if source == j] for j in self.text)
        return [own for own in each if own]

    def transform(self, X: np.ndarray) -> np.ndarray:
        numbers = X[:, self.numbers_]
        indicators = [X[:, [j]] == values for j, values in self.values_.items()]
        filled = np.where(np.isnan(numbers), self.medians_, numbers)
        return np.ascontiguousarray(np.hstack([filled, *indicators]))
