"""Set the effects of designs/pb7-thesis.yaml beside Garczarek's Table 6.3.

    python benchmarks/thesis.py TABLE.csv [--seeds 2002 1 2 3 4]

TABLE.csv is the transcription of that table, ../shared/reference/thesis/table-6-3.csv. An effect
that the thesis leaves blank, as not significant, is compared with 0.
"""

import argparse
from pathlib import Path

import pandas as pd

import spdoe

STUDY = Path(__file__).parent.parent / "designs" / "pb7-thesis.yaml"
TERMS = ["Baseline", "TO", "K", "DP"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2002, 1, 2, 3, 4])
    parser.add_argument("--replicates", type=int, default=20)
    options = parser.parse_args()

    keys = ["response", "classifier"]
    thesis = pd.read_csv(options.table).rename(columns={"baseline": "Baseline"}).set_index(keys)
    thesis = thesis.loc[["rCR", "rAc", "rAS"]]
    results = [spdoe.screen(STUDY, seed=s, replicates=options.replicates) for s in options.seeds]
    ours = [r.effects.pivot(index=keys, columns="term", values="effect") for r in results]
    gaps = [(table - thesis[TERMS].fillna(0))[TERMS[1:]].abs().max(axis=1) for table in ours]
    worst = pd.concat(gaps, axis=1).max(axis=1)

    print(f"Thesis / ours with seed {options.seeds[0]}; largest gap over seeds {options.seeds}\n")
    print(f"| Response | Classifier | {' | '.join(TERMS)} | R² | Largest gap |\n{'|---' * 8}|")
    for (response, classifier), row in thesis.iterrows():
        mine = ours[0].loc[response, classifier]
        cells = [f"{row[term]:.3f} / {mine[term]:.3f}".replace("nan", "n.s.") for term in TERMS]
        r2 = results[0].summary["models"][classifier][response]["r2"]
        cells += [f"{row['R2']:.2f} / {r2:.2f}", f"{worst[response, classifier]:.3f}"]
        print(f"| {response} | {classifier} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
