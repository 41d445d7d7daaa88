"""The remedies that change the rows from which a classifier learns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import pairwise_distances_argmin

from spdoe.errors import FitError, InputError
from spdoe.inputs.schema import choose
from spdoe.remedies.base import Remedy, generator
from spdoe.remedies.rows import Rows, known_numbers, numbers_in, stacked, take, with_numbers
from spdoe.simulate.splits import ranks_within

_NEIGHBOURS = 5


class _Training(Remedy):
    def _fitted(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        if isinstance(self.estimator, FrozenEstimator):
            raise InputError(f"{type(self).__name__} trains its classifier, so do not freeze that.")
        return super()._fitted(X, y, groups)


class Augmented(_Training):
    """Train on the rows and on a faulty copy of them for each fault.

    Parameters
    ----------
    estimator : classifier
    faults : list of functions
        Each is called as ``fault(X, rng)`` with a copy of the training rows, and returns them
        changed. One that drops rows returns the rest together with their positions.
    random_state : int, optional

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> noisy = lambda X, rng: X + rng.normal(0, 0.5, X.shape)
    >>> Augmented(GaussianNB(), [noisy]).fit(X, y).estimator_.class_count_.tolist()
    [100.0, 100.0, 100.0]
    """

    def __init__(
        self, estimator: Any, faults: Sequence[Callable[..., Any]] = (), random_state: Any = None
    ) -> None:
        self.estimator, self.faults, self.random_state = estimator, faults, random_state

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        rng, every = generator(self.random_state), np.arange(len(y))
        made = (fault(X.copy(), rng) for fault in self.faults)
        copies = [(X, every), *(c if isinstance(c, tuple) else (c, every) for c in made)]
        origins = np.concatenate([positions for _, positions in copies])
        rows = stacked([rows for rows, _ in copies])
        return self._fitted(rows, y[origins], _groups_of(origins, groups))


def _groups_of(origins: np.ndarray, groups: np.ndarray | None) -> np.ndarray | None:
    """Return groups that keep each row with its copies, in any folds that the classifier makes."""
    if groups is not None:
        return groups[origins]
    return origins if np.bincount(origins).max() > 1 else None


class LabelFiltered(_Training):
    """Drop the training rows whose five-fold cross-validated prediction contradicts their label.

    A class that would be left with fewer than two rows keeps all its rows.

    Parameters
    ----------
    estimator : classifier
    random_state : int, optional
        Draws the folds.
    """

    def __init__(self, estimator: Any, random_state: Any = None) -> None:
        self.estimator, self.random_state = estimator, random_state

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        kept, (classes, codes) = np.empty(len(y), bool), np.unique(y, return_inverse=True)
        for estimator, tested in self._folds(X, y, groups, self.random_state):
            kept[tested] = np.ravel(estimator.predict(take(X, tested))) == y[tested]
        kept |= np.bincount(codes[kept], minlength=len(classes))[codes] < 2
        return self._fitted(take(X, kept), y[kept], None if groups is None else groups[kept])


class Resampled(_Training):
    """Train on equally many rows of each class. This makes a rare class's probabilities too high.

    Parameters
    ----------
    estimator : classifier
    method : {"repeat", "undersample", "oversample", "smote"}, default="repeat"
        ``"repeat"`` uses all rows of a smaller class equally often, as far as possible. The others
        are imbalanced-learn's random undersampling, random oversampling and SMOTE. SMOTE works on
        the standardised columns of numbers. Whole numbers stay whole, and a new row has the other
        columns, the gaps and the group of the nearest real row of its class.
    columns : list of int, optional
        For SMOTE, the positions of the columns to interpolate. By default all that hold numbers.
    random_state : int, optional
    by_index : bool, default=False
        For ``"repeat"``, whether a DataFrame's rows with the same index form a bag. Bags are then
        counted and repeated whole, and each copy gets an index of its own.
    """

    def __init__(
        self,
        estimator: Any,
        method: str = "repeat",
        columns: Sequence[int] | None = None,
        random_state: Any = None,
        by_index: bool = False,
    ) -> None:
        self.estimator, self.method, self.columns = estimator, method, columns
        self.random_state, self.by_index = random_state, by_index

    def _fit(self, X: Rows, y: np.ndarray, groups: np.ndarray | None) -> Any:
        method = choose("method", self.method, ["repeat", "undersample", "oversample", "smote"])
        codes, rng = np.unique(y, return_inverse=True)[1], generator(self.random_state)
        if np.ptp(np.bincount(codes)) == 0 and not self.by_index:
            return self._fitted(X, y, groups)
        if method == "repeat":
            rows, origins = _repeated(X, codes, rng, self.by_index)
        elif method == "smote":
            rows, origins = _with_smote(X, codes, self.columns, int(rng.integers(2**31)))
        else:
            origins = _drawn(method, codes, int(rng.integers(2**31)))
            rows = take(X, origins)
        return self._fitted(rows, y[origins], _groups_of(origins, groups))


def _repeated(
    X: Rows, codes: np.ndarray, rng: np.random.Generator, by_index: bool
) -> tuple[Rows, np.ndarray]:
    rows = np.arange(len(codes))
    _, first, unit = np.unique(X.index if by_index else rows, True, True)
    y = codes[first]
    sizes, ranks = np.bincount(y), ranks_within(y, rng.random(len(y)))
    repeats, remainder = np.divmod(sizes.max(), sizes[y])
    origins = np.repeat(rows, (repeats + (ranks < remainder))[unit])
    if not by_index:
        return take(X, origins), origins
    copy = ranks_within(origins, np.arange(len(origins)))
    return take(X, origins).set_axis(unit[origins] + copy * len(y)), origins


def imbalanced_learn() -> Any:
    try:
        import imblearn
    except ImportError as error:
        raise InputError(
            f"this remedy needs imbalanced-learn, which cannot be imported: {error}. Install it: "
            'pip install "imbalanced-learn>=0.14.2".'
        ) from None
    return imblearn


def _drawn(method: str, codes: np.ndarray, seed: int) -> np.ndarray:
    library = imbalanced_learn()
    if method == "undersample":
        sampler = library.under_sampling.RandomUnderSampler(random_state=seed)
    else:
        sampler = library.over_sampling.RandomOverSampler(random_state=seed)
    sampler.fit_resample(codes[:, None], codes)
    return np.sort(sampler.sample_indices_)


def _with_smote(
    X: Rows, codes: np.ndarray, columns: Sequence[int] | None, seed: int
) -> tuple[Rows, np.ndarray]:
    """Return the rows followed by new ones, and the nearest real row to each."""
    known = {j: values for j, values in known_numbers(X, columns).items() if np.ptp(values)}
    if not known or (fewest := np.bincount(codes).min()) < 2:
        raise FitError("SMOTE needs a column of numbers that varies, and two rows of each class.")
    numbers = pd.DataFrame(dict(numbers_in(X, list(known)))).replace([np.inf, -np.inf], np.nan)
    centre, spread = numbers.median(), numbers.std(ddof=0)
    real = ((numbers - centre) / spread).fillna(0).to_numpy()
    smote = imbalanced_learn().over_sampling.SMOTE(
        random_state=seed, k_neighbors=min(_NEIGHBOURS, int(fewest) - 1)
    )
    new, labels = (np.asarray(made)[len(codes) :] for made in smote.fit_resample(real, codes))
    nearest = np.empty(len(new), int)
    for label in np.unique(labels):
        members, made = np.flatnonzero(codes == label), labels == label
        nearest[made] = members[pairwise_distances_argmin(new[made], real[members])]
    moved = {j: centre[j] + spread[j] * values for j, values in zip(known, new.T, strict=True)}
    moved = {j: values if (known[j] % 1).any() else values.round() for j, values in moved.items()}
    rows = stacked([X, with_numbers(take(X, nearest), moved)])
    return rows, np.r_[np.arange(len(codes)), nearest]
