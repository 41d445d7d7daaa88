"""Measure how often `auto` gives a harmless factor a significant effect when harms saturate.

    python -m benchmarks.saturation [--studies 200] [--fitted 40] [--first 2001]

The first part feeds responses of a known shape to the analysis of a real plan. The second screens
tables. A study is "false" if any term with a harmless factor is significant. "Found" is the share
of the harmful factors whose main effect is significant. "Unchecked" ignores the check.
"""

import argparse
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import spdoe
from spdoe.analysis.inference import LEVEL, holm
from spdoe.commands.screen import fit
from spdoe.commands.screen.analysis import Screening
from tests.helpers import prepared

FAULTS = ["label_noise", "missing", "test_offset", "test_noise", "correlation", "skewness"]
FACTORS = {name: [0, 0.2] for name in FAULTS} | {"noise_features": [0, 2], "kurtosis": [3, 4]}
#: The loss, given which harmful faults are present in each run.
SHAPES = {
    "any one destroys": lambda on: on.any(axis=1) * 1.0,
    "each halves": lambda on: 1 - 0.5 ** on.sum(axis=1),
    "any two destroy": lambda on: (on.sum(axis=1) > 1) * 1.0,
    "additive": lambda on: on.mean(axis=1),
}
#: The factors, the harmful ones among them, and `max_runs`.
PLANS = [(5, 4, None), (5, 3, None), (6, 5, None), (8, 6, None), (7, 4, 16), (7, 3, 8)]
#: The whole loss, in standard deviations of one fit.
SIZES = (3, 10, 30)


def judged(model, harmless):
    effects = list(model.effects.values())
    plain = holm(np.array([replace(e, bias=0).p for e in effects])) < LEVEL
    false = np.array([bool(harmless & set(e.term)) for e in effects])
    real = ~false & [len(e.term) == 1 for e in effects]
    checked = np.array([e.significant for e in effects])
    return [100 * x for s in (plain, checked) for x in (s[false].any(), s[real].mean())]


def known_shapes(seeds):
    for count, harmful, budget in PLANS:
        keys = {"data": {"simulate": "garczarek"}, "classifiers": ["lda"], "reference": "none"}
        keys |= {"factors": dict(list(FACTORS.items())[:count]), "measures": ["CR"]}
        study = prepared("screen", keys | {"design": {"max_runs": budget}}).study
        coded, plan = study.plan.coded(), f"{harmful} of {count} in {len(study.core.runs)}"
        for (shape, loss), size, seed in product(SHAPES.items(), SIZES, seeds):
            rng = np.random.default_rng([seed, size, count, harmful])
            order = rng.permutation(count)
            mean = 0.9 - 0.01 * size * loss(coded[:, order[:harmful]] > 0)
            values = {("lda", "CR"): mean[:, None] + rng.normal(0, 0.01, (len(coded), 10))}
            result = Screening(study, pd.DataFrame(), values, {}, frozenset(), {}, [])
            yield shape, plan, size, *judged(result.models["lda", "CR"], set(order[harmful:]))


class SignalOnly(LinearDiscriminantAnalysis):
    """LDA on the first column and four fifths of the rows, which ``tol`` picks to no effect."""

    def fit(self, X, y):
        rows = np.random.default_rng(int(1 / self.tol)).permutation(len(y))[len(y) // 5 :]
        return super().fit(np.asarray(X)[rows, :1], np.asarray(y)[rows])

    def decision_function(self, X):
        return super().decision_function(np.asarray(X)[:, :1])


def tables(seeds):
    fit.THESIS, fit.SCALED_SCORES = ("CR",), ()
    for rows, seed in product((300, 3000), seeds):
        rng = np.random.default_rng([seed, rows])
        X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["signal", "junk"])
        y = (2 * X.signal + rng.logistic(size=rows) > 0).astype(int)
        outage = {"fault": "stuck", "columns": ["signal"], "levels": [0, 0.9], "stage": "test"}
        factors = {f"outage {i}": outage | {"value": i} for i in range(4)} | {"m.tol": [1e-4, 1e-5]}
        study = {"data": {"file": X.assign(y=y), "target": "y"}, "classifiers": {"m": SignalOnly()}}
        study |= {"factors": factors, "measures": ["CR"], "seed": seed}
        result = spdoe.screen(study, jobs=1)._summary.result
        yield "four outages", "4 of 5 in 16", rows, *judged(result.models["m", "CR"], {4})


def report(rows):
    columns = ["false, unchecked", "found, unchecked", "false", "found"]
    every = pd.DataFrame(rows, columns=["shape", "plan", "size", *columns])
    settings = every.groupby(["shape", "plan", "size"]).mean()
    for key in ("shape", "plan", "size"):
        each = settings.groupby(key)
        print(each.mean().assign(worst=each.false.max()).round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="for each known shape")
    parser.add_argument("--fitted", type=int, default=40, help="for each size of table")
    parser.add_argument("--first", type=int, default=2001, help="the first seed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part, count in ((known_shapes, options.studies), (tables, options.fitted)):
        if count:
            report(part(range(options.first, options.first + count)))
