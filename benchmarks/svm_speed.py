"""Time 25 evaluations of the built-in SVM beside GridSearchCV(SVC()) with 25 points, on one thread.

    python -m benchmarks.svm_speed

All search the thesis's box in five folds of the same 1,000 rows, and refit the best point. `tune`
gets 100 more rows as a test file, and also fits the untuned machine and analyses its search. Given
the 1,000 rows alone, it keeps a quarter of them from the search, and so has less to do.
"""

from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import spdoe
from spdoe.estimators.svm import SVM, thesis_box
from spdoe.simulate.streams import Streams
from tests.helpers import thesis_sample

ROWS, REPEATS = 1000, 3


def tables():
    sample = thesis_sample(6, Streams(0, 1), train_size=1100)[0]
    yield "the simulator's", sample.X_train, sample.y_train
    yield "digits", *load_digits(return_X_y=True)
    for classes in (2, 3):
        made = make_classification(1100, 20, n_informative=8, n_classes=classes, random_state=0)
        yield "make_classification", *made


def searches(X, y):
    frame, box = pd.DataFrame(X).add_prefix("x").assign(y=y), thesis_box(X.shape[1])
    data = {"file": frame[:ROWS], "test_file": frame[ROWS : ROWS + 100], "target": "y"}
    grid = {"C": np.geomspace(*box["C"], 5), "gamma": 0.5 / np.geomspace(*box["sigma2"], 5)}
    ranges = {name: loguniform(*ends) for name, ends in box.items()}
    rows = scale(X[:ROWS]), y[:ROWS]
    return [
        partial(GridSearchCV(SVC(), grid).fit, *rows),
        partial(spdoe.tune, {"data": data, "evaluations": 25}, jobs=1),
        partial(
            spdoe.tune, {"data": {"file": frame[:ROWS], "target": "y"}, "evaluations": 25}, jobs=1
        ),
        partial(spdoe.CCDSearchCV(SVM(), ranges, n_iter=25).fit, *rows),
    ]


def main():
    head = ["`GridSearchCV(SVC())`", "`tune`", "`tune`, a quarter held out", "`CCDSearchCV(SVM())`"]
    print(f"| Table | Classes | Predictors | {' | '.join(head)} |")
    print("|---" * 7 + "|")
    for name, X, y in tables():
        each = searches(X, y)
        with threadpool_limits(1):
            grid, *ours = np.min([[timeit(f, number=1) for f in each] for _ in range(REPEATS)], 0)
        cells = " | ".join(f"{seconds:.2f} s ({seconds / grid:.2f})" for seconds in ours)
        print(f"| {name} | {len(set(y))} | {X.shape[1]} | {grid:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
