"""Measure how often a remedy is called helpful, and how often its interval covers the truth.

    python -m benchmarks.remedies [--studies 100] [--placebos 400] [--jobs -1]

Every study has a fresh table. Each built-in remedy gets the two studies of `remedy_cases`, and the
mean gain over the studies stands for the truth. A placebo changes the predictions but gains nothing
on average: it lets the classifier learn from another random four fifths of its rows.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.tree import DecisionTreeClassifier

import spdoe
from benchmarks.remedy_cases import CASES, normal_classes


class Subsampled:
    """It learns from the four fifths of the rows that ``draw`` picks."""

    def __init__(self, make, draw=0):
        self.make, self.draw = make, draw

    def fit(self, X, y):
        rows = np.random.default_rng(self.draw).permutation(len(y))[len(y) // 5 :]
        self.inner = self.make().fit(X[rows], y[rows])
        return self

    def predict_proba(self, X):
        return self.inner.predict_proba(X)


def stable():
    return Subsampled(LinearDiscriminantAnalysis)


def unstable():
    return Subsampled(DecisionTreeClassifier)


def placebo(model, X, y):
    return Subsampled(model.make, draw=1)


def planted(name, kind, seed):
    warnings.simplefilter("ignore")
    study = getattr(CASES[name], kind)(seed) | {"remedies": [name]}
    row = spdoe.screen(study, jobs=1).remedies.iloc[0]
    return row.verdict == "helps", row.gain, row.ci_low, row.ci_high


def with_placebo(seed):
    """Tell whether any gain is called helpful, and whether page one names a best remedy."""
    study = {
        "seed": seed,
        "data": {"file": normal_classes(seed, rows=300), "target": "y"},
        "factors": {"label_noise": [0, 0.2], "test_noise": [0, 1]},
        "classifiers": {"lda": stable, "tree": unstable},
        "measures": ["CR"],
        "remedies": [placebo],
    }
    result = spdoe.screen(study, jobs=1)
    named = any(found["best"] for found in result.summary["remedies"].values())
    return named or (result.remedies.verdict == "helps").any(), named


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--placebos", type=int, default=400)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    parallel = Parallel(options.jobs)
    print("| Remedy | Gain | Called helpful | Coverage | Gain | Called helpful | Coverage |")
    print("|---" * 7 + "|")
    for name in CASES:
        cells = []
        for kind in ("helps", "cannot_help"):
            done = parallel(delayed(planted)(name, kind, s + 1) for s in range(options.studies))
            helps, gain, low, high = np.array(done, float).T
            covered = np.mean((low <= gain.mean()) & (gain.mean() <= high))
            cells += [f"{gain.mean():+.3f}", f"{helps.mean():.0%}", f"{covered:.0%}"]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    helpful, named = np.mean(parallel(delayed(with_placebo)(s) for s in range(options.placebos)), 0)
    print(f"The placebo is called helpful in {helpful:.1%} of studies, and best in {named:.1%}.")


if __name__ == "__main__":
    main()
