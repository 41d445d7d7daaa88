"""Models whose weak points are known, for the benchmarks and the tests of `spdoe stress`."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri


class Formula:
    """A logistic model that counts a missing value as 0.

    Two ``twins`` measure one quantity. The model averages them, or takes the one that is there.
    """

    classes_ = np.array([0, 1])

    def __init__(self, weights, twins=()):
        self.weights, self.twins = np.asarray(weights, float), list(twins)

    def predict_proba(self, X):
        X = np.array(X, float)
        if self.twins:
            pair = X[:, self.twins]
            X[:, self.twins] = np.where(np.isnan(pair), pair[:, ::-1], pair)
        chance = expit(np.nan_to_num(X) @ self.weights)
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def table_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=np.asarray(y, int))


def with_pair(rows, columns, seed, planted=True, noise=0.1):
    """Return a table, its true weights, and the positions of two columns that back each other up.

    Two columns are strong, a fifth of them are weak, and the rest are idle. Without ``planted``
    the two columns are independent, and each does harm alone.
    """
    rng = np.random.default_rng([seed, columns])
    X, order = rng.standard_normal((rows, columns)), rng.permutation(columns)
    twins, weights = sorted(order[:2]), np.zeros(columns)
    weights[twins], weights[order[2:4]] = 0.55, (1.2, 0.8)
    weights[order[4 : 4 + columns // 5]] = rng.normal(0, 0.8, columns // 5) / (columns // 5) ** 0.5
    if planted:
        X[:, twins] = X[:, twins[:1]] + noise * rng.standard_normal((rows, 2))
    y = rng.random(rows) < expit(X @ weights)
    return table_of(X, y), weights, twins if planted else []


def one_signal(rows, gap, seed):
    """Two equally likely classes whose means lie ``gap`` apart along x0, with the best rule."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.standard_normal((rows, 2))
    X[:, 0] += gap * (y - 0.5)
    return table_of(X, y), Formula([gap, 0])


def true_breaking_point(fault, measure, gap, limit):
    """Return the level at which `one_signal`'s rule loses the ``limit``, in closed form."""
    spread, half = np.sqrt(1 + gap**2 / 4), gap / 2
    accuracy, area = ndtr(half), ndtr(gap / 2**0.5)
    if (fault, measure) in (("blank", "accuracy"), ("shuffle", "accuracy")):
        return limit / (accuracy - 0.5)
    if (fault, measure) == ("noise", "accuracy"):
        return np.sqrt((half / ndtri(accuracy - limit)) ** 2 - 1) / spread
    if (fault, measure) == ("noise", "roc_auc"):
        return np.sqrt((gap / 2**0.5 / ndtri(area - limit)) ** 2 - 1) / spread
    # Of two rows, both are blank, one is, or neither is. A blank row has the score 0.
    assert (fault, measure) == ("blank", "roc_auc")
    roots = np.roots([area - 2 * accuracy + 0.5, 2 * (accuracy - area), limit])
    return float(next(root for root in roots if 0 < root < 1))
