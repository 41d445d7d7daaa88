"""The time and memory of `spdoe stress`, beside scikit-learn's `permutation_importance`.

Every figure comes from a new process that uses all cores, and reads the model and a CSV file.
"""

import json
import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.measured import python_command, spdoe_command

#: The model, the kind of table, its rows and its columns.
CASES = {
    "peer": [("lightgbm", "graded", 60_000, 40), ("lightgbm", "clusters", 60_000, 40)],
    "cheap": [("logistic", "graded", 50_000, 10)],
    "small": [("lightgbm", "clusters", 2000, 20), ("forest", "clusters", 2000, 20)],
    "wide": [("lightgbm", "clusters", 10_000, columns) for columns in (62, 125, 250, 500)],
    "long": [("lightgbm", "clusters", 1_000_000, 40)],
}
TRAINED = 20_000


def table_of(kind, rows, columns):
    """In a graded table every column matters, the j-th in proportion to 1 / j ** 0.8."""
    import numpy as np
    import pandas as pd
    from scipy.special import expit
    from sklearn.datasets import make_classification

    if kind == "clusters":
        X, y = make_classification(rows, columns, n_informative=10, flip_y=0.1, random_state=0)
    else:
        rng = np.random.default_rng(0)
        Z = rng.normal(size=(rows, columns))
        weights = 1.2 * rng.choice([-1, 1], columns) / np.arange(1, columns + 1) ** 0.8
        y = rng.random(rows) < expit(Z @ weights + 0.5 * Z[:, 0] * Z[:, 1] - 1)
        X = Z * rng.uniform(1, 5, columns) + rng.uniform(0, 20, columns)
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y.astype(int))


def write_files(folder, model, kind, rows, columns):
    import joblib
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    table = table_of(kind, rows + TRAINED, columns)
    estimator = {
        "lightgbm": LGBMClassifier(verbose=-1),
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(min_samples_leaf=5, n_jobs=-1, random_state=0),
    }[model]
    train = table[rows:]
    joblib.dump(estimator.fit(train.drop(columns="y"), train.y), folder / "model.pkl")
    table[:rows].to_csv(folder / "rows.csv", index=False)


def time_one_call(what, folder):
    """Write the seconds of one call from Python, without the imports and the reading."""
    import joblib
    import pandas as pd
    from sklearn.inspection import permutation_importance

    import spdoe

    model, table = joblib.load(folder / "model.pkl"), pd.read_csv(folder / "rows.csv")
    stress, start = spdoe.stress, perf_counter()
    if what == "stress":
        stress(model, table, "y")
    else:
        permutation_importance(model, table.drop(columns="y"), table.y)
    (folder / "seconds").write_text(str(perf_counter() - start))


def from_python(what, folder):
    python_command("-m", "benchmarks.stress_speed", "--one", what, folder)
    return float((folder / "seconds").read_text())


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(CASES), help=", ".join(CASES))
    print("| Model | Table | Faults | Peer | Python | Ratio | Command | With reports | MB |")
    # A child starts with its parent's peak memory, so this process must never hold a table.
    with ProcessPoolExecutor(1) as other:
        for case in (case for group in parser.parse_args().groups for case in CASES[group]):
            with TemporaryDirectory() as name:
                other.submit(write_files, folder := Path(name), *case).result()
                model, kind, rows, columns = case
                # The peer would take a quarter of an hour on a million rows.
                peer = from_python("peer", folder) if rows < 10**6 else float("nan")
                ours = from_python("stress", folder)
                words = (
                    "stress",
                    folder / "model.pkl",
                    folder / "rows.csv",
                    "--target",
                    "y",
                    "--quiet",
                )
                plain, memory = spdoe_command(*words, "--out", folder / "a", "--no-report")
                whole = spdoe_command(*words, "--out", folder / "b")[0]
                faults = json.loads((folder / "a/summary.json").read_text())["passes"]["scan"]
                print(
                    f"| {model} | {kind}, {rows:,} × {columns} | {faults:,} | {peer:.1f} | "
                    f"{ours:.1f} | {ours / peer:.2f} | {plain:.1f} | {whole:.1f} | {memory:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        time_one_call(sys.argv[2], Path(sys.argv[3]))
    else:
        main()
