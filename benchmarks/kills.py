"""Kill pb7 at random moments, and a Dask worker under it, and compare it with an undisturbed run.

python -m benchmarks.kills
"""

import filecmp
import sqlite3
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import numpy as np
import psutil

from benchmarks.big_studies import PB7, ask
from tests.helpers import loopback_cluster

KILLS, FITS, TABLES = 20, 1280, ["plan.csv", "results.csv", "effects.csv"]


def start(out, *more):
    words = ["screen", PB7, "--replicates", 20, "--no-report", "-q", "--out", out, *more]
    return subprocess.Popen(
        [sys.executable, "-m", "spdoe", *map(str, words)], stderr=subprocess.DEVNULL
    )


def reach(process, out, fits):
    """Wait until the store holds so many fits, and give their number."""
    while process.poll() is None:
        sleep(0.1)
        with suppress(sqlite3.Error):
            if (done := ask(out, "SELECT count(*) FROM fits")) >= fits:
                return done
    raise RuntimeError("The study ended before its kill.")


def killed(out):
    """Kill, terminate or interrupt the parent, each time after killing one of its workers."""
    rng, counts = np.random.default_rng(0), []
    for n, fits in enumerate(np.sort(rng.integers(0.9 * FITS, size=KILLS))):
        process = start(out)
        reach(process, out, fits)
        sleep(rng.uniform(0, 0.5))
        with suppress(IndexError, psutil.Error):
            psutil.Process(process.pid).children()[-1].kill()
        sleep(rng.uniform(0, 0.5))
        assert process.poll() is None, "The study ended before its kill."
        process.send_signal((9, 9, 15, 2)[n % 4])
        assert process.wait() != 0, "The study outlived its kill."
        counts.append(ask(out, "SELECT count(*) FROM fits"))
    return f"{KILLS} kills, after {counts} fits", start(out).wait()


def on_a_cluster(out):
    with loopback_cluster(2) as cluster:
        process = start(out, "--scheduler", cluster.scheduler_address)
        done = reach(process, out, FITS // 3)
        psutil.Process(cluster.workers[0].pid).kill()
        return f"a Dask worker killed after {done} of {FITS:,} fits", process.wait()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        start(calm := Path(folder, "calm")).wait()
        for disturb in (killed, on_a_cluster):
            what, status = disturb(out := Path(folder, disturb.__name__))
            same = filecmp.cmpfiles(calm, out, TABLES, shallow=False)[0]
            print(f"{what}: exit status {status}; the same bytes in {same}")
