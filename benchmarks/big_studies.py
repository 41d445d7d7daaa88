"""How a screening scales with workers and with its size.

python -m benchmarks.big_studies workers|size
"""

import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil

from benchmarks.measured import spdoe_command
from spdoe.inputs.document import as_yaml

PB7 = Path(__file__).parent.parent / "designs/pb7.yaml"
CHEAP = {
    "data": {"simulate": "garczarek", "test_size": 30},
    "design": {"type": "full"},
    "factors": {"train_size": [90, 45], "kurtosis": [3, 5]},
    "classifiers": ["lda"],
    "reference": "none",
}


def ask(folder, query):
    with closing(sqlite3.connect(f"file:{folder}/store.sqlite?mode=ro", uri=True)) as store:
        return store.execute(query).fetchone()[0]


def workers(root):
    times = []
    for jobs in (1, 2):
        out = root / str(jobs)
        words = "--replicates", 100, "--jobs", jobs, "--no-report", "-q", "--out", out
        times.append(spdoe_command("screen", PB7, *words)[0])
        fitting = ask(out, "SELECT sum(seconds) FROM fits") / jobs
        print(f"{jobs}: {times[-1]:.1f} s, of which {1 - fitting / times[-1]:.1%} is not fitting")
    print(f"Two are {times[0] / times[1]:.2f} times as fast.")


def size(root):
    (study := root / "cheap.yaml").write_text(as_yaml(CHEAP))
    print(
        "| Fits | Seconds | Parent's MB at 10%, 50% and 95% of the fits | HTML, PDF in MB |\n"
        + "|---" * 4
        + "|"
    )
    for fits in (10_000, 100_000):
        out, marks, memory = root / str(fits), [0.1, 0.5, 0.95], []
        words = ["screen", study, "--replicates", fits // 4, "-q", "--out", out]
        start = perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "spdoe", *map(str, words)])
        while marks and process.poll() is None:
            sleep(0.3)
            with suppress(sqlite3.Error, TypeError):
                if ask(out, "SELECT max(rowid) FROM fits") >= marks[0] * fits:
                    memory.append(f"{psutil.Process(process.pid).memory_info().rss / 1e6:.0f}")
                    marks.pop(0)
        assert process.wait() == 0
        sizes = (f"{(out / f'report.{kind}').stat().st_size / 1e6:.2f}" for kind in ("html", "pdf"))
        print(
            f"| {fits:,} | {perf_counter() - start:.0f} | {', '.join(memory)} | "
            f"{', '.join(sizes)} |"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        {"workers": workers, "size": size}[sys.argv[1]](Path(folder))
