"""Does `spdoe dynamic` say what error its best rule will have on new cycles?

Usage: python -m benchmarks.best_rule [SERIES]

Each series has 6 cycles to learn from, 4 to validate on and 206 to test. The first 6 tested cycles
stand for a user's study, and the other 200 show the true error of the rule that those 6 choose.
"""

import sys
import warnings

import numpy as np

import spdoe
from spdoe.commands.dynamic.analysis import rates_after_choosing

SEEN = 6


def errors(gap: float, seed: int) -> tuple[float, float, float]:
    """Return the lowest error, the error that spdoe expects, and the true error."""
    means = {"a": [0, 0], "b": [gap, 0], "c": [0, gap]}
    study = {"seed": seed, "cycle": list(means), "simulate": {"means": means, "cycles": 216}}
    study |= {"validation": "learn-validate-test", "split": [6, 4, 206]}
    cycles = spdoe.dynamic(study | {"classifiers": ["lda", "nb"]}, jobs=1).cycles
    rates = cycles.pivot_table("error", ["classifier", "scaling", "decoder"], "cycle").to_numpy()
    seen, new = rates[:, :SEEN], rates[:, SEEN:]
    best = seen.mean(axis=1).argmin()
    return seen[best].mean(), rates_after_choosing(seen).mean(), new[best].mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    series = int(sys.argv[1]) if sys.argv[1:] else 100
    for gap in (0, 1.5):
        found = 100 * np.array([errors(gap, seed) for seed in range(series)])
        bias = found[:, :2] - found[:, 2:]
        mean, se = bias.mean(axis=0), bias.std(axis=0, ddof=1) / series**0.5
        print(
            f"gap {gap}: true error {found[:, 2].mean():.1f}%; bias of the lowest error "
            f"{mean[0]:+.1f} (SE {se[0]:.1f}), of the expected one {mean[1]:+.1f} (SE {se[1]:.1f})"
        )
