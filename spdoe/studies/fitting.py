"""Fit one classifier of a study to one split."""

import hashlib
import random
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.outputs import classify
from spdoe.inputs.dataset import Dataset
from spdoe.simulate.splits import Split
from spdoe.studies.model import Model
from spdoe.studies.sources import Source

_last: dict[str | None, tuple[Any, list[Any]]] = {}


def classifier_inputs(split: Split, source: Source | Dataset, raw: bool) -> list[Any]:
    """Return the training and the test rows, encoded or else as the table had them."""
    both = split.X_train, split.X_test
    if not raw:
        encoder = Encoder(list(source.categories)).fit(split.X_train)
        return [encoder.transform(X) for X in both]
    noise = [f"noise feature {j + 1}" for j in range(both[0].shape[1] - len(source.names))]
    return [as_frame(X, [*source.names, *noise], source.categories) for X in both]


def as_frame(
    X: np.ndarray, names: Sequence[str], categories: Mapping[int, Sequence[str]]
) -> pd.DataFrame:
    frame = pd.DataFrame(X, columns=names)
    for j, values in categories.items():
        frame[names[j]] = frame[names[j]].map(dict(enumerate(values))).astype("str")
    return frame


def fit_and_classify(
    model: Model, X_train: Any, y_train: np.ndarray, X_test: Any, labels: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the test rows' memberships in each of ``labels``, and the positions assigned."""
    with seeded(seed):
        estimator = _fitted(model, X_train, y_train, seed)
        return classify(estimator, X_test, np.unique(y_train), labels)


def _fitted(model: Model, X: Any, y: np.ndarray, seed: int) -> Any:
    """Fit it, unless this process has just fitted the same built-in classifier to the same rows."""
    key = None
    if model.built_in:
        digests = [
            hashlib.sha256(np.ascontiguousarray(a).view(np.uint8).data).digest() for a in (X, y)
        ]
        key = repr((model.identity, seed, X.shape, y.dtype, digests))
    found = _last.get(key)
    if found is None:
        _last.clear()
        with warnings.catch_warnings(record=True) as caught:
            estimator = model.build(seed)
            estimator.fit(X, y)
        found = estimator, [warning.message for warning in caught]
        _last.update({key: found} if key else {})
    for message in found[1]:  # so that a record does not depend on which fit came first
        warnings.warn(message, stacklevel=1)
    return found[0]


@contextmanager
def seeded(random_state: int) -> Iterator[None]:
    """Seed the global generators, which a user's estimator may draw from, and restore them."""
    before = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(random_state)  # noqa: NPY002
    random.seed(random_state)
    try:
        yield
    finally:
        np.random.set_state(before[0])  # noqa: NPY002
        random.setstate(before[1])
