"""How often the interval of a breaking point holds the true one, which is known in closed form."""

import warnings
from argparse import ArgumentParser

import numpy as np
from joblib import Parallel, delayed

import spdoe
from benchmarks.planted import one_signal, true_breaking_point

GAP, LIMIT = 2.0, 0.05
CASES = (
    ("blank", "accuracy"), ("shuffle", "accuracy"), ("noise", "accuracy"), ("blank", "roc_auc"),
    ("noise", "roc_auc"),
)  # fmt: skip


def interval(command, fault, measure, rows, seed):
    table, model = one_signal(rows, GAP, seed)
    keys = {"measures": [measure], "matters_if": LIMIT, "seed": seed}
    with warnings.catch_warnings(action="ignore"):
        if command == "stress":
            found = spdoe.stress(model, table, "y", faults=[fault], columns=["x0"], jobs=1, **keys)
        else:
            factor = {
                "fault": fault,
                "columns": ["x0"],
                "levels": [0, 3 if fault == "noise" else 1],
            }
            keys |= {"factors": {"f": factor}, "classifiers": {"rule": {"fitted": model}}}
            keys |= {"data": {"file": table, "target": "y"}, "breaking_points": True}
            found = spdoe.screen(keys | {"replicates": 3}, jobs=1)
    row = found.breaking.iloc[0]
    return row.level_low, row.level_high


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    studies = parser.parse_args().studies
    settings = ("stress", 500), ("stress", 5000), ("screen", 2000)
    print("| Fault | Measure | True level |", *(f"{c}, {n:,} rows |" for c, n in settings))
    for fault, measure in CASES:
        truth, cells = true_breaking_point(fault, measure, GAP, LIMIT), []
        for command, rows in settings:
            each = (delayed(interval)(command, fault, measure, rows, s) for s in range(studies))
            low, high = np.array(Parallel(-1)(each)).T
            covered = (low <= truth) & ~(high < truth)
            cells.append(f"{covered.mean():.1%} ({np.nanmedian(high - low):.2f}) |")
        print(f"| {fault} | {measure} | {truth:.3f} |", *cells, flush=True)


if __name__ == "__main__":
    main()
