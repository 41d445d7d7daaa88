"""Each model format's AUC on the flights table: from `spdoe stress`, and from its own library.

Run it with the Python of an environment that has the wheel, its extras and skl2onnx.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.evaluation.test_model_formats import FORMATS, saved_as

FLIGHTS = Path(__file__).parents[2] / "shared/data/flights.csv"
TRAIN = 20_000


def main():
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    table = pd.read_csv(FLIGHTS).sample(frac=1, random_state=0)
    every, y = table.drop(columns=["flight_id", "date", "late"]), table.late.to_numpy()
    with TemporaryDirectory() as scratch:
        table[TRAIN:].to_csv(holdout := Path(scratch, "holdout.csv"), index=False)
        for name in (name for name, (_, save) in FORMATS.items() if save):
            # The linear pipelines take no gaps.
            X = every if "boost" in name or "lightgbm" in name else every.dropna(axis=1)
            trained, predicted = FORMATS[name][0](X[:TRAIN], y[:TRAIN], X[TRAIN:])
            model, expected = saved_as(name, trained, predicted, Path(scratch))
            words = model, holdout, "--target", "late", "--out", "out", "--no-report", "--quiet"
            start, command = perf_counter(), [sys.executable, "-m", "spdoe", "stress", *words]
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            seconds, summary = perf_counter() - start, Path(scratch, "out/summary.json")
            found = json.loads(summary.read_text())["clean"]["roc_auc"]["value"]
            own = roc_auc_score(y[TRAIN:], expected[:, 1])
            print(f"{name:18} {found:.6f}, its library {own:.6f}; {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
