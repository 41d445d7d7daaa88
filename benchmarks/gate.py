"""How often a requirement passes when the truth lies exactly at its limit. 2.5% is the aim."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.special import ndtr

import spdoe
from benchmarks.planted import Formula, table_of

STUDIES, NEGATIVES = 300, 1000
#: The positive rows lie 2 and 1 standard deviations off in two columns.
AUC = float(ndtr(np.sqrt(5 / 2)))
REQUIRE = [
    {"measure": "roc_auc", "at_least": AUC},
    {"measure": "roc_auc", "under": "blank x1", "loses_at_most": AUC - float(ndtr(np.sqrt(2)))},
]


def passes(positives, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(positives + NEGATIVES) < positives
    table = table_of(rng.standard_normal((len(y), 2)) + np.outer(y, [2, 1]), y)
    keys = {"faults": ["blank"], "columns": ["x1"], "breaking_points": False, "require": REQUIRE}
    with warnings.catch_warnings(action="ignore"):
        result = spdoe.stress(Formula([2, 1]), table, "y", jobs=1, seed=seed, **keys)
    return result.requirements.status == "passed"


if __name__ == "__main__":
    print("| Positive rows | at_least | loses_at_most |")
    for positives in (10, 30, 100):
        shares = np.mean(Parallel(-1)(delayed(passes)(positives, s) for s in range(STUDIES)), 0)
        print(f"| {positives} |", *(f"{share:.1%} |" for share in shares), flush=True)
