"""Describe each row by its distances to some training rows."""

from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from spdoe.constants import Metric
from spdoe.errors import InputError
from spdoe.estimators.indicators import NumberScaler
from spdoe.simulate.splits import ranks_within

METRICS = get_args(Metric)
_CLASSES = ("binary", "multiclass")
_MOST_BY_DEFAULT, _ROWS_FOR_EACH = 50, 10


class Dissimilarity(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The dissimilarity representation: a column of distances for each prototype.

    Parameters
    ----------
    prototypes : int, optional
        The number of distinct training rows to draw, from the classes in turn. The default is a
        tenth of the distinct rows, at most 50, but always at least one for each class.
    metric : {"euclidean", "cityblock", "chebyshev", "cosine"}, default="euclidean"
        The distance between a row and a prototype.
    standardize : bool, default=True
        Give each predictor mean 0 and variance 1 in the training rows first.
    random_state : int, optional
        The seed for drawing the prototypes.

    Attributes
    ----------
    prototypes_ : array
        The training rows that were drawn, in their original units.
    """

    def __init__(
        self,
        prototypes: int | None = None,
        metric: str = "euclidean",
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.prototypes = prototypes
        self.metric = metric
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Draw the prototypes.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)
            The training rows.
        y : array of shape (rows,), optional
            Their classes. If given, the prototypes are spread evenly over the classes.

        Returns
        -------
        self
        """
        if self.metric not in METRICS:
            raise InputError(f"metric must be one of {', '.join(METRICS)}, not {self.metric!r}.")
        count = self.prototypes
        if not (count is None or (isinstance(count, Integral) and count >= 1)):
            raise InputError(f"prototypes must be a whole number from 1, not {count!r}.")
        rows = validate_data(self, X, dtype=np.float64)
        check_consistent_length(rows, y)
        self._scaler = NumberScaler(with_mean=self.standardize, with_std=self.standardize)
        self._scaler.set_output(transform="default").fit(rows)
        distinct = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        labels = (
            np.zeros(len(rows))
            if y is None or type_of_target(y) not in _CLASSES
            else np.asarray(y).ravel()
        )
        classes = np.unique(labels[distinct], return_inverse=True)[1]
        keys = check_random_state(self.random_state).random_sample(len(distinct))
        usual = max(min(len(distinct) // _ROWS_FOR_EACH, _MOST_BY_DEFAULT), classes.max() + 1)
        chosen = np.lexsort((keys, ranks_within(classes, keys)))[: count or usual]
        self.prototypes_ = rows[distinct[chosen]]
        self._n_features_out = len(chosen)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return each row's distance to each prototype.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)

        Returns
        -------
        array of shape (rows, prototypes)
        """
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        distances = cdist(*map(self._scaler.transform, (rows, self.prototypes_)), self.metric)
        # The cosine distance of a row at the origin is undefined, and is set to 1.
        return np.nan_to_num(distances, nan=1.0)
