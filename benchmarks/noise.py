"""Every estimate of the error on pure noise, where the true error is 0.5.

    python -m benchmarks.noise [STUDIES]

Each study gets a fresh table of 60 rows, two equal classes and ten normal predictors. `knn` chooses
its k, and "selected" picks two predictors before LDA, both inside the resampling.
"""

import sys

import pandas as pd
from joblib import Parallel, delayed
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

import spdoe
from spdoe.estimators import KNN, LDA
from tests.helpers import blobs

CLASSIFIERS = {
    "lda": "lda",
    "knn": "knn",
    "1-NN": KNN(k=1),
    "selected": make_pipeline(SelectKBest(k=2), LDA()),
}


def study(seed):
    table = blobs(60, "ab", columns=10, gap=0, seed=seed)
    options = {"estimates": "all", "repeats": 1, "bootstraps": 25, "seed": seed, "jobs": 1}
    found = spdoe.compare(table, "y", classifiers=CLASSIFIERS, **options)
    briers = found.measures[found.measures.scaling.str.endswith("crossfit")]
    briers = briers.assign(
        estimate="Brier, " + briers.scaling, error=briers.Brier, optimistic=False
    )
    return pd.concat([found.estimates, briers[found.estimates.columns]])


def main(studies):
    found = pd.concat(Parallel(-1)(delayed(study)(seed) for seed in range(studies)))
    print(f"| Estimate | {' | '.join(CLASSIFIERS)} |\n" + "|---" * (len(CLASSIFIERS) + 1) + "|")
    for estimate, rows in found.groupby("estimate", sort=False):
        cells = []
        for label in CLASSIFIERS:
            own = rows[rows.classifier == label]
            starred = f" ({own.optimistic.mean():.0%})" * bool(own.optimistic.any())
            cells.append(f"{own.error.mean():.3f}{starred}")
        print(f"| {estimate} | {' | '.join(cells)} |")
    print(
        f"Largest standard error: {found.groupby(['estimate', 'classifier']).error.sem().max():.3f}"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
