"""Time `spdoe score`, with both reports, as the rows of a CSV file grow.

    python -m benchmarks.score_size

The memberships are written at full precision. Beside it is pandas reading the file, with
scikit-learn's isotonic scaling of each class in ten folds and its Brier score and log loss.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import cross_val_predict

from benchmarks.measured import spdoe_command
from tests.helpers import predictions


def write(path, rows, classes):
    predictions(rows, "abcdefghij"[:classes]).to_csv(path, index=False)


def plain(path):
    start, table = perf_counter(), pd.read_csv(path)
    y, isotonic = table.pop("y"), IsotonicRegression(out_of_bounds="clip")
    scaled = [cross_val_predict(isotonic, table[c], y == c, cv=10) + 1e-9 for c in table]
    for m in (table, np.transpose(scaled / np.sum(scaled, axis=0))):
        brier_score_loss(y, m), log_loss(y, m)
    return perf_counter() - start


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so this process has to stay small."""
    return Parallel(2)([delayed(function)(*arguments)])[0]


def main():
    print("| Classes | Rows | File | Time | Peak memory | Plain |\n" + "|---" * 6 + "|")
    for classes in (3, 10):
        for rows in (100_000, 1_000_000):
            with TemporaryDirectory() as folder:
                path = Path(folder, "memberships.csv")
                apart(write, path, rows, classes)
                seconds, memory = spdoe_command(
                    "score", path, "--target", "y", "--out", folder, "-q"
                )
                cells = f"{path.stat().st_size / 1e6:.0f} MB | {seconds:.0f} s | {memory:.0f} MB"
                print(
                    f"| {classes} | {rows:,} | {cells} | {apart(plain, path):.1f} s |", flush=True
                )


if __name__ == "__main__":
    main()
