"""The tuning problems: a table, a seed's folds and held-out rows, and a box of parameters."""

from dataclasses import dataclass
from functools import cache
from math import e
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

DATA = Path(__file__).parents[3] / "shared" / "data"
#: The search's constants were chosen with the first five tables, and never with the others.
TABLES = {
    "development": ("breast_cancer", "crabs", "glass", "sonar", "wine"),
    "kept apart": ("b3", "digits", "ionosphere", "iris", "vehicle"),
}


@cache
def table(name):
    if hasattr(datasets, f"load_{name}"):
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    frame = pd.read_csv(DATA / f"{name}.csv")
    y = frame.pop("phase" if name == "b3" else "class")
    return frame.select_dtypes("number").to_numpy(float), pd.factorize(y)[0]


@dataclass(frozen=True)
class Range:
    """On a log scale; of whole numbers if its ends are."""

    low: float
    high: float

    @property
    def whole(self):
        return isinstance(self.low, int)

    def at(self, share):
        value = self.low * (self.high / self.low) ** share
        return round(value) if self.whole else value


class Problem:
    """A stratified quarter of the rows is held out, and the rest is cross-validated."""

    folds = 5

    def __init__(self, name, seed):
        X, y = table(name)
        seen, held = train_test_split(np.arange(len(y)), stratify=y, random_state=seed)
        splits = StratifiedKFold(self.folds, shuffle=True, random_state=seed).split(seen, y[seen])
        pairs = [*((seen[a], seen[b]) for a, b in splits), (seen, held)]
        *self._folds, self._held = [(*self.inputs(X[a], X[b]), y[a], y[b]) for a, b in pairs]
        self.box = self.ranges(X.shape[1])
        self._known = {}

    def error(self, params):
        key = tuple(params[name] for name in self.box)
        if key not in self._known:
            self._known[key] = np.mean([self.wrong(*fold, **params) for fold in self._folds])
        return round(float(self._known[key]), 12)

    def held_out(self, params):
        return self.wrong(*self._held, **params)

    def ranges(self, columns):
        raise NotImplementedError

    def wrong(self, *fold, **params):
        raise NotImplementedError

    def inputs(self, train, test):
        return train, test


class ThesisBox(Problem):
    """Standardising and then SVC(C, gamma), with the distances computed once."""

    def ranges(self, predictors):
        gammas = 1 / (2 * predictors * e), e**2 / (2 * predictors)
        return {"C": Range(0.1, 100.0), "gamma": Range(*gammas)}

    def inputs(self, train, test):
        scale = StandardScaler().fit(train).transform
        return [euclidean_distances(scale(X), scale(train), squared=True) for X in (train, test)]

    def wrong(self, train, test, y_train, y_test, C, gamma):
        fitted = SVC(C=C, kernel="precomputed").fit(np.exp(-gamma * train), y_train)
        return np.mean(fitted.predict(np.exp(-gamma * test)) != y_test)


class WideBox(ThesisBox):
    def ranges(self, predictors):
        return {"C": Range(2.0**-5, 2.0**15), "gamma": Range(2.0**-15, 2.0**3)}


class Boosting(Problem):
    """LightGBM with 30 rounds on 31 bins, and three folds: enough fits must be affordable."""

    folds = 3

    def ranges(self, predictors):
        return {
            "learning_rate": Range(0.02, 1.0),
            "num_leaves": Range(2, 32),
            "min_data_in_leaf": Range(2, 50),
            "feature_fraction": Range(0.1, 1.0),
        }

    def wrong(self, train, test, y_train, y_test, **params):
        import lightgbm

        classes = int(y_train.max()) + 1
        fixed = {"max_bin": 31, "num_threads": 1, "verbose": -1, "seed": 0, "force_col_wise": True}
        fixed |= (
            {"objective": "multiclass", "num_class": classes}
            if classes > 2
            else {"objective": "binary"}
        )
        found = lightgbm.train(fixed | params, lightgbm.Dataset(train, y_train), 30).predict(test)
        return np.mean((found.argmax(axis=1) if classes > 2 else found > 0.5) != y_test)


PROBLEMS = {"thesis": ThesisBox, "wide": WideBox, "boosting": Boosting}
