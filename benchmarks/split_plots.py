"""Measure how often a split plot's tests reject a term that has no effect.

    python -m benchmarks.split_plots [--studies 2000]

The last column is the whole-plot test of an analysis that ignores the whole plots. The one before
it pools the two errors whenever the whole-plot variance is estimated as 0, as lmerTest does.
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

import spdoe
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Regression
from spdoe.analysis.split_plot import SplitPlot


def factors(hard, easy):
    return {
        name: {"levels": levels, "hard_to_change": i < len(hard)}
        for i, (name, levels) in enumerate(zip("ABCDEF", [*hard, *easy], strict=False))
    }


TWO = [-1, 1]
LIKE_CORROSION = {"factors": factors([list("abc")], [list("abcd")]), "replicates": 2}
#: Each plan file, and the number of runs that it loses.
PLANS = {
    "3 × 4 in 6 whole plots": (LIKE_CORROSION, 0),
    "The same, 2 runs lost": (LIKE_CORROSION, 2),
    "2³ in 4 whole plots": ({"factors": factors([TWO], [TWO] * 2), "replicates": 2}, 0),
    "Composite, 14 whole plots": (
        {
            "factors": factors([TWO], [TWO] * 2),
            "design": {"type": "central-composite", "alpha": 1, "whole_plots": 7},
            "replicates": 2,
        },
        0,
    ),
    "Optimal, 8 whole plots": (
        {
            "factors": factors([TWO], [TWO] * 2),
            "design": {"type": "optimal", "runs": 24, "whole_plots": 8},
        },
        0,
    ),
    "2⁵ once, by Lenth": (
        {
            "factors": factors([TWO] * 4, [TWO]),
            "design": {"type": "full"},
            "analysis": {"model": "every"},
        },
        0,
    ),
}


def blank(plan, lost):
    """Return the plan's model, with a response of zeros."""
    every = plan.get("analysis") == {"model": "every"}
    quality = spdoe.plan(plan | {"analysis": {}} if every else plan)._sheet.quality
    terms = tuple(quality.terms)
    if every:
        terms = tuple(t for n in range(1, 6) for t in combinations(range(5), n))
    kept = np.delete(np.arange(len(quality.coded)), [1, 10][:lost])
    return SplitPlot(
        quality.coding, quality.coded[kept], terms, np.zeros(len(kept)), quality.plots[kept]
    )


def rejections(model, ratio, rng):
    y = (
        rng.standard_normal(len(model.y))
        + ratio**0.5 * rng.standard_normal(model.plots.max() + 1)[model.plots]
    )
    fitted, last = replace(model, y=y), (len(model.coding.factors) - 1,)
    plain = Regression(model.coding, model.coded, model.terms, y).tests[0,].p
    whole, sub, both = (fitted.tests[term].p for term in ((0,), last, (0, *last)))
    pooled = plain if fitted.by_reml and not fitted.ratio else whole
    return np.less([whole, sub, both, pooled, plain], LEVEL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    studies, rng = parser.parse_args().studies, np.random.default_rng(0)
    print(
        "| Plan | Variance ratio | Whole-plot factor | Subplot factor | Their interaction | "
        "Pooled at 0 | Ignored |"
    )
    print("|---" * 7 + "|")
    for label, (plan, lost) in PLANS.items():
        model = blank(plan, lost)
        for ratio in (0, 1, 10):
            with threadpool_limits(1):
                shares = np.mean([rejections(model, ratio, rng) for _ in range(studies)], axis=0)
            print(f"| {label} | {ratio} | {' | '.join(f'{x:.1%}' for x in shares)} |", flush=True)


if __name__ == "__main__":
    main()
