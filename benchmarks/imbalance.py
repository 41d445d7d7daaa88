"""Run the example `imbalance`, and give the medians that van den Goorbergh and others report.

python -m benchmarks.imbalance [--out FOLDER]
"""

import argparse
from pathlib import Path

import pandas as pd
from scipy.special import logit

import spdoe

STUDY = Path(__file__).parent.parent / "designs" / "imbalance.yaml"
MEASURES = ["roc_auc", "calibration_intercept", "calibration_slope"]


def medians(result):
    """Return each measure's median over the replicates, by event fraction, run and remedy."""
    fits = pd.concat([result.results.assign(remedy="none"), result.remedy_results])
    fits["fraction"] = fits.run.map(result.plan.set_index("run")["event fraction"])
    return fits.groupby(["fraction", "remedy", "run"])[MEASURES].median()


def span(values, digits):
    return f"{values.min():.{digits}f} to {values.max():.{digits}f}".replace("-", "−")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out")
    result = spdoe.screen(STUDY, out=parser.parse_args().out, report=False)
    print(f"{result.summary['replicates']} replicates, {result.scenarios.failures.sum()} failures")
    print("| Events | Remedy | Intercept | Slope | AUC less that without a remedy |")
    print("|---" * 5 + "|")
    for fraction, rows in medians(result).groupby("fraction"):
        rows = rows.droplevel("fraction")
        for remedy in ("none", "undersample", "oversample", "smote"):
            auc, intercept, slope = (rows.loc[remedy][measure] for measure in MEASURES)
            gain = span(auc - rows.loc["none"].roc_auc, 3) if remedy != "none" else ""
            print(
                f"| {fraction:.0%} | {remedy} | {span(intercept, 2)} | {span(slope, 2)} | {gain} |"
            )
        print(f"In large samples, balancing gives an intercept of {logit(fraction):.2f}.")


if __name__ == "__main__":
    main()
