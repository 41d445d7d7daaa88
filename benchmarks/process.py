"""The simulated processes behind the shipped examples of ordinary experiments.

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


def cakes():
    """Bake the split plot. Every setting of the oven has an error of its own."""
    runs, rng = spdoe.plan(DESIGNS / "split-plot.yaml").runs, np.random.default_rng(2002)
    hot, sweet = (runs["oven"] - 177.5) / 12.5, (runs["sugar"] - 200) / 50
    flour = runs["flour"].map({"wheat": 0, "spelt": 1.5, "rye": 1.7})
    batch = rng.normal(0, 0.9, runs["batch"].max() + 1)[runs["batch"]]
    mean = 24 - 0.5 * hot + flour + 0.8 * sweet + 0.4 * hot * sweet
    return runs.assign(moisture=(mean + batch + rng.normal(0, 0.6, len(runs))).round(1))


def drinks():
    """Taste the blends. Lime helps, but only beside mango."""
    runs, rng = spdoe.plan(DESIGNS / "mixture.yaml").runs, np.random.default_rng(2002)
    apple, mango, lime = (runs[name] / 100 for name in ("apple", "mango", "lime"))
    mean = (
        55 * apple
        + 48 * mango
        - 70 * lime
        + 60 * apple * mango
        + 160 * apple * lime
        + 260 * mango * lime
    )
    return runs.assign(liking=(mean + rng.normal(0, 1, len(runs))).round(1))


SHEETS = {
    "process-screening": lambda: results("process-screening"),
    "process": lambda: results("process"),
    "split-plot": cakes,
    "mixture": drinks,
}

if __name__ == "__main__":
    for name, make in SHEETS.items():
        make().to_csv(DESIGNS / f"{name}.csv", index=False, lineterminator="\n")
