"""Turn a table's columns into numbers without gaps, and select some, by the training rows only."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from spdoe.errors import FitError

#: The largest number of indicator columns for one text column.
MOST_INDICATORS = 100


class Encoder(TransformerMixin, BaseEstimator):
    """Fill missing numbers with the median, and give text an indicator column per value.

    The commonest value has no indicator, since a full set would make every covariance singular.
    Missing and unseen values count as the commonest. Constant columns are left out. The numeric
    columns keep their order and come first.

    Parameters
    ----------
    text : list of int
        The columns that hold codes for text.
    """

    def __init__(self, text: Sequence[int] = ()) -> None:
        self.text = text

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        X = _without_infinity(X)
        # Most columns show in their first rows that they vary.
        varies = _varies(X[:100])
        varies[~varies] = _varies(X[:, ~varies])
        self.numbers_ = np.setdiff1d(np.flatnonzero(varies), self.text).astype(int)
        self._rows, self._medians = X, dict[int, float]()
        self.values_ = {}
        for j in self.text:
            values, counts = np.unique(X[~np.isnan(X[:, j]), j], return_counts=True)
            self.values_[j] = values[np.argsort(-counts, kind="stable")][1 : MOST_INDICATORS + 1]
        if not varies.any():
            raise FitError("No predictor varies in the training rows.")
        return self

    def sources(self) -> list[int]:
        """Return the input column that each column of `transform` comes from."""
        return [*self.numbers_, *(j for j, values in self.values_.items() for _ in values)]

    def indicators(self, columns: Sequence[int] | None = None) -> list[list[int]]:
        """Return the positions of each text column's indicators, among all columns or some."""
        sources = self.sources() if columns is None else [self.sources()[j] for j in columns]
        by_column = ([at for at, source in enumerate(sources) if source == j] for j in self.text)
        return [positions for positions in by_column if positions]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the encoded rows. If nothing needs to change, the result is ``X`` itself."""
        gaps, width = ~np.isfinite(X), len(self.numbers_)
        numbers = X if width == X.shape[1] else X.take(self.numbers_, axis=1)
        if gaps.any():
            gaps = gaps if numbers is X else gaps.take(self.numbers_, axis=1)
            needed = zip(self.numbers_.tolist(), gaps.any(axis=0), strict=True)
            numbers = np.where(
                gaps, [self._median(j) if any_ else 0 for j, any_ in needed], numbers
            )
        indicators = [X[:, [j]] == values for j, values in self.values_.items()]
        if indicators:
            return np.ascontiguousarray(np.hstack([numbers, *indicators]))
        return np.ascontiguousarray(numbers)

    def _median(self, column: int) -> float:
        """Return a column's training median. Medians are slow, so each is computed on demand."""
        if column not in self._medians:
            values = self._rows[:, column].copy()
            known = len(values) - np.count_nonzero(np.isnan(values))
            values.partition(known // 2)  # NaN sorts last
            lower = values[known // 2] if known % 2 else values[: known // 2].max()
            self._medians[column] = (lower + values[known // 2]) / 2
        return self._medians[column]


def _without_infinity(X: np.ndarray) -> np.ndarray:
    return np.where(infinite, np.nan, X) if (infinite := np.isinf(X)).any() else X


def _varies(X: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)


#: A column with less than this share of its variance unexplained is collinear with those chosen.
_MIN_RESIDUAL_SHARE = 1e-10


def forward_order(X: np.ndarray, y: np.ndarray, count: int) -> list[int]:
    """Return ``count`` columns, each the one that most lowers lambda given those before it."""
    classes = np.unique(y, return_inverse=True)[1]
    means = np.array([X[classes == c].mean(axis=0) for c in range(classes.max() + 1)])
    rests = np.stack([X - means[classes], X - X.mean(axis=0)])
    rests /= np.linalg.norm(rests[1], axis=0).clip(1e-300)
    order: list[int] = []
    for _ in range(count):
        within, total = np.einsum("kij,kij->kj", rests, rests)
        # Adding a column multiplies lambda by the ratio of its within-class to its total residual
        # sum of squares.
        factors = np.where(
            total > _MIN_RESIDUAL_SHARE, within / total.clip(_MIN_RESIDUAL_SHARE), 2.0
        )
        factors[order] = np.inf
        order.append(best := int(factors.argmin()))
        for rest, size in zip(rests, (within[best], total[best]), strict=True):
            if size > _MIN_RESIDUAL_SHARE:
                rest -= np.outer(rest[:, best], rest[:, best] @ rest / size)
    return order
