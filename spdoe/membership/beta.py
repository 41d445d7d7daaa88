"""Beta scaling, which makes a classifier's memberships agree with its observed correctness."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from spdoe.errors import InputError
from spdoe.membership.arrays import as_labels, column_names, find_classes, on_simplex, positions
from spdoe.membership.chebyshev import interpolated
from spdoe.membership.dispersion import Ranked, Region, best_dispersion

#: A region whose memberships vary less than this is shifted instead of scaled.
_LEAST_VARIANCE = 1e-4
#: Above this membership, the other classes' ratios are rounding noise, so they share the rest
#: equally.
_CERTAIN = 1 - 1e-6
_TAIL = 1e-3


class BetaScaler(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Scale memberships so that each region's mean is its correctness rate.

    The rows assigned to a class form its region. A beta distribution is fitted to their
    memberships in that class and mapped, quantile to quantile, onto a beta distribution whose mean
    is the region's correctness rate (Garczarek 2002, section 5.6). Memberships of exactly 1 stay
    at 1, so the mean of a tree's or a k-NN's region need not reach that rate.

    Parameters
    ----------
    classes : array, optional
        The class of each column of an array, needed when some class is not among the labels.
        Otherwise an array's columns follow the sorted labels, and a DataFrame's go by name.

    Attributes
    ----------
    classes_ : array
        The class of each column at fit. A tie between memberships goes to the first.
    local_cr_, mean_, variance_ : array
        Each region's correctness rate, and the mean and sample variance of its memberships.
    fitted_dispersion_, dispersion_ : array
        The dispersion (the sum of the two shape parameters) of the fitted beta and of the target.
        Both are NaN for a region that is only shifted, and for an empty one, which is unchanged.

    Examples
    --------
    >>> scaler = BetaScaler().fit([[0.9, 0.1], [0.4, 0.6], [0.7, 0.3], [0.2, 0.8]], [0, 1, 1, 1])
    >>> scaler.local_cr_.tolist()
    [0.5, 1.0]
    """

    def __init__(self, classes: ArrayLike | None = None) -> None:
        self.classes = classes

    def fit(self, memberships: ArrayLike, y: ArrayLike) -> Self:
        """Learn each region's scaling from memberships and their true classes.

        Parameters
        ----------
        memberships : array or DataFrame of shape (rows, classes)
            Probabilities that sum to 1 in each row.
        y : array of shape (rows,)
            The true classes.

        Returns
        -------
        self
        """
        self._fit(memberships, y, scale=False)
        return self

    def fit_transform(self, memberships: ArrayLike, y: ArrayLike) -> Any:
        """Learn the scaling, and return the same memberships scaled.

        Parameters
        ----------
        memberships, y
            As for `fit`.

        Returns
        -------
        array or DataFrame
            As for `transform`.
        """
        return _like(memberships, self._fit(memberships, y, scale=True))

    def _fit(self, memberships: ArrayLike, y: ArrayLike, *, scale: bool) -> np.ndarray:
        values = on_simplex(memberships)
        rows, width = values.shape
        labels = as_labels(y, rows, "y")
        self.classes_ = find_classes(memberships, width, self.classes, labels)
        self.n_features_in_ = width
        truth, fitted = positions(labels, self.classes_), np.full((5, width), np.nan)
        self.local_cr_, self.mean_, self.variance_, self.fitted_dispersion_, self.dispersion_ = (
            fitted
        )
        for c, inside, part in _regions(values):
            fitted[:, c], region = _fit_region(c, part, truth[inside])
            if scale:
                _put(values, inside, self._scaled(c, part, region))
        return values

    def transform(self, memberships: ArrayLike) -> Any:
        """Scale memberships.

        Parameters
        ----------
        memberships : array or DataFrame of shape (rows, classes)
            Probabilities for the classes seen in `fit`.

        Returns
        -------
        array or DataFrame of shape (rows, classes)
            The scaled memberships. A DataFrame keeps its index and columns.
        """
        check_is_fitted(self)
        values = on_simplex(memberships)
        if values.shape[1] != self.n_features_in_:
            raise InputError(
                f"The scaler was fitted on {self.n_features_in_} classes, "
                f"but these memberships have {values.shape[1]} columns."
            )
        names = column_names(memberships)
        order = slice(None) if names is None else positions(self.classes_, names)
        ordered = values[:, order]
        for c, inside, part in _regions(ordered):
            if not np.isnan(self.local_cr_[c]):
                _put(ordered, inside, self._scaled(c, part))
        values[:, order] = ordered
        return _like(memberships, values)

    def _scaled(self, c: int, part: np.ndarray, ranked: Ranked | None = None) -> np.ndarray:
        if np.isnan(self.dispersion_[c]):
            kept, shares = (
                (part[c] - self.mean_[c] + self.local_cr_[c]).clip(0, 1),
                _shares(part, c),
            )
        else:
            ranked = ranked or Ranked(
                _ranks(part[c], self.mean_[c], self.fitted_dispersion_[c]), _shares(part, c)
            )
            kept, shares = ranked.quantiles(self.local_cr_[c], self.dispersion_[c]), ranked.shares
        scaled = shares * (1 - kept)
        scaled[c] = kept
        return scaled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.positive_only = True
        return tags


def _like(memberships: ArrayLike, values: np.ndarray) -> Any:
    if (names := column_names(memberships)) is None:
        return values

    from pandas import DataFrame

    return DataFrame(values, index=getattr(memberships, "index", None), columns=names)


def _regions(values: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each class that has rows assigned to it, those rows, and their memberships.

    The memberships have a line for each class, along which numpy works much faster.
    """
    assigned = values.argmax(axis=1)
    for c in np.flatnonzero(np.bincount(assigned)).tolist():
        inside = np.flatnonzero(assigned == c)
        yield c, inside, np.ascontiguousarray(values.take(inside, axis=0).T)


def _put(values: np.ndarray, rows: np.ndarray, part: np.ndarray) -> None:
    for column, line in zip(values.T, part, strict=True):
        column[rows] = line


def _fit_region(
    column: int, part: np.ndarray, truth: np.ndarray
) -> tuple[tuple[float, ...], Region | None]:
    """Return local CR, mean, variance, fitted and chosen dispersion; and any region ranked."""
    size, unscaled = len(truth), part[column]
    local_cr, mean = np.count_nonzero(truth == column) / size, unscaled.mean()
    variance = unscaled.var(ddof=1) if size > 1 else np.nan
    fitted = mean * (1 - mean) / variance - 1 if variance >= _LEAST_VARIANCE else np.nan
    if local_cr in (0, 1) or not fitted > 0:
        return (local_cr, mean, variance, np.nan, np.nan), None
    region = Region(_ranks(unscaled, mean, fitted), _shares(part, column), column, truth, local_cr)
    chosen = best_dispersion(region, max(1, int(min(size, fitted))), int(max(size, fitted)))
    return (local_cr, mean, variance, fitted, chosen), region


def _ranks(own: np.ndarray, mean: float, dispersion: float) -> np.ndarray:
    """Return the beta CDF. For many values it is interpolated, except in the tails."""
    a, b = mean * dispersion, (1 - mean) * dispersion
    low, high = betaincinv(a, b, [_TAIL, 1 - _TAIL])
    inner = (max(low, 1e-300) < own) & (own < min(high, _CERTAIN))
    # The function is written in the distance from 1, which keeps its digits.
    odds = (1 - (values := own[inner])) / values
    above = interpolated(lambda logits: betainc(b, a, expit(logits)), np.log(odds))
    if above is None:
        return betainc(a, b, own)
    ranks = np.empty(len(own))
    ranks[inner], ranks[~inner] = 1 - above, betainc(a, b, own[~inner])
    return ranks


def _shares(part: np.ndarray, column: int) -> np.ndarray:
    """Return the proportions in which the other classes divide the rest of the membership."""
    shares = np.where(part[column] > _CERTAIN, 1.0, part)
    shares[column] = 0
    return shares / shares.sum(axis=0)
