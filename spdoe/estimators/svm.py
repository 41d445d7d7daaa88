"""A support vector machine that tunes itself by a central-composite plan."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from spdoe.design.factors import Factor
from spdoe.estimators.base import POSITIVE, Classifier, validation_split
from spdoe.estimators.tuning import one_shot

#: Up to this many training rows, the distances are kept and shared by all points and classes.
_MOST_CACHED_ROWS = 3000
_BLOCK_CELLS = 250_000


class SVM(Classifier):
    """Gaussian kernel ``exp(-d² / (2 sigma2))``, one class against the rest.

    Each margin is divided by the norm of its weight vector, and the memberships are the softmax
    of these distances.

    Parameters
    ----------
    C, sigma2 : float, optional
        The cost of a margin error and the kernel's variance; scikit-learn's gamma is
        ``1 / (2 sigma2)``. Those not given are tuned on a stratified quarter of the training rows:
        C from 0.1 to 100 and, with K predictors, sigma2 from K / e² to K e.
    standardize : bool, default=True
        Give each predictor mean 0 and variance 1 in the training rows.
    random_state : int, optional
        Draws the quarter.

    Attributes
    ----------
    classes_ : array
    C_, sigma2_ : float
    evaluations_ : list of dict
        ``C``, ``sigma2`` and validation ``error`` of each point tried, the best first.
    """

    _limits: ClassVar = {"C": POSITIVE, "sigma2": POSITIVE}

    def __init__(
        self,
        C: float | None = None,
        sigma2: float | None = None,
        standardize: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.sigma2 = sigma2
        self.standardize = standardize
        self.random_state = random_state

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the distance to each class's hyperplane; for two classes, to the second's."""
        rows = self._checked(X)
        margins = self._machine.margins(rows)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        # sigma2 comes first so that the plan's points with one kernel follow each other.
        box = {"sigma2": (X.shape[1] / np.e**2, X.shape[1] * np.e), "C": (0.1, 100.0)}
        chosen = {name: getattr(self, name) for name in box}
        free = [Factor(name, box[name], log=True) for name in box if chosen[name] is None]

        def at(point: np.ndarray) -> dict[str, float]:
            return chosen | {f.name: float(f.natural(x)) for f, x in zip(free, point, strict=True)}

        self.evaluations_ = []
        if free:
            learn, check = validation_split(y, self.random_state)
            train = _trainer(X[learn], y[learn])

            def error(point: np.ndarray) -> float:
                return float(np.mean(train(**at(point)).margins(X[check]).argmax(1) != y[check]))

            points, errors = one_shot(error, len(free))
            self.evaluations_ = [
                at(p) | {"error": float(e)} for p, e in zip(points, errors, strict=True)
            ]
            chosen = at(points[0])
        self.C_, self.sigma2_ = chosen["C"], chosen["sigma2"]
        self._machine = _trainer(X, y)(**chosen)

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._machine.margins(X), axis=1)


@dataclass(frozen=True)
class _Machine:
    support: np.ndarray
    #: A row per support vector and a column per class.
    weights: np.ndarray
    intercepts: np.ndarray
    sigma2: float

    def margins(self, X: np.ndarray) -> np.ndarray:
        blocks = np.array_split(X, min(len(X), 1 + len(X) * len(self.support) // _BLOCK_CELLS))
        kernels = (_kernel(_distances(block, self.support), self.sigma2) for block in blocks)
        return np.vstack([kernel @ self.weights for kernel in kernels]) + self.intercepts


def _distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return euclidean_distances(A, B, squared=True)


def _kernel(distances: np.ndarray, sigma2: float) -> np.ndarray:
    return np.exp(distances * (-0.5 / sigma2))


def _trainer(X: np.ndarray, y: np.ndarray) -> Callable[..., _Machine]:
    """Return a function that trains on these rows for any C and sigma2."""
    distances = _distances(X, X) if len(X) <= _MOST_CACHED_ROWS else None
    classes = int(y.max()) + 1

    @lru_cache(maxsize=1)
    def inputs(sigma2: float) -> np.ndarray:
        return X if distances is None else _kernel(distances, sigma2)

    def train(C: float, sigma2: float) -> _Machine:
        solver = SVC(C=C, kernel="rbf" if distances is None else "precomputed", gamma=0.5 / sigma2)
        weights, intercepts = np.zeros((len(X), classes)), np.zeros(classes)
        for c in range(classes == 2, classes):
            solver.fit(inputs(sigma2), y == c)
            weights[solver.support_, c], intercepts[c] = solver.dual_coef_[0], solver.intercept_[0]
        if classes == 2:
            weights[:, 0], intercepts[0] = -weights[:, 1], -intercepts[1]
        used = weights.any(axis=1)
        if distances is None:
            images = _Machine(X[used], weights[used], np.zeros(classes), sigma2).margins(X)
        else:
            images = inputs(sigma2) @ weights
        norms = np.sqrt((weights * images).sum(axis=0).clip(1e-12))
        return _Machine(X[used], weights[used] / norms, intercepts / norms, sigma2)

    return train
