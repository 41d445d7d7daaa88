"""Everything in a study that limits belief in its findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import omitted_term
from spdoe.analysis.inference import LEVEL, across_replicates, holm
from spdoe.design.aliasing import aliases
from spdoe.design.terms import is_square
from spdoe.report.screen.alias_warnings import AliasWarning, remedy
from spdoe.report.screen.findings import Finding
from spdoe.report.words import change, count, level, listed, number
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import REFERENCE


@dataclass(frozen=True)
class Limit:
    kind: str
    lead: str
    text: str


def limits(result: Screening, findings: list[Finding], warnings: list[AliasWarning]) -> list[Limit]:
    """Return the limits, the gravest first."""
    return [
        *_gaps(result),
        *_aliases(result, warnings),
        *_omitted(result),
        *_errors(result),
        *_moving_reference(findings),
        *_beaten_reference(result),
    ]


def failed_under(result: Screening, failed: pd.DataFrame) -> str:
    """Name the settings that all these fits share or, if there are none, their runs."""
    plan, runs = result.study.plan, sorted(set(failed["run"]))
    if len(runs) == len(plan.runs):
        return "in every run"
    shared = [
        f"{factor.name} = {level(values.pop())}"
        for i, factor in enumerate(plan.factors)
        if len(values := {plan.runs[run - 1][i] for run in runs}) == 1
    ]
    where = f"in run{'s' * (len(runs) > 1)} {listed(runs)}"
    return f"{where}, all with {listed(shared, 4)}" if shared and len(runs) > 1 else where


def _gaps(result: Screening) -> Iterator[Limit]:
    study, results = result.study, result.results
    if len(results) < study.fits:
        yield Limit(
            "unfinished",
            f"The study is unfinished: {len(results):,} of {study.fits:,} fits are done.",
            "The effects rest on its complete replicates. Run it again to go on.",
        )
    failed = results[results["status"] == "failed"]
    if len(failed):
        parts = [
            f"{label} failed {count(len(rows), 'time')}, {failed_under(result, rows)}"
            for label, rows in failed.groupby("classifier", sort=False)
        ]
        more = f"; {count(len(parts) - 3, 'other')} failed too" * (len(parts) > 3)
        reason = failed["message"].mode()[0]
        yield Limit(
            "failed",
            f"{len(failed):,} of {len(results):,} fits failed.",
            f"{'; '.join(parts[:3])}{more}. Most often: “{reason[:160]}{'…' * (len(reason) > 160)}” "
            "Effects use only runs and replicates without a gap, so they can understate the harm.",
        )
    warned = results[(results["status"] == "ok") & (results["message"] != "")]
    if len(warned):
        yield Limit(
            "warned",
            f"{count(len(warned), 'fit')} gave a warning.",
            f"They are of {listed(warned['classifier'].unique())}, and count like the others.",
        )
    undefined = results.loc[results["status"] == "ok", list(study.responses)].isna().any(axis=1)
    if undefined.any() and len(results) == study.fits:
        yield Limit(
            "undefined",
            f"{count(int(undefined.sum()), 'fit')} lack a ratio.",
            "The reference failed there or its value was not above 0. They are left out.",
        )


def _aliases(result: Screening, warnings: list[AliasWarning]) -> Iterator[Limit]:
    spell = result.study.spell
    if warnings:
        first = warnings[0]
        yield Limit("alias", first.lead, f"{first.text} {remedy(result, warnings).text}")
    if rest := warnings[1:]:
        pairs = [
            f"{spell(w.term)} with {spell(w.rival)} (for {listed(w.classifiers, 3)})" for w in rest
        ]
        yield Limit(
            "alias",
            "Other effects are in the same doubt.",
            f"The plan also confounds {listed(pairs, 4)}. See “The plan”.",
        )
    if not warnings:
        mixed = aliases(result.study.plan.coded(), result.study.terms)
        mains = [term for term, others in mixed.items() if others and len(term) == 1]
        joint = [term for term, others in mixed.items() if others and len(term) > 1]
        if mains:
            yield Limit(
                "resolution",
                "Main effects are confounded with interactions.",
                f"The estimates of {listed(map(spell, mains))} include two-factor interactions. "
                "None of a significant effect's is between two factors that are active themselves, "
                "but only a larger plan, such as a fold-over, can rule them out.",
            )
        elif joint:
            example = max(
                joint,
                key=lambda t: sum(
                    abs(m.effects[t].value) for m in result.leading().values() if t in m.effects
                ),
            )
            yield Limit(
                "resolution",
                "Interactions are confounded with each other.",
                f"{spell(example)}, for one, stands also for {listed(map(spell, mixed[example]), 4)}. "
                "The main effects are free of two-factor interactions.",
            )


def _omitted(result: Screening) -> Iterator[Limit]:
    found = defaultdict(list)
    for label, model in result.leading().items():
        if effect := omitted_term(model):
            found[effect.term].append((label, effect))
    if not found:
        return
    term = max(found, key=lambda term: max(abs(effect.value) for _, effect in found[term]))
    label, effect = max(found[term], key=lambda pair: abs(pair[1].value))
    spell = result.study.spell
    twins = [spell(other) for other, weight in effect.aliases.items() if abs(weight) == 1]
    alike = f" (or {listed(twins, 3)}, which the plan cannot tell from it)" * bool(twins)
    rest = [spell(other) for other in found if other != term]
    yield Limit(
        "omitted",
        f"The model lacks {spell(term)}.",
        f"For {listed(name for name, _ in found[term])} the runs show this "
        f"{'curvature' if is_square(term) else 'interaction'}{alike}: {change(effect)} for {label}. "
        + f"Other classifiers need {listed(rest, 4)}. "
        * bool(rest)
        + "The effects here are averages over it. Add it to analysis.model and run again; "
        "no classifier is refitted.",
    )


def _errors(result: Screening) -> Iterator[Limit]:
    models = result.leading()
    if single := [label for label, model in models.items() if model.method == "lenth"]:
        whose = "" if len(single) == len(models) else f" for {listed(single)}"
        yield Limit(
            "lenth",
            f"There is only one complete replicate{whose}.",
            "The intervals are Lenth's, which take most effects to be nil and all runs to be "
            "equally noisy. They are rough; two or more replicates give real ones.",
        )
    if pooled := {label: m for label, m in models.items() if m.method == "pooled"}:
        spreads = {label: m.observed.std(axis=1) for label, m in pooled.items()}
        ratios = {label: s.max() / s.min() for label, s in spreads.items() if s.min() > 0}
        evidence = ""
        if ratios:
            label = max(ratios, key=lambda label: ratios[label])
            evidence = (
                f" Here the spread differs up to {ratios[label]:.0f}-fold between runs ({label})."
            )
        yield Limit(
            "pooled",
            "The errors are pooled and the p values unadjusted.",
            f"That takes the runs to be independent and equally noisy, but they share their random "
            f"draws.{evidence} Remove errors: pooled for intervals that allow for both.",
        )


def _moving_reference(findings: list[Finding]) -> Iterator[Limit]:
    moved = [finding for finding in findings if finding.mostly_the_reference]
    if moved and (first := moved[0]).reference:
        yield Limit(
            "moving-reference",
            f"For {listed(f.classifier for f in moved)}, the ratio falls mostly because the Bayes "
            "rule gains.",
            f"With {first.factor} at {first.cause}, the rule's own {first.response[1:]} changes by "
            f"{change(first.reference)}. That is a gain missed, more than a loss suffered.",
        )


def _beaten_reference(result: Screening) -> Iterator[Limit]:
    study = result.study
    if study.reference is None:
        return
    ratios = result.results.loc[result.results["classifier"] != REFERENCE, "rCR"].dropna()
    if not (ratios > 1).any():
        return
    tests = {
        (label, run + 1): across_replicates(row[~np.isnan(row)] - 1)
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
        verdict = f" It loses significantly to {listed(labels)}, in run{'s' * (len(runs) > 1)} {listed(sorted(runs))}."
    else:
        verdict = " In no run does it lose significantly." * bool(tests)
    yield Limit(
        "beaten-reference",
        f"The reference was beaten in {int((ratios > 1).sum()):,} of {len(ratios):,} fits.",
        f"The highest rCR is {number(ratios.max(), 4)}. {why}{verdict}",
    )
