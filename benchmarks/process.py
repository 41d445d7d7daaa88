"""The simulated process behind the shipped examples `process-screening` and `process`.

python -m benchmarks.process    # writes their sheets of results to designs/
"""

from pathlib import Path

import numpy as np

import spdoe

DESIGNS = Path(__file__).parent.parent / "designs"


def truth(runs):
    """Return the mean yield and impurity. Stirring, the supplier and the pH do nothing."""
    heat, time = (runs["temperature"] - 178) / 12, (runs["time"] - 52) / 15
    dose = np.log2(runs["catalyst"] / 1.6)
    loss = 5 * heat**2 + 3 * time**2 + 2.5 * dose**2 + 2.5 * heat * time
    return 88 - loss, 2.6 + 0.9 * heat + 0.45 * time + 0.3 * heat * time - 0.1 * dose


def results(name):
    """Run an example's plan, with noise, a thermostat that misses, and one lost sample."""
    runs, rng = spdoe.plan(DESIGNS / f"{name}.yaml").runs, np.random.default_rng(2002)
    runs["temperature"] = (runs["temperature"] + rng.normal(0, 0.3, len(runs))).round(1)
    made, impure = truth(runs)
    runs["yield"] = (made + rng.normal(0, 0.8, len(runs))).round(1)
    if "impurity" in runs:
        runs["impurity"] = (impure + rng.normal(0, 0.1, len(runs))).round(2)
        runs.loc[6, "impurity"] = np.nan
    return runs


if __name__ == "__main__":
    for name in ("process-screening", "process"):
        results(name).to_csv(DESIGNS / f"{name}.csv", index=False, lineterminator="\n")
