"""The time of `spdoe stress` beside the model's own, and its memory on a million rows."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import joblib
from lightgbm import LGBMClassifier

from benchmarks.measured import spdoe_command
from benchmarks.planted import with_pair


def own_seconds(model, X, threads):
    times = []
    for _ in range(7):
        start = perf_counter()
        model.predict_proba(X, num_threads=threads)
        times.append(perf_counter() - start)
    return sorted(times)[3]


def main():
    table = with_pair(1_050_000, 50, 0)[0].round(4)
    X = table.drop(columns="y")
    model = LGBMClassifier(verbose=-1).fit(X[-50_000:], table.y[-50_000:])
    with TemporaryDirectory() as name:
        folder = Path(name)
        joblib.dump(model, folder / "model.pkl")
        for rows, file in ((100_000, "csv"), (1_000_000, "csv"), (1_000_000, "parquet")):
            path, out = folder / f"{rows}.{file}", folder / f"{file}-{rows}"
            getattr(table[:rows], f"to_{file}")(path, index=False)
            words = "stress", folder / "model.pkl", path, "--target", "y", "--out", out
            seconds, memory = spdoe_command(*words, "--no-report", "--quiet", "--jobs", 2)
            passes = json.loads((out / "summary.json").read_text())["passes"]["all"]
            own = passes * own_seconds(model, X[:100_000], 2)
            print(
                f"{rows:,} rows of {file}: {passes} passes in {seconds:.0f} s, which is "
                f"{seconds / own:.2f} times the model's own {own:.0f} s; {memory:,.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
