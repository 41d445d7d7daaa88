import re
from html import unescape
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from spdoe.command import command
from spdoe.driver import Call
from spdoe.evaluation.populations import Garczarek
from spdoe.evaluation.settings import defaults
from spdoe.evaluation.sources import Simulated
from spdoe.execution.runner import Workers


def thesis_sample(test_rows, streams, **settings):
    """Return a split of the thesis's population, and its Bayes rules by name."""
    source = Simulated(Garczarek(), test_rows)
    values = defaults(source.settings) | settings
    return source.at(values).population.sample(values["train_size"], test_rows, streams)


def text_of(folder):
    html = (folder / "report.html").read_text(encoding="utf-8").replace("<wbr>", "")
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", html, flags=re.S)).split())


def limits(result):
    return {limit["kind"]: limit["text"] for limit in reversed(result.summary["limits"])}


def blobs(rows=120, classes=("a", "b", "c"), columns=3, gap=2.0, seed=0):
    """Normal classes whose means lie ``gap`` apart along x1."""
    y = np.arange(rows) % len(classes)
    X = np.random.default_rng(seed).standard_normal((rows, columns))
    X[:, 0] += gap * y
    names = [f"x{j + 1}" for j in range(columns)]
    return pd.DataFrame(X, columns=names).assign(y=np.array(list(classes), dtype=object)[y])


def table_study(table, **changes):
    return {
        "replicates": 2,
        "data": {"file": table, "target": "y"},
        "factors": {"label_noise": [0, 0.3]},
        "classifiers": ["logistic"],
    } | changes


class Subsampled(ClassifierMixin, BaseEstimator):
    """Learn from four fifths of the rows. Which `draw` picks them changes nothing on average."""

    def __init__(self, estimator=None, draw=0):
        self.estimator, self.draw = estimator, draw

    def fit(self, X, y):
        rows = np.random.default_rng(self.draw).permutation(len(y))[len(y) // 5 :]
        self.fitted_ = clone(self.estimator).fit(X[rows], y[rows])
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X)


def twin_blocks(rows, gap, seed):
    """Two classes drawn at random, and six predictors that each shift by ``gap`` between them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return (
        pd.DataFrame(rng.standard_normal((rows, 6)) + gap * y[:, None]).add_prefix("x").assign(y=y)
    )


class OnColumns(ClassifierMixin, BaseEstimator):
    """Learn from three of the columns."""

    def __init__(self, estimator=None, start=0):
        self.estimator, self.start = estimator, start

    def fit(self, X, y):
        self.fitted_ = clone(self.estimator).fit(X[:, self.start : self.start + 3], y)
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X):
        return self.fitted_.predict_proba(X[:, self.start : self.start + 3])


def predictions(rows=90, classes="abc", gap=1.5, seed=0):
    """Overconfident memberships, with a column for each class and the true one in y."""
    rng, y = np.random.default_rng(seed), np.arange(rows) % len(classes)
    odds = np.exp(3 * (rng.standard_normal((rows, len(classes))) + gap * np.eye(len(classes))[y]))
    table = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=list(classes))
    return table.assign(y=np.array(list(classes), dtype=object)[y])


def customers(rows=600, seed=0):
    """A table of mixed types in which about a seventh of the rows churn."""
    rng = np.random.default_rng(seed)
    plan, calls, usage = rng.integers(3, size=rows), rng.poisson(3, rows), rng.normal(size=rows)
    odds = -4.2 + 2.2 * (plan == 2) + 0.25 * calls + 1.2 * usage
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) // 5, "D"),
            "plan": pd.Categorical.from_codes(plan, ["small", "medium", "large"]),
            "calls": calls,
            "usage": usage,
            "paperless": rng.random(rows) < 0.5,
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "version": 1,
            "y": np.where(rng.random(rows) < 1 / (1 + np.exp(-odds)), "churn", "stay"),
        }
    )


def customer_pipeline(last=None):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan"]),
        (SimpleImputer(), ["calls", "usage"]),
    )
    return make_pipeline(columns, LogisticRegression() if last is None else last)


def coded_plan(factors, **keys):
    return {"factors": {name: [-1, 1] for name in "ABCDEFGHIJK"[:factors]}} | keys


CYCLE = ["a", "b", "c"]


def cycles(seed=0, **simulate):
    """A study of a simulated series in three states."""
    means = {"a": [0, 0], "b": [1.5, 0], "c": [0, 1.5]}
    return {"seed": seed, "cycle": CYCLE, "simulate": {"means": means} | simulate}


def loopback_cluster(workers):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=60,
    )


def older_scikit_learn(than):
    return Version(sklearn.__version__) < Version(than)


def needs_scikit_learn(version):
    """Mark a test whose reference answer came with this version."""
    reason = f"the reference needs scikit-learn {version}"
    return pytest.mark.skipif(older_scikit_learn(version), reason=reason)


def call(name, *arguments, workers=None, out=None, **keys):
    """Return a call of a command, which a test can prepare, or run with its own progress."""
    declared = command(name)
    given = dict(zip_longest((argument.name for argument in declared.arguments), arguments))
    given |= {name: keys.pop(name) for name in given.keys() & keys.keys()}
    return Call(declared, given, keys, workers or Workers(1), out)


def prepared(name, *arguments, **keys):
    return call(name, *arguments, **keys).prepare()[0]
