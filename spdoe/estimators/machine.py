"""Train Gaussian-kernel machines, one class against the rest, on distances computed once.

The distances are cached, so that a search computes them once per fold.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

#: The size of the cache in each process. The least recently used matrices are evicted first.
MOST_BYTES = 300_000_000

_kept: dict[tuple[bytes, ...], np.ndarray] = {}


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances in single precision, as libsvm stores kernels."""
    # Rows far from the origin would lose their differences to rounding.
    centre = B.mean(axis=0)
    A, B = A - centre, B - centre
    distances = A @ (-2 * B.T)
    distances += np.square(A).sum(axis=1)[:, None]
    distances += np.square(B).sum(axis=1)
    return distances.clip(0, np.finfo(np.float32).max, out=distances).astype(np.float32)


def kept_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return `squared_distances`, cached by the rows' content. Do not modify the result."""
    key = tuple(_digest(rows) for rows in ((A,) if A is B else (A, B)))
    distances = _kept.pop(key, None)
    _kept[key] = distances = squared_distances(A, B) if distances is None else distances
    while sum(matrix.nbytes for matrix in list(_kept.values())) > MOST_BYTES:
        _kept.pop(next(iter(_kept)), None)
    return distances


def forget_distances() -> None:
    _kept.clear()


def _digest(rows: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(rows).data).digest() + str(rows.shape).encode()


#: Up to this many training rows, the distances are kept and shared by all points and classes.
_MOST_CACHED_ROWS = 3000
#: Up to this many rows, libsvm's shrinking heuristic costs more than it saves for the parameter
#: ranges of `svm.thesis_box`.
_FEW_ROWS = 1500
#: Rows are predicted in blocks, to bound memory.
_BLOCK_CELLS = 250_000


@dataclass(frozen=True)
class Machine:
    support: np.ndarray
    #: A row per support vector and a column per class.
    weights: np.ndarray
    intercepts: np.ndarray
    sigma2: float

    def margins(self, X: np.ndarray) -> np.ndarray:
        blocks = np.array_split(X, min(len(X), 1 + len(X) * len(self.support) // _BLOCK_CELLS))
        kernels = (_kernel(squared_distances(block, self.support), self.sigma2) for block in blocks)
        return np.vstack([kernel @ self.weights for kernel in kernels]) + self.intercepts


def trainer(X: np.ndarray, y: np.ndarray, *, keep: bool) -> Callable[..., Machine]:
    """Return a function that trains on these rows and classes 0, 1, 2, … for any C and sigma2.

    With ``keep``, the distances also serve later calls for the same rows.
    """
    # This module is private, so it is imported here: if it disappears, only this classifier fails.
    from sklearn.svm import _libsvm

    distances, classes = None, int(y.max()) + 1
    if len(X) <= _MOST_CACHED_ROWS:
        distances = (kept_distances if keep else squared_distances)(X, X)

    @lru_cache(maxsize=1)
    def inputs(sigma2: float) -> np.ndarray:
        return np.ascontiguousarray(X) if distances is None else _kernel(distances, sigma2)

    def train(C: float, sigma2: float) -> Machine:
        kernel = "rbf" if distances is None else "precomputed"
        weights, intercepts = np.zeros((len(X), classes)), np.zeros(classes)
        # libsvm is called directly, because SVC's validation of the kernel for each class takes as
        # long as the fit.
        _libsvm.set_verbosity_wrap(0)
        for c in range(1 if classes == 2 else 0, classes):
            support, _, _, dual, intercept, *_ = _libsvm.fit(
                inputs(sigma2),
                (y == c).astype(float),
                kernel=kernel,
                C=C,
                gamma=0.5 / sigma2,
                shrinking=keep or len(X) > _FEW_ROWS,
            )
            weights[support, c], intercepts[c] = -dual[0], -intercept[0]
        if classes == 2:
            weights[:, 0], intercepts[0] = -weights[:, 1], -intercepts[1]
        used = weights.any(axis=1)
        if distances is None:
            images = Machine(X[used], weights[used], np.zeros(classes), sigma2).margins(X)
        else:
            images = inputs(sigma2) @ weights
        norms = np.sqrt((weights * images).sum(axis=0).clip(1e-12))
        return Machine(X[used], weights[used] / norms, intercepts / norms, sigma2)

    return train


def _kernel(distances: np.ndarray, sigma2: float) -> np.ndarray:
    return np.exp(distances * np.float32(max(-0.5 / sigma2, -1e30))).astype(float)
