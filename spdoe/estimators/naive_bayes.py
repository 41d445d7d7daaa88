"""Naive Bayes with predictive densities."""

import numpy as np
from scipy.special import betaln

from spdoe.errors import FitError
from spdoe.estimators.base import spread
from spdoe.estimators.categories import CountsCategories

#: A predictor that is constant within a class gets this share of its overall spread there.
_LEAST_SPREAD = 1e-4


class NaiveBayes(CountsCategories):
    """Naive Bayes that allows for having estimated its means and variances.

    In a class of n rows each predictor follows a Student t with n - 1 degrees of freedom, centred
    on the class mean, with scale ``s * sqrt(1 + 1/n)``. The prior is proportional to n + 1.
    Constant predictors are ignored.

    Attributes
    ----------
    classes_, priors_, means_, scales_ : array
    """

    def _learn_numbers(self, X: np.ndarray, y: np.ndarray) -> None:
        sizes = np.bincount(y)
        if sizes.min() < 2:
            raise FitError(
                f"Class {self.classes_[sizes.argmin()]} has 1 sample, and naive Bayes needs two "
                "rows of each class to estimate a spread."
            )
        self.priors_ = (sizes + 1) / (len(y) + len(sizes))
        self.means_ = np.array([X[y == c].mean(axis=0) for c in range(len(sizes))])
        within = np.array(
            [spread(X, X[y == c] - self.means_[c], n - 1) for c, n in enumerate(sizes)]
        )
        overall = spread(X, X - X.mean(axis=0), len(y) - 1)
        self.scales_ = np.where(within > 0, within, _LEAST_SPREAD * overall)
        self.scales_ *= np.sqrt(1 + 1 / sizes)[:, None]
        self._varies, self._df = overall > 0, sizes - 1

    def _log_scores(self, X: np.ndarray) -> np.ndarray:
        used, scores = self._varies, np.tile(np.log(self.priors_), (len(X), 1))
        for c, df in enumerate(self._df):
            scale = self.scales_[c, used] * np.sqrt(df)
            scores[:, c] -= (
                (df + 1) / 2 * np.log1p(((X - self.means_[c])[:, used] / scale) ** 2).sum(1)
            )
            scores[:, c] -= np.sum(np.log(scale) + betaln(0.5, df / 2))
        return scores
