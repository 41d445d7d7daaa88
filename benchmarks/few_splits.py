"""Measure the intervals of `screen` with two to five random splits, and with `leave_out`.

    python -m benchmarks.few_splits [--studies 150] [--first 1001] [--rows 600]

The tables and the truth are as in `table_coverage`. Each row belongs to one of a few sites, which
are all alike. "leave_out" has the default number of replicates, and "once" has one for each site.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.table_coverage import FIXED, LEARNERS, PLANS, table
from spdoe.commands.screen import fit
from spdoe.commands.screen.analysis import collect
from spdoe.evaluation.faults import FAULTS, TEST, Fault
from spdoe.evaluation.settings import Setting
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import open_store
from tests.helpers import prepared

FEW = (2, 3, 5)
MEASURES, CLASSIFIERS = ["CR", "roc_auc"], {name: LEARNERS[name] for name in ("LDA", "tree")}
STUDIES = {
    "four faults": PLANS["random"],
    "one drift": {"factors": {"test_offset": [0, 1]}},
    "linear": {"factors": {"test_offset": [0, 1]}, "classifiers": {"LDA": "lda"}},
    "fixed faults": {"factors": {"lost_column": [0, 1], "shifted_column": [0, 1]}},
}


def linear_table(rows, seed):
    """Four equally useful columns. The harm of a drift then depends most on its direction."""
    rng = np.random.default_rng([rows, seed])
    X = rng.standard_normal((rows, 4))
    y = X.sum(axis=1) + rng.standard_normal(rows) > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def screenings(name, rows, seed):
    """Yield the kind of split, the number of splits and the screening."""
    keys = {"seed": seed, "classifiers": CLASSIFIERS, "measures": MEASURES} | STUDIES[name]
    make = linear_table if name == "linear" else table
    cases = [("random", max(FEW)), *product(["leave_out, once"], FEW)]
    for split, most in cases + list(product(["leave_out"], FEW if name == "linear" else ())):
        data = {"file": make(rows, seed), "target": "y", "positive": 1}
        if split != "random":
            data["file"]["site"], data["split"] = np.arange(rows) % most, {"leave_out": "site"}
        replicates = {} if split == "leave_out" else {"replicates": most}
        study, jobs, *_ = prepared("screen", keys | {"data": data} | replicates)
        with open_store(None, write=True) as store:
            jobs = [replace(job, fit_key=None) for job in jobs]
            run(jobs, study.replicates, store, Workers(1), None)
            for count in FEW if split == "random" else [most]:
                fewer = replace(study, replicates=count) if split == "random" else study
                yield split, count, collect(fewer, store, drawings=False)


def estimates(rows, seed):
    for name in STUDIES:
        for split, count, result in screenings(name, rows, seed):
            for learner, measure in product(result.study.classifiers, MEASURES):
                about = split, count, name, learner, measure
                for effect in result.models[learner, measure].mains:
                    yield *about, result.study.spell(effect.term), effect
                if name == "one drift":
                    yield *about, "clean value", result.in_run(learner, measure, 0)


def report(rows):
    keys = ["split", "splits", "study", "learner", "measure", "fault"]
    every = pd.DataFrame([(*k, e.value, e.low, e.high) for *k, e in rows])
    every.columns = [*keys, "value", "low", "high"]
    values = every.groupby(keys).value
    truth, spread = values.transform("mean"), values.transform("std")
    every["covered"] = 100 * truth.between(every.low, every.high)
    every["width"] = (every.high - every.low) / (2 * 1.96 * spread)
    every = every[spread > 1e-9]  # a shift cannot change a linear rule's AUC
    print(
        every.pivot_table("covered", ["study", "fault"], ["split", "splits"]).round(1).to_string()
    )
    settings = every.groupby(keys)[["covered", "width"]].mean().groupby(["split", "splits"])
    print(settings.agg({"covered": ["size", "mean", "min"], "width": "mean"}).round(1))


def set_up():
    warnings.simplefilter("ignore")
    for name, apply in FIXED.items():
        FAULTS[name] = Fault((Setting(name, 0, int, name),), TEST, apply)
    fit.THESIS, fit.SCALED_SCORES = ("CR",), ()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=150)
    parser.add_argument("--first", type=int, default=1001, help="the first seed")
    parser.add_argument("--rows", type=int, default=600)
    options = parser.parse_args()
    set_up()
    seeds = range(options.first, options.first + options.studies)
    report([row for seed in seeds for row in estimates(options.rows, seed)])
