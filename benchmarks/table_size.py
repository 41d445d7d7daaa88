"""Time a study of a CSV file as its rows grow, beside a plain scikit-learn loop over as many fits.

python -m benchmarks.table_size
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.measured import spdoe_command
from tests.helpers import blobs

STUDY = """
replicates: 3
data: {file: table.csv, target: y}
factors: {label_noise: [0, 0.2], missing: [0, 0.2], test_offset: [0, 0.5]}
classifiers: [lda, logistic, fisher]
"""
FITS_EACH = 3 * 8


def plain(path):
    """Only reading, fitting and counting errors: no faults, scaling or report."""
    start, table = perf_counter(), pd.read_csv(path)
    for model in (LinearDiscriminantAnalysis(), LogisticRegression(), RidgeClassifier()):
        splits = ShuffleSplit(FITS_EACH, test_size=0.25, random_state=0)
        cross_val_score(
            make_pipeline(StandardScaler(), model), table.drop(columns="y"), table.y, cv=splits
        )
    return perf_counter() - start


def main():
    print("| Rows | Seconds | Peak MB | Plain loop, seconds |\n" + "|---" * 4 + "|")
    for rows in (300, 10_000, 100_000):
        with TemporaryDirectory() as name:
            folder = Path(name)
            blobs(rows, columns=20).round(4).to_csv(folder / "table.csv", index=False)
            (folder / "study.yaml").write_text(STUDY)
            options = ["--out", folder / "out", "--jobs", 1, "--no-report", "--quiet"]
            seconds, memory = spdoe_command("screen", folder / "study.yaml", *options)
            with threadpool_limits(1):
                print(
                    f"| {rows:,} | {seconds:.1f} | {memory:.0f} | "
                    f"{plain(folder / 'table.csv'):.1f} |"
                )


if __name__ == "__main__":
    main()
