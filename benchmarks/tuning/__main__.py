"""Compare the searches on the same folds, box and budget.

    python -m benchmarks.tuning [thesis|wide|boosting] [--keep FOLDER]

It needs the tables in ../shared/data, and `pip install optuna torch lightgbm`. With --keep, the
other searches' results are saved there and not made again.
"""

import argparse
from itertools import product

import pandas as pd
from joblib import Memory, Parallel, delayed

from benchmarks.tuning.problems import PROBLEMS, TABLES
from benchmarks.tuning.runs import BUDGETS, OPEN_ENDED, SEEDS, run


def show(found, title):
    means = 100 * found.groupby(["method", "budget"])[["error", "held"]].mean()
    each = 100 * found.set_index(["method", "budget", "table", "seed"]).error.sort_index()
    methods, tpe = ["random", "grid", "TPE", "GP", "CCD"], means.error["TPE"]
    for n in BUDGETS:
        gap = each["CCD", n] - each["TPE", n]
        caught_up = tpe.index[tpe <= means.error["CCD", n] + 1e-9]
        cells = [f"{means.error[m, n]:.2f} ({means.held[m, n]:.2f})" for m in methods]
        cells.append(f"{gap.mean():+.2f} ± {gap.sem():.2f}")
        cells.append(str(caught_up[0]) if len(caught_up) else f"over {len(tpe)}")
        print(f"| {title} | {n} | {' | '.join(cells)} |".replace("-", "−"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="thesis", choices=PROBLEMS)
    parser.add_argument("--keep")
    options = parser.parse_args()
    kept = Memory(options.keep, verbose=0).cache(run)
    tables = [name for names in TABLES.values() for name in names]
    done = Parallel(-1)(
        delayed(run if method == "CCD" else kept)(options.problem, table, seed, method)
        for method, table, seed in product([*OPEN_ENDED, "grid", "CCD"], tables, SEEDS)
    )
    columns = ["table", "seed", "method", "budget", "error", "held"]
    found = pd.DataFrame([row for rows in done for row in rows], columns=columns)
    print("| Tables | Evaluations | Random | Grid | TPE | GP | CCD | CCD − TPE | TPE needs |")
    print("|---" * 9 + "|")
    for title, names in (TABLES | {"all ten": tables}).items():
        show(found[found.table.isin(names)], title)


if __name__ == "__main__":
    main()
