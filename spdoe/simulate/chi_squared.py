"""The example of Garczarek (2002, section 5.5): one predictor, chi-squared in each class."""

import numpy as np
from scipy.special import softmax
from scipy.stats import chi2

from spdoe.simulate.splits import Split
from spdoe.simulate.streams import Streams

_DEGREES = np.array([2, 9, 29])
CLASSES = tuple(f"χ²({degrees})" for degrees in _DEGREES)
ROWS = 27


def draw(train_rows: int, test_rows: int, streams: Streams) -> Split:
    def rows(count: int, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(count) % len(_DEGREES)
        return streams(purpose).chisquare(_DEGREES[y])[:, None], y

    return Split(*rows(train_rows, "train"), *rows(test_rows, "test"))


def posteriors(X: np.ndarray) -> np.ndarray:
    return softmax(chi2.logpdf(X, _DEGREES), axis=1)
