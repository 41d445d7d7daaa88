"""How often `compare` calls two equally good classifiers different, and how often it covers.

    python -m benchmarks.equals [STUDIES]

Each study gets a fresh table of 120 rows and two classes, with two blocks of three predictors that
are equally telling. One learner is given the first block, and then the second. The truth for an
interval is the mean of its estimate over all studies.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.tree import DecisionTreeClassifier

import spdoe
from spdoe.comparison.analysis import TESTED
from spdoe.estimators import LDA
from tests.helpers import OnColumns, twin_blocks

LEARNERS = {"LDA": LDA(), "full tree": DecisionTreeClassifier()}
SCHEMES = {
    "k-fold": {},
    "one holdout": {"resampling": "holdout", "test_size": 0.5},
    "5 holdouts": {"resampling": "holdout", "repeats": 5},
}
CASES = [(scheme, learner, 0.7) for scheme in SCHEMES for learner in LEARNERS]
CASES.insert(2, ("k-fold", "LDA", 0.0))


def study(scheme, learner, gap, seed):
    warnings.simplefilter("ignore")
    pair = {name: OnColumns(LEARNERS[learner], start) for name, start in (("a", 0), ("b", 3))}
    table = twin_blocks(120, gap, seed)
    found = spdoe.compare(table, "y", classifiers=pair, seed=seed, jobs=1, **SCHEMES[scheme])
    return found.pairs, found.measures


def main(studies):
    head = [f"{name} {what}" for what in ("called different", "covered") for name in TESTED]
    print(f"| Resampling | Learner | {' | '.join(head)} |\n" + "|---" * 10 + "|")
    for case in CASES:
        done = Parallel(-1)(delayed(study)(*case, seed) for seed in range(studies))
        pairs, measures = (pd.concat(tables) for tables in zip(*done, strict=True))
        shares = [pairs.significant[pairs.measure == name].mean() for name in TESTED]
        for name, scaling in TESTED.items():
            own = measures[measures.scaling == scaling]
            truth = own[name].mean()
            shares.append(np.mean((own[f"{name}_low"] <= truth) & (truth <= own[f"{name}_high"])))
        learner = case[1] + ", no signal" * (case[2] == 0)
        print(f"| {case[0]} | {learner} | {' | '.join(f'{s:.1%}' for s in shares)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
