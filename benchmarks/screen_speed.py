"""Time pb7 without its report, beside a plain scikit-learn script that only makes the fits.

    python -m benchmarks.screen_speed

It also times `spdoe report` beside that script, and `spdoe --help` beside `import sklearn`.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from benchmarks.measured import spdoe_command
from spdoe.simulate.streams import Streams
from tests.helpers import prepared

STUDY, ROUNDS = Path(__file__).parent.parent / "designs/pb7.yaml", 3


def seconds(*words):
    start = perf_counter()
    subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def cells():
    study, jobs, *_ = prepared("screen", STUDY)
    for trial in (job.work.args[0] for job in jobs if job.cache_key in study.cache_keys["lda"]):
        for replicate in range(1, study.replicates + 1):
            split = trial.source.split(trial.values, trial.faults, Streams(study.seed, replicate))
            yield from (split.X_train, split.y_train, split.X_test)


def beside(ours, theirs):
    ours, theirs = np.median(ours), np.median(theirs)
    return f"{ours:.2f} s beside {theirs:.2f} s: {ours / theirs:.2f}"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        np.savez(data := Path(folder, "cells.npz"), *cells())
        pairs = [
            (
                spdoe_command(
                    "screen", STUDY, "--no-report", "--jobs", 2, "-q", "--out", f"{folder}/{n}"
                )[0],
                seconds("-m", "benchmarks.plain_screen", data),
            )
            for n in range(ROUNDS)
        ]
        print("pb7:", beside(*zip(*pairs, strict=True)), np.round(pairs, 1).tolist())
        for title in ("the report", "the report again, unchanged"):
            times = [spdoe_command("report", f"{folder}/{n}", "-q")[0] for n in range(ROUNDS)]
            print(f"{title}:", beside(times, [plain for _, plain in pairs]))
    pairs = [(seconds("-m", "spdoe", "--help"), seconds("-c", "import sklearn")) for _ in range(9)]
    print("--help:", beside(*zip(*pairs, strict=True)))
