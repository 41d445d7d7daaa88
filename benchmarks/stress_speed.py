"""The time of `spdoe stress` beside the model's own, and its memory on a million rows."""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import joblib
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.measured import spdoe_command
from benchmarks.planted import with_pair

SIZES = 100_000, 1_000_000


def write_files(folder):
    table = with_pair(SIZES[-1] + 50_000, 50, 0)[0].round(4)
    train = table[SIZES[-1] :]
    model = LGBMClassifier(verbose=-1).fit(train.drop(columns="y"), train.y)
    joblib.dump(model, folder / "model.pkl")
    for rows in SIZES:
        table[:rows].to_csv(folder / f"{rows}.csv", index=False)


def own_seconds(folder):
    """Return the median time of one `predict_proba` of 100,000 rows on two threads."""
    model, times = joblib.load(folder / "model.pkl"), []
    X = pd.read_csv(folder / f"{SIZES[0]}.csv").drop(columns="y")
    for _ in range(15):
        start = perf_counter()
        model.predict_proba(X, num_threads=2)
        times.append(perf_counter() - start)
    return sorted(times)[7]


def main():
    # A child starts with its parent's peak memory, so this process must never hold a table.
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as other:
        other.submit(write_files, folder := Path(name)).result()
        for rows in SIZES:
            path, out = folder / f"{rows}.csv", folder / str(rows)
            words = "stress", folder / "model.pkl", path, "--target", "y", "--out", out
            seconds, memory = spdoe_command(*words, "--no-report", "--quiet", "--jobs", 2)
            passes = json.loads((out / "summary.json").read_text())["passes"]["all"]
            own = passes * other.submit(own_seconds, folder).result()
            print(
                f"{rows:,} rows in {path.stat().st_size / 1e6:.0f} MB: {passes} passes in "
                f"{seconds:.0f} s, or {seconds / own:.2f} times the model's own {own:.0f} s; "
                f"{memory:,.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
