"""Measure the intervals on tables drawn from a known population.

    python -m benchmarks.table_coverage [--studies 300]

Each study gets a fresh table of three normal classes, and crosses two faults with a factor that
does nothing on average. The mean effect over all the studies stands for the truth. With a test
file, the training file stays the same and only the test file is fresh, as its intervals assume.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import t
from sklearn.tree import DecisionTreeClassifier

import spdoe
from spdoe.estimators import KNN, LDA
from tests.helpers import Subsampled, blobs

REPLICATES = 10
CLASSIFIERS = {"LDA": LDA(), "5-NN": KNN(5), "tree": DecisionTreeClassifier(min_samples_leaf=3)}
FACTORS = {"label_noise": [0, 0.2], "test_offset": [0, 0.5], "c.draw": [1, 2]}
#: Rows of the table, and of a test file if there is one.
CASES = [(120, 0), (600, 0), (120, 200)]


def effects(classifier, rows, test_rows, seed):
    data = {"file": blobs(rows, seed=0 if test_rows else seed), "target": "y"}
    data |= {"test_file": blobs(test_rows, seed=seed)} if test_rows else {}
    study = {
        "data": data,
        "design": "full",
        "factors": FACTORS,
        "classifiers": {"c": Subsampled(CLASSIFIERS[classifier])},
        "analysis": {"responses": ["CR"]},
    }
    result = spdoe.screen(study, seed=seed, replicates=REPLICATES, jobs=1)
    found = result.effects.set_index("term").loc[list(FACTORS)]
    # The plain t interval across replicates, for comparison.
    rates = result.results.pivot(index="replicate", columns="run", values="CR")
    each = rates @ spdoe.design.full_factorial(len(FACTORS)).to_numpy() / (len(rates.columns) / 2)
    return found.assign(plain=t.ppf(0.975, REPLICATES - 1) * each.sem().to_numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    seeds = range(1, parser.parse_args().studies + 1)
    print("| Table | Classifier | Corrected | Uncorrected | Idle factor: p < 0.05 | significant |")
    print("|---" * 6 + "|")
    for rows, test_rows in CASES:
        for name in CLASSIFIERS:
            found = pd.concat(
                Parallel(-1)(delayed(effects)(name, rows, test_rows, s) for s in seeds)
            )
            if test_rows:  # on one training file, the draw does make a difference
                idle = ["–"] * 2
            else:
                own = found.loc["c.draw"]
                idle = [f"{np.mean(x):.1%}" for x in (own.p < 0.05, own.significant)]
            miss = (found.effect - found.groupby("term").effect.transform("mean")).abs()
            margins = found.ci_high - found.effect, found.plain
            rates = [100 * (miss <= margin).groupby("term").mean() for margin in margins]
            cells = [f"{r.mean():.1f}% ({r.min():.1f} to {r.max():.1f})" for r in rates]
            table = f"{rows} rows" + f", test file of {test_rows}" * bool(test_rows)
            print(f"| {' | '.join([table, name, *cells, *idle])} |", flush=True)


if __name__ == "__main__":
    main()
