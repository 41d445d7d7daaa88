"""Linear and quadratic discriminant analysis with unbiased covariances."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from spdoe.errors import FitError
from spdoe.estimators.base import SHARE, Classifier, spread

#: A correlation matrix whose eigenvalues differ by more than this is singular.
_CONDITION = 1e12


class _Discriminant(Classifier):
    _constraints: ClassVar = {"shrinkage": SHARE}

    def __init__(self, shrinkage: float = 0.0) -> None:
        self.shrinkage = shrinkage

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        sizes = np.bincount(y)
        self.priors_ = sizes / len(y)
        self.means_ = np.array([X[y == c].mean(axis=0) for c in range(len(sizes))])
        centred = X - self.means_[y]
        # Working in units of the pooled spread makes the rule independent of the user's units.
        within, overall = spread(X, centred, len(y) - len(sizes)), spread(X, X - X.mean(0), len(y))
        self._units = np.where(within > 0, within, np.where(overall > 0, overall, np.inf))
        self._shapes = self._learn_shapes(np.where(within > 0, centred, 0) / self._units, y)

    def _learn_shapes(self, centred: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, float]]:
        raise NotImplementedError

    def _shape(self, centred: np.ndarray, df: int, whose: str) -> tuple[np.ndarray, float]:
        """Return the matrix that whitens a covariance, and half its log determinant."""
        width = centred.shape[1]
        covariance = centred.T @ centred / max(df, 1)
        covariance = (1 - self.shrinkage) * covariance + self.shrinkage * np.eye(width)
        scale = np.sqrt(np.diag(covariance))
        if scale.min() > 1e-12:
            variances, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
            if variances[0] * _CONDITION > variances[-1]:
                whiten = axes / np.sqrt(variances) / scale[:, None]
                return whiten, np.log(scale).sum() + np.log(variances).sum() / 2
        if df < width:
            cause = f"too few rows ({len(centred)}) for {width} predictors"
        elif scale.min() <= 1e-12:
            cause = f"predictor {scale.argmin() + 1} is constant there"
        else:
            cause = "some predictors are linear combinations of others"
        raise FitError(f"Singular covariance {whose}: {cause}. Set shrinkage, for example to 0.1.")

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        scores = [
            np.log(prior) - half - np.square((X - mean) / self._units @ whiten).sum(axis=1) / 2
            for prior, mean, (whiten, half) in zip(
                self.priors_, self.means_, self._shapes, strict=True
            )
        ]
        return softmax(np.column_stack(scores), axis=1)


class LDA(_Discriminant):
    """Linear discriminant analysis with the unbiased pooled covariance, as in R's MASS.

    Parameters
    ----------
    shrinkage : float from 0 to 1, default=0
        Moves the covariance towards its own diagonal. At 0 a singular covariance is an error.

    Attributes
    ----------
    classes_, priors_, means_ : array
    """

    def _learn_shapes(self, centred: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, float]]:
        count = len(self.classes_)
        return [self._shape(centred, len(y) - count, "within the classes")] * count


class QDA(_Discriminant):
    """Quadratic discriminant analysis with each class's unbiased covariance, as in R's MASS.

    Parameters
    ----------
    shrinkage : float from 0 to 1, default=0
        Moves each covariance towards the diagonal of the pooled one. At 0 a singular covariance
        is an error.

    Attributes
    ----------
    classes_, priors_, means_ : array
    """

    def _learn_shapes(self, centred: np.ndarray, y: np.ndarray) -> list[tuple[np.ndarray, float]]:
        return [
            self._shape(centred[y == c], int(np.sum(y == c)) - 1, f"in class {label}")
            for c, label in enumerate(self.classes_)
        ]
