"""Held-out Brier scores of ScaledClassifier beside scikit-learn's CalibratedClassifierCV.

    python -m benchmarks.calibration

Ten tables (six from ../shared/data) by four classifiers by five splits, each testing on 30% of the
rows. "Cross-fitted" uses both estimators' defaults: five folds, and an ensemble. "Frozen" fits the
classifier to 60% of the training rows and the scaling to the others.
"""

import warnings
from itertools import product

import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import spdoe
from benchmarks.tuning.problems import TABLES, table

BASES = {
    "naive Bayes": GaussianNB(),
    "random forest": RandomForestClassifier(random_state=0),
    "SVC": make_pipeline(StandardScaler(), SVC()),
    "5-NN": make_pipeline(StandardScaler(), KNeighborsClassifier()),
}
THEIRS, OURS = ["sigmoid", "isotonic", "temperature"], ["softmax", "beta", "dirichlet"]


def one_split(name, base, seed):
    warnings.simplefilter("ignore")
    X, y = table(name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    X_fit, X_rest, y_fit, y_rest = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
    frozen = FrozenEstimator(clone(BASES[base]).fit(X_fit, y_fit))
    ways = {"cross-fitted": (BASES[base], X, y), "frozen": (frozen, X_rest, y_rest)}
    for way, (estimator, *rows) in ways.items():
        row = {"way": way, "base": base, "table": name}
        for method in THEIRS + OURS:
            make = spdoe.ScaledClassifier if method in OURS else CalibratedClassifierCV
            found = make(estimator, method=method).fit(*rows).predict_proba(X_test)
            row[method] = spdoe.measure(found, y_test).brier
        yield row


def main():
    cases = product([name for names in TABLES.values() for name in names], BASES, range(5))
    done = Parallel(-1)(delayed(lambda case: list(one_split(*case)))(case) for case in cases)
    found = pd.DataFrame([row for rows in done for row in rows])
    print(f"| Scaling | Classifier | {' | '.join(THEIRS + OURS)} | Against the best of the three |")
    print("|---" * 9 + "|")
    for way, rows in found.groupby("way"):
        for base, part in [*rows.groupby("base", sort=False), ("all four", rows)]:
            means = part[THEIRS + OURS].mean()
            gain = f"{means['dirichlet'] / means[THEIRS].min() - 1:+.1%}".replace("-", "−")
            print(f"| {way} | {base} | {' | '.join(f'{m:.4f}' for m in means)} | {gain} |")


if __name__ == "__main__":
    main()
