"""How often `spdoe stress` finds a planted pair of columns, and how often a false one."""

import warnings
from argparse import ArgumentParser
from itertools import pairwise, product
from math import comb

import numpy as np
from joblib import Parallel, delayed

import spdoe
from benchmarks import real
from benchmarks.planted import Formula, with_pair

ROWS, LARGE = 4000, 30_000
KEYS = {"faults": ["blank"], "measures": ["roc_auc"], "breaking_points": False, "worst": 1}
#: The default limit for the AUC.
LIMIT = 0.02


def case(columns, rows, seed, planted, trained):
    table, weights, twins = with_pair(rows + 2 * ROWS * trained, columns, seed, planted)
    model = Formula(weights, twins)
    if trained:
        from lightgbm import LGBMClassifier

        # The trees learn to use either twin from training rows in which one of them is missing.
        X, y, table = table[rows:].drop(columns="y"), table.y[rows:], table[:rows]
        X = X.mask(np.random.default_rng(seed).random(X.shape) < 0.15)
        model = LGBMClassifier(n_estimators=60, num_leaves=15, verbose=-1, n_jobs=1).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        result = spdoe.stress(model, table, "y", jobs=1, seed=seed, **KEYS)
    found = _pairs(result)
    true, passes = {f"x{j}" for j in twins}, result.summary["passes"]
    share = (1 + passes["scan"] + passes["pairs"]) / (1 + columns + comb(columns, 2))
    return true in found, any(pair != true for pair in found), share


def _pairs(result):
    return list(map(set, result.pairs[["first", "second"]].to_numpy()))


class BackedUp:
    """A model that fills the gaps of one column from a copy of it."""

    def __init__(self, model, column):
        self.model, self.column, self.classes_ = model, column, model.classes_

    def predict_proba(self, X):
        filled = X.assign(**{self.column: X[self.column].fillna(X["copy"])})
        return self.model.predict_proba(filled.drop(columns="copy"))


def real_case(case, column, rows, seed):
    table = case.draw(rows, seed)
    table.insert(0, "copy", table[column])
    result = real.scan(BackedUp(case.model, column), table, seed, pairs=True, **KEYS)
    return {column, "copy"} in _pairs(result)


def on_simulated_tables(widths, seeds):
    print("| Model | Rows | Columns | Pair found | Without one: reported | Passes, at most |")
    sizes = *((ROWS, width) for width in widths), (LARGE, min(widths))
    for trained, (rows, columns) in product((False, True), sizes):
        with_, without = (
            np.array(Parallel(-1)(delayed(case)(columns, rows, s, planted, trained) for s in seeds))
            for planted in (True, False)
        )
        share = max(with_[:, 2].max(), without[:, 2].max())
        print(
            f"| {'LightGBM' if trained else 'formula'} | {rows:,} | {columns} | "
            f"{with_[:, 0].sum():.0f} of {len(seeds)} | {without[:, 1].sum():.0f} of {len(seeds)} "
            f"| {share:.0%} |",
            flush=True,
        )


def on_real_tables(seeds):
    """Back up each of a table's first three columns whose loss exceeds the limit."""
    losses = {
        (each, column): real.true_losses(each, ("blank", column, 1.0), "roc_auc")[-1] / LIMIT
        for each in real.every_case()
        for column in each.columns
    }
    print(f"| The pair's loss over the limit | Found in {ROWS:,} rows | In {LARGE:,} rows |")
    for low, high in pairwise((1, 2, np.inf)):
        planted = [pair for pair, loss in losses.items() if low <= loss < high]
        cases = list(enumerate(product(planted, seeds)))
        cells = (
            sum(real_case(case, column, rows, 1000 * s + n) for n, ((case, column), s) in cases)
            for rows in (ROWS, LARGE)
        )
        print(f"| {low} to {high} |", *(f"{cell} of {len(cases)} |" for cell in cells), flush=True)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=25, help="of each simulated kind")
    parser.add_argument("--columns", type=int, nargs="+", default=[20, 60, 100, 200])
    parser.add_argument("--draws", type=int, default=2, help="of each real table and pair")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    given = parser.parse_args()
    if given.cases:
        on_simulated_tables(given.columns, range(given.seed, given.seed + given.cases))
    if given.draws and real.available():
        on_real_tables(range(given.seed, given.seed + given.draws))


if __name__ == "__main__":
    main()
