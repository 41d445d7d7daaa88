"""Limits that come from what a classifier is measured against: guessing, and the Bayes rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spdoe.analysis.inference import INDEPENDENT, LEVEL, holm
from spdoe.report.caveat import Caveat
from spdoe.report.screen.findings import Finding
from spdoe.report.words import change, in_runs, listed, number
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import REFERENCE

#: From this share of the commonest class on, CR says little of the others.
_LOPSIDED = 0.85


def guessing(result: Screening) -> Iterator[Caveat]:
    """A classifier that has learnt nothing has nothing to lose, and would pass for robust."""
    study, idle = result.study, {}
    for label in result.leading():
        means = pd.DataFrame(result.values(label, "CR")).mean(axis=1)
        best = result.contrast("CR", {label: (means.index == means.idxmax()).astype(float)})
        if best and np.fmin(best.low, best.value) <= study.majority:
            idle[label] = number(best.value)
    guess = f"Always naming the commonest class gives a CR of {number(study.majority)}"
    if idle:
        yield Caveat(
            "guessing",
            f"{listed(idle)} may be no better than guessing.",
            f"{guess}, and even the best run ({listed(idle.values())}) does not clearly beat "
            "that. A small effect then does not show robustness: there is little to lose.",
        )
    elif study.majority >= _LOPSIDED and result.leading():
        yield Caveat(
            "guessing",
            "One class has most of the rows.",
            f"{guess}, so losing a rare class altogether costs little CR. results.csv has the "
            "local CR of each class.",
        )


def moving_reference(findings: list[Finding]) -> Iterator[Caveat]:
    moved = [finding for finding in findings if finding.mostly_the_reference]
    if moved and (first := moved[0]).reference:
        yield Caveat(
            "moving-reference",
            f"For {listed(f.classifier for f in moved)}, the ratio falls mostly because the Bayes "
            "rule gains.",
            f"With {first.factor} at {first.cause}, the rule's own {first.response[1:]} changes by "
            f"{change(first.reference)}. That is a gain missed, more than a loss suffered.",
        )


def beaten_reference(result: Screening) -> Iterator[Caveat]:
    study = result.study
    if study.reference is None:
        return
    ratios = result.results.loc[result.results["classifier"] != REFERENCE, "rCR"].dropna()
    if not (ratios > 1).any():
        return
    tests = {
        (label, run + 1): INDEPENDENT.estimate(row[~np.isnan(row)] - 1)
        for label in study.classifiers
        for run, row in enumerate(result.values(label, "rCR"))
        if np.sum(~np.isnan(row)) > 1
    }
    one_sided = np.array([test.p / 2 if test.value > 0 else 1 for test in tests.values()])
    real = [cell for cell, p in zip(tests, holm(one_sided), strict=True) if p < LEVEL]
    if study.reference == "bayes":
        why = "The exact Bayes rule is the best on average, but not on every finite test set."
    else:
        why = "It does not know of the deflection, so it is no upper bound."
    if real:
        labels, runs = (dict.fromkeys(column) for column in zip(*real, strict=True))
        verdict = f" It loses significantly to {listed(labels)}, {in_runs(sorted(runs))}."
    else:
        verdict = " No single run shows a significant loss." * bool(tests)
    yield Caveat(
        "beaten-reference",
        f"The reference was beaten in {int((ratios > 1).sum()):,} of {len(ratios):,} fits.",
        f"The highest rCR is {number(ratios.max(), 4)}. {why}{verdict}",
    )
