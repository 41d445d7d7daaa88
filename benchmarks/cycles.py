"""The thesis's chapter 7: its Tables 7.2 and 7.3, and the simulation of section 7.6.

python -m benchmarks.cycles ../shared/data/b3.csv
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import spdoe
from spdoe.sequence.decoders import DECODERS

RULES = [(c, s) for c in ("lda", "svm") for s in ("none", "beta", "softmax")]
#: Per cent, in the order of RULES and DECODERS, and then CRAKE's.
THESIS = {
    "all 13 predictors (Table 7.2)": (
        [],
        """47.84 53.91 50.79 47.66 46.61  54.66 56.58 51.15 46.05 47.27
           46.63 53.91 65.88 49.29 53.74  52.11 50.73 59.28 44.48 50.20
           49.05 49.39 61.19 36.15 49.22  50.61 50.73 58.54 38.57 42.33  42.04""",
    ),
    "L and LC (Table 7.3)": (
        ["L", "LC"],
        """43.56 47.32 53.34 33.27 35.81  41.36 51.95 54.48 41.19 50.09
           39.69 47.32 49.64 36.62 38.64  48.76 56.12 43.97 44.26 45.01
           53.45 58.08 64.13 52.24 54.26  46.74 56.12 50.57 47.38 49.40  44.93""",
    ),
}
PROCESSES = {"GLDA": ("lda", []), "GLDL": ("lda", ["L", "LC"]), "GCRA": ("crake", [])}
REPLICATES = 20


def errors(path, predictors, **keys):
    data = {"file": path, "target": "phase", "time": "quarter", "predictors": predictors}
    study = {"data": data, "cycle": [4, 1, 2, 3], "classifiers": ["lda", "svm", "crake"]} | keys
    result = spdoe.dynamic(study, jobs=1)
    table = 100 * result.errors.set_index(["classifier", "scaling", "decoder"]).error
    return table, result.summary["hidden_markov"]["violated"]


def beside_the_thesis(path):
    for title, (predictors, printed) in THESIS.items():
        ours, theirs = errors(path, predictors)[0], np.array(printed.split(), dtype=float)
        cells = [f"{a:.2f} ({b:.2f})" for a, b in zip(ours, theirs, strict=True)]
        print(f"\n| {title} | {' | '.join(DECODERS)} |\n" + "|---" * 6 + "|")
        for n, rule in enumerate(RULES):
            print(f"| {', '.join(rule)} | {' | '.join(cells[5 * n : 5 * n + 5])} |")
        print(f"| crake | | | | {cells[-1]} | |")
        print("\nMedian and largest gap:", np.quantile(abs(ours - theirs), [0.5, 1]).round(1))


def simulation(path):
    head = "Process;Design;lda static;lda sop;svm static;svm sop;Best other;CRAKE;sop beats static"
    print(f"\n| {head};CRAKE beats all;Warned |".replace(";", " | ") + "\n" + "|---" * 11 + "|")
    designs = {
        "leave one out": ({"cycles": 6}, {}),
        "learn, validate, test": (
            {"cycles": 6, "sequences": 20},
            {"validation": "learn-validate-test"},
        ),
    }
    for name, (model, predictors) in PROCESSES.items():
        for design, (size, keys) in designs.items():
            found = Parallel(n_jobs=-1)(
                delayed(errors)(
                    path, predictors, seed=seed, simulate={"model": model} | size, **keys
                )
                for seed in range(REPLICATES)
            )
            each = pd.DataFrame([table for table, _ in found]).dropna()
            crake, others = each["crake", "none", "sop"], each.drop(columns="crake", level=0)
            pairs = [(c, s, d) for c, s in (RULES[0], RULES[-1]) for d in ("static", "sop")]
            means = [*each[pairs].mean(), others.mean().min(), crake.mean()]
            wins = [(each[pairs[1]] < each[pairs[0]]).sum(), (crake < others.min(axis=1)).sum()]
            counts = [f"{n} of {len(each)}" for n in wins]
            print(
                f"| {name} | {design} | {' | '.join(f'{x:.1f}' for x in means)} | "
                f"{' | '.join(counts)} | {sum(warned for _, warned in found)} |"
            )


if __name__ == "__main__":
    beside_the_thesis(sys.argv[1])
    simulation(sys.argv[1])
