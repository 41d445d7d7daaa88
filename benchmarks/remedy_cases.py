"""For each remedy, a study in which theory says that it helps, and one in which it cannot.

Each is a function of the seed, which also draws the study's table.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier


class Case(NamedTuple):
    helps: Callable
    cannot_help: Callable


def normal_classes(seed, rows=600, gap=2.0, shares=(0.5, 0.5), columns=2, copies=0):
    """The classes lie ``gap`` apart along x0. The ``copies`` repeat x0 with noise."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), rows, p=shares)
    X = rng.standard_normal((rows, columns)) + np.outer(y, np.eye(columns)[0]) * gap
    X = np.hstack([X, X[:, [0]] + rng.normal(0, 0.7, (rows, copies))])
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def study(fault, classifier, measure="CR", replicates=10, change=None, **table):
    def make(seed):
        rows = normal_classes(seed, **table)
        return {
            "seed": seed,
            "replicates": replicates,
            "data": {"file": change(rows) if change else rows, "target": "y"},
            "factors": fault,
            "classifiers": {"model": classifier},
            "measures": [measure],
        }

    return make


def gaps_tell_the_class(table):
    lost = np.arange(len(table)) % 10 < np.where(table.y, 8, 1)
    return table.assign(x1=table.x1.mask(lost))


def sharp_boundary(table):
    """Labels near a boundary without noise place it far better than random labels do."""
    return table.assign(y=(table.x0 + table.x1 > 0).astype(int))


def spread_over_columns(table):
    X = table.drop(columns="y").to_numpy()
    return table.assign(**{f"x{j}": X[:, j] + 0.6 * table.y for j in range(X.shape[1])})


def aimed(fault, level, start=0, **keys):
    return {fault: {"fault": fault, "levels": [start, level], **keys}}


LDA, NEAREST = LinearDiscriminantAnalysis(), KNeighborsClassifier(1)
NOISE, FEW = {"label_noise": [0, 0.25]}, {"train_size": ["all", 12]}
RARER = aimed("prior", 0.1, "natural", **{"class": 1})
BALANCING = Case(
    study({"imbalance": ["natural", 15]}, "lda", "balanced_accuracy"),
    study({"test_noise": [0, 0.1]}, LDA, shares=(0.85, 0.15)),
)
#: In each case that cannot help, LDA is already the Bayes rule of the test rows, or nothing is.
CASES = {
    "class-weights": BALANCING,
    **dict.fromkeys(("undersample", "oversample", "smote"), BALANCING),
    "recalibrate": Case(
        study({"test_noise": [0, 0.1]}, "nb", "raw_log_loss", copies=6),
        study({"test_noise": [0, 0.1]}, LDA, "raw_log_loss"),
    ),
    "augment": Case(
        study(aimed("noise", 4, columns="x0"), LDA, copies=2),
        study(aimed("noise", 1, columns="x0"), LDA),
    ),
    "missing-indicators": Case(
        study({"test_noise": [0, 0.1]}, LDA, gap=0.5, change=gaps_tell_the_class),
        study({"missing": [0, 0.3]}, LDA),
    ),
    "clip": Case(
        study(aimed("scale", 1000, 1, columns="x1"), LDA, gap=4),
        study(aimed("shuffle", 0.5, columns="x0"), LDA),
    ),
    "filter-labels": Case(
        study(NOISE, NEAREST, gap=4, rows=1200),
        study({"test_noise": [0, 0.1]}, LDA, "raw_log_loss"),
    ),
    "adjust-prior": Case(
        study(RARER, LDA, gap=1.5, rows=2000),
        study({"test_noise": [0, 0.1]}, LDA),
    ),
    "align": Case(
        study(aimed("shift", 1, columns="x0"), LDA),
        study(RARER, LDA),
    ),
    "self-training": Case(
        study(FEW, LogisticRegression(), gap=0, columns=60, change=spread_over_columns),
        study(FEW, LogisticRegression(), gap=0),
    ),
    "active-learning": Case(
        study(
            {"train_size": ["all", 100]},
            LogisticRegression(),
            gap=0,
            columns=12,
            rows=2400,
            change=sharp_boundary,
        ),
        study({"train_size": ["all", 30]}, LogisticRegression(), gap=0),
    ),
    "reject-novel": Case(
        study(aimed("new-class", 1, **{"class": 2}), LDA, gap=7, shares=(0.4, 0.4, 0.2)),
        study({"label_noise": [0, 0.1]}, LDA),
    ),
}
