"""Measure how often the 95% intervals cover, in the real simulator.

    python benchmarks/coverage.py [--pool 400] [--studies 2000]

One long run of pb7.yaml gives a pool of replicates, whose mean effects stand for the truth. Studies
of ten replicates are drawn from the pool with replacement and analysed both ways.
"""

import argparse
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

import spdoe
from spdoe.analysis.effects import fit_response
from spdoe.design.terms import model_terms

STUDY = Path(__file__).parent.parent / "designs" / "pb7.yaml"


def coverage(coded, pool, errors, studies):
    """Return the share of studies in which each factor's interval holds the pool's effect."""
    rng, terms = np.random.default_rng(0), model_terms("linear", coded.shape[1])
    truth = fit_response(coded, terms, pool).effects
    hits = []
    for _ in range(studies):
        found = fit_response(coded, terms, pool[:, rng.integers(pool.shape[1], size=10)], errors)
        hits.append([e.low <= truth[term].value <= e.high for term, e in found.effects.items()])
    return 100 * np.mean(hits, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pool", type=int, default=400)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--classifiers", nargs="+", default=["lda", "qda", "tree", "nb", "knn"])
    options = parser.parse_args()

    study = YAML(typ="safe").load(STUDY) | {"classifiers": options.classifiers}
    results = spdoe.screen(study, replicates=options.pool).results
    coded = spdoe.design.plackett_burman(7, generator=study["design"]["generator"]).to_numpy()
    print("| Classifier | Spread of the runs | Across replicates | Pooled |\n" + "|---" * 4 + "|")
    for name in options.classifiers:
        own = results[results.classifier == name]
        pool = own.pivot(index="run", columns="replicate", values="rCR").to_numpy()
        rates = [coverage(coded, pool, e, options.studies) for e in ("replicates", "pooled")]
        cells = [f"{r.mean():.1f}% ({r.min():.1f} to {r.max():.1f})" for r in rates]
        spread = pool.std(axis=1)
        print(f"| {name} | {spread.min():.3f} to {spread.max():.3f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
