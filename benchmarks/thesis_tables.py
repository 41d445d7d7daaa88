"""Set 20 splits of the iris and glass tables beside Garczarek's Tables 5.1 and 5.2.

    python -m benchmarks.thesis_tables

Iris is cut into stratified halves, and 72 of the 214 rows of ../shared/data/glass.csv are drawn at
random, as in her section 5.8. The last column reads Ac and AS at her CR off straight lines through
the splits. Glass has a column that is constant in a class on some splits, so QDA gets a little
shrinkage there. k-NN has her k, and takes the columns in their own units.
"""

import numpy as np

import spdoe
from benchmarks.tuning.problems import DATA

#: CR, Ac and AS.
THESIS = {
    "iris": {
        "qda": (0.97, 0.93, 0.95), "lda": (0.96, 0.91, 0.93), "knn": (0.96, 0.89, 0.94),
        "nb": (0.95, 0.87, 0.91), "tree": (0.95, 0.84, 0.92), "nn": (0.92, 0.77, 0.88),
    },
    "glass": {
        "tree": (0.85, 0.55, 0.72), "knn": (0.83, 0.55, 0.75), "nn": (0.67, 0.32, 0.50),
        "qda": (0.67, 0.31, 0.34), "nb": (0.67, 0.27, 0.44), "lda": (0.65, 0.27, 0.41),
    },
}  # fmt: skip
STUDIES = {
    "iris": {"data": {"dataset": "iris", "test_size": 0.5}},
    "glass": {
        "data": {"file": DATA / "glass.csv", "target": "class", "test_size": 72},
        "stratified": False,
    },
}
PARAMS = {
    ("iris", "knn"): {"k": 3, "standardize": False},
    ("glass", "knn"): {"k": 1, "standardize": False},
    ("glass", "qda"): {"shrinkage": 0.001},
}


def main():
    print("| Table | Classifier | CR | Ac | AS | Ac, AS at her CR |\n" + "|---" * 6 + "|")
    for name, printed in THESIS.items():
        classifiers = {c: {"class": c, "params": PARAMS.get((name, c), {})} for c in printed}
        found = spdoe.compare(STUDIES[name], classifiers=classifiers, repeats=20, seed=2002).repeats
        for label, hers in printed.items():
            ours = found[(found.classifier == label) & (found.scaling == "beta")]
            cells = [
                f"{value:.2f} / {ours[m].mean():.3f} ± {ours[m].std():.3f}"
                for m, value in zip(("CR", "Ac", "AS"), hers, strict=True)
            ]
            lines = (np.polyval(np.polyfit(ours.CR, ours[m], 1), hers[0]) for m in ("Ac", "AS"))
            print(
                f"| {name} | {label} | {' | '.join(cells)} | "
                f"{', '.join(f'{v:.2f}' for v in lines)} |"
            )


if __name__ == "__main__":
    main()
