"""The time and memory of `spdoe.diagnose`, in passes of a default LightGBM over the same batch.

Each size runs in a new process, and times are CPU seconds. The reference is as large as the batch.
The batch is clean, or has two faults on top of a change of population. The memory is the rise of
the process's peak over what it held before the call, which only Linux lets us measure.
"""

import re
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import process_time

import numpy as np

from benchmarks.diagnosis import shifts
from benchmarks.diagnosis.damage import Damage
from benchmarks.stress_speed import TRAINED, table_of

#: The rows and the columns.
SIZES = {
    "target": [(100_000, 50)],
    "rows": [(rows, 50) for rows in (25_000, 50_000, 100_000, 200_000, 400_000)],
    "columns": [(25_000, columns) for columns in (25, 50, 100, 200)],
}
DAMAGES = (
    Damage("units", ("x0",), 12, 0.3, None, 0),
    Damage("missing", ("x2",), None, 0.5, None, 1),
)


def _megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def _timed(call):
    start = process_time()
    return call(), process_time() - start


def measure(rows, columns, damaged):
    from lightgbm import LGBMClassifier

    import spdoe

    table = table_of("clusters", TRAINED + 3 * rows, columns)
    training, reference, pool = table[:TRAINED], table[TRAINED:][:rows], table[TRAINED + rows :]
    model = LGBMClassifier(verbose=-1).fit(training.drop(columns="y"), training.y)
    batch, _ = shifts.draw(pool, rows, "column" if damaged else "", np.random.default_rng(0))
    batch = batch.drop(columns="y")
    for damage in DAMAGES if damaged else ():
        batch = damage.apply(batch)
    one_pass = np.median([_timed(lambda: model.predict_proba(batch))[1] for _ in range(3)])
    # A small call first loads the modules.
    spdoe.diagnose(model, reference[:1000], batch[:1000], "y", jobs=1)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    held = _megabytes("VmRSS")
    result, seconds = _timed(lambda: spdoe.diagnose(model, reference, batch, "y", jobs=1))
    faults = result.causes.query("fault != 'population'")
    found = (faults.fault + " " + faults.column).unique()
    return (
        f"| {rows:,} × {columns} | {'damaged' if damaged else 'clean'} | {one_pass:.2f} | "
        f"{seconds:.1f} | {seconds / one_pass:.1f} | {1e6 * seconds / (rows * columns):.2f} | "
        f"{_megabytes('VmHWM') - held:,.0f} | {', '.join(found)} |"
    )


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(SIZES), help=", ".join(SIZES))
    sizes = dict.fromkeys(size for group in parser.parse_args().groups for size in SIZES[group])
    print("| Size | Batch | One pass | spdoe | Passes | µs per cell | MB | Faults found |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as other:
        for size in sizes:
            for damaged in (False, True) if size in SIZES["target"] else (True,):
                print(other.submit(measure, *size, damaged).result(), flush=True)


if __name__ == "__main__":
    main()
