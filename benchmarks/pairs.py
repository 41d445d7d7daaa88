"""How often `spdoe stress` finds a planted pair of columns, and how often a false one."""

import warnings
from argparse import ArgumentParser
from math import comb

import numpy as np
from joblib import Parallel, delayed

import spdoe
from benchmarks.planted import Formula, with_pair

ROWS = 4000


def case(columns, seed, planted, trained):
    table, weights, twins = with_pair(ROWS * (1 + 2 * trained), columns, seed, planted)
    model = Formula(weights, twins)
    if trained:
        from lightgbm import LGBMClassifier

        # The trees learn to use either twin from training rows in which one of them is missing.
        X, y, table = table[ROWS:].drop(columns="y"), table.y[ROWS:], table[:ROWS]
        X = X.mask(np.random.default_rng(seed).random(X.shape) < 0.15)
        model = LGBMClassifier(n_estimators=60, num_leaves=15, verbose=-1, n_jobs=1).fit(X, y)
    keys = {"faults": ["blank"], "measures": ["roc_auc"], "breaking_points": False, "worst": 1}
    with warnings.catch_warnings(action="ignore"):
        result = spdoe.stress(model, table, "y", jobs=1, seed=seed, **keys)
    found = [{first, second} for first, second in result.pairs[["first", "second"]].to_numpy()]
    true, passes = {f"x{j}" for j in twins}, result.summary["passes"]
    share = (1 + passes["scan"] + passes["pairs"]) / (1 + columns + comb(columns, 2))
    return true in found, any(pair != true for pair in found), share


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=25)
    cases = parser.parse_args().cases
    print("| Model | Columns | Pair found | Cases without one: a pair reported | Passes, at most |")
    for trained in (False, True):
        for columns in (20, 60, 100, 200):
            with_, without = (
                np.array(
                    Parallel(-1)(delayed(case)(columns, s, planted, trained) for s in range(cases))
                )
                for planted in (True, False)
            )
            share = max(with_[:, 2].max(), without[:, 2].max())
            print(
                f"| {'LightGBM' if trained else 'formula'} | {columns} | {with_[:, 0].sum():.0f} "
                f"of {cases} | {without[:, 1].sum():.0f} of {cases} | {share:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
