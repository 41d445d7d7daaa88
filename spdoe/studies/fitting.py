"""Fit one classifier of a study to one split."""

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
        estimator = model.build(seed)
        estimator.fit(X_train, y_train)
        return classify(estimator, X_test, np.unique(y_train), labels)


@contextmanager
def seeded(random_state: int) -> Iterator[None]:
    """Seed numpy's global generator, which a user's estimator may draw from, and restore it."""
    before = np.random.get_state()  # noqa: NPY002
    np.random.seed(random_state)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002
