"""Measure the intervals of `screen` on tables that are drawn from a known population.

    python -m benchmarks.table_coverage [--studies 200] [--rows 150 600 2500 10000] [--splits 10]

Each study gets a fresh table. One plan crosses four faults that are drawn anew in every split. A
second crosses label noise with two fixed faults, which are defined here. The mean effect over all
the studies stands for the truth, and their spread gives the width that an interval needs.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scipy.spatial import KDTree
from sklearn.tree import DecisionTreeClassifier

from spdoe.commands.screen import fit
from spdoe.commands.screen.analysis import collect
from spdoe.evaluation import faults
from spdoe.evaluation.faults import TEST, Fault
from spdoe.evaluation.settings import Setting
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import open_store
from tests.helpers import prepared

MEASURES = ["CR", "roc_auc", "cost"]
PLANS = {
    "random": {
        "design": {"type": "fractional", "runs": 8},
        "factors": {
            "label_noise": [0, 0.2],
            "train_size": ["all", 0.25],
            "test_offset": [0, 0.5],
            "missing": [0, 0.2],
        },
    },
    "mixed": {
        "design": {"type": "full"},
        "factors": {"label_noise": [0, 0.2], "lost_column": [0, 1], "shifted_column": [0, 1]},
    },
}


class FiveNeighbours:
    def fit(self, X, y):
        self.index, self.y = KDTree(X), y

    def predict_proba(self, X):
        share = self.y[self.index.query(X, 5)[1]].mean(axis=1)
        return np.column_stack([1 - share, share])


LEARNERS = {
    "LDA": "lda",
    "5-NN": FiveNeighbours,
    "tree": DecisionTreeClassifier(min_samples_leaf=3),
}


def lose_column(split, values, streams):
    X = split.X_test.copy()
    X[:, 0] = np.median(split.reference_rows[:, 0])
    return split.with_predictors("test", X)


def shift_column(split, values, streams):
    X = split.X_test.copy()
    X[:, 1] += split.reference_rows[:, 1].std()
    return split.with_predictors("test", X)


FIXED = {"lost_column": lose_column, "shifted_column": shift_column}


def table(rows, seed):
    """Five columns, two of them correlated, and a curved boundary with about 28% positives."""
    rng = np.random.default_rng([rows, seed])
    X = rng.standard_normal((rows, 5))
    X[:, 1] = 0.5 * X[:, 0] + 0.85 * X[:, 1]
    odds = -2.1 + 1.5 * X[:, 0] + X[:, 1] - 1.1 * X[:, 2] + 0.4 * X[:, 3] ** 2
    return (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(y=(rng.random(rows) < special.expit(odds)).astype(int))
    )


def effects(rows, seed, splits):
    warnings.simplefilter("ignore")
    for name, apply in FIXED.items():
        faults.FAULTS[name] = Fault((Setting(name, 0, int, name),), TEST, apply)
    # The scaled measures would triple the time, and are not looked at.
    fit.THESIS, fit.SCALED_SCORES = ("CR",), ()
    estimates = []
    for plan, keys in PLANS.items():
        study, jobs, *_ = prepared(
            "screen",
            keys
            | {"seed": seed, "replicates": splits, "classifiers": LEARNERS, "measures": MEASURES}
            | {"data": {"file": table(rows, seed), "target": "y", "positive": 1}}
            | {
                "costs": {"false_negative": 5, "false_positive": 1},
                "analysis": {"model": "linear"},
            },
        )
        with open_store(None, write=True) as store:
            run([replace(job, fit_key=None) for job in jobs], splits, store, Workers(1), None)
            result = collect(study, store)
        for learner, measure in product(LEARNERS, MEASURES):
            model, about = result.models[learner, measure], (rows, learner, measure, plan)
            for effect in model.mains:
                name, own = study.spell(effect.term), model.replication.own(effect.draws)
                before = replace(effect.replication, parts=0, persistence=0.5).estimate(own)
                estimates.append((*about, name, effect.value, effect.margin, before.margin))
            if plan == "random":
                clean = result.in_run(learner, measure, 0)
                estimates.append((*about, "clean", clean.value, clean.margin, np.nan))
    return estimates


def summary(settings):
    return (
        f"{len(settings)} | {settings.covered.mean():.1%} | {settings.covered.min():.1%} | "
        f"{settings.width.mean():.2f} | {settings.width_before.mean():.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[150, 600, 2500, 10_000])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--save", help="a CSV file for every estimate")
    options = parser.parse_args()
    cases = product(options.rows, range(1, options.studies + 1))
    done = Parallel(options.jobs)(delayed(effects)(*case, options.splits) for case in cases)
    keys = ["rows", "learner", "measure", "plan", "fault"]
    every = pd.DataFrame(
        [row for rows in done for row in rows], columns=[*keys, "value", "margin", "before"]
    )
    if options.save:
        every.to_csv(options.save, index=False)
    report(every, keys)


def report(every, keys):
    values = every.groupby(keys).value
    every["covered"] = (every.value - values.transform("mean")).abs() <= every.margin
    every["width"] = every.margin / (1.96 * values.transform("std"))
    every["width_before"] = every.before / (1.96 * values.transform("std"))
    settings = every.groupby(keys, as_index=False)[["covered", "width", "width_before"]].mean()
    # A shift of the test rows cannot change a linear rule's AUC, so that effect is exactly 0.
    settings = settings[values.std().to_numpy() > 1e-9]
    clean, settings = settings[settings.fault == "clean"], settings[settings.fault != "clean"]
    settings = settings.assign(kind=np.where(settings.fault.isin(list(FIXED)), "fixed", "random"))
    print("| Effects | Settings | Mean coverage | Lowest | Width | Nadeau and Bengio's width |")
    print("|---" * 6 + f"|\n| All | {summary(settings)} |")
    for key, form in {
        "rows": "{:,} rows",
        "learner": "{}",
        "kind": "{} faults",
        "measure": "{}",
    }.items():
        for value, own in settings.groupby(key):
            print(f"| {form.format(value)} | {summary(own)} |")
    print(f"| The clean values | {summary(clean)} |")
    print(settings.nsmallest(5, "covered").round(3).to_string(index=False))


if __name__ == "__main__":
    main()
