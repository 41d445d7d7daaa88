"""Everything in a study that limits belief in its findings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import lack_of_fit, omitted_term
from spdoe.analysis.inference import LEVEL, across_replicates, holm
from spdoe.design.aliasing import aliases
from spdoe.design.terms import is_square
from spdoe.report.screen.alias_warnings import AliasWarning, remedy
from spdoe.report.screen.findings import Finding
from spdoe.report.words import change, count, listed, number, shared_settings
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
    shared = shared_settings(plan, (run - 1 for run in runs))
    where = _in_runs(runs)
    return f"{where}, all with {listed(shared, 4)}" if shared and len(runs) > 1 else where


def _in_runs(runs: list[int]) -> str:
    return f"in run{'s' * (len(runs) > 1)} {listed(runs)}"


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
        groups = list(failed.groupby("classifier", sort=False))
        parts = [
            f"{label} failed {count(len(rows), 'time')} {failed_under(result, rows)}: "
            f"“{shorten(rows['message'].mode()[0], 130, placeholder='…')}”"
            for label, rows in groups[:2]
        ]
        parts += [f"So did {listed(label for label, _ in groups[2:])}."] * (len(groups) > 2)
        yield Limit(
            "failed",
            f"{len(failed):,} of {len(results):,} fits failed.",
            f"{' '.join(parts)} Effects use only runs and replicates without a gap, so they can "
            "understate the harm.",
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
    mixed = aliases(result.study.plan.coded(), result.study.terms)
    mains = [term for term, others in mixed.items() if others and len(term) == 1]
    if mains and not warnings:
        yield Limit(
            "resolution",
            "Main effects are confounded with interactions.",
            f"The estimates of {listed(map(spell, mains))} include two-factor interactions. The "
            "data point to none in particular, but only a larger plan, such as a fold-over, can "
            "rule them out.",
        )
    active = [e for model in result.leading().values() for e in model.significant]
    if joint := [effect for effect in active if len(effect.term) > 1 and mixed[effect.term]]:
        term = max(joint, key=lambda effect: abs(effect.value)).term
        yield Limit(
            "resolution",
            "Interactions are confounded with each other.",
            f"The largest, {spell(term)}, stands also for {listed(map(spell, mixed[term]), 4)}. "
            + "The main effects are free of them." * (not mains),
        )


def _omitted(result: Screening) -> Iterator[Limit]:
    found, misses = defaultdict(list), {}
    for label, model in result.leading().items():
        if effect := omitted_term(model):
            found[effect.term].append((label, effect))
        elif miss := lack_of_fit(model):
            misses[label] = miss
    if found:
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
            f"{'curvature' if is_square(term) else 'interaction'}{alike}: {change(effect)} for "
            f"{label}. "
            + f"Other classifiers need {listed(rest, 4)}. " * bool(rest)
            + "Add it to analysis.model and run again; no classifier is refitted.",
        )
    if misses:
        label = max(misses, key=lambda label: misses[label])
        yield Limit(
            "lack-of-fit",
            f"The model fits {listed(misses)} only roughly.",
            f"It misses a run's mean by up to {number(misses[label], 4)} ({label}), more than "
            "noise "
            "explains. Trust the direction of its effects more than its fitted values.",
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
        verdict = f" It loses significantly to {listed(labels)}, {_in_runs(sorted(runs))}."
    else:
        verdict = " No single run shows a significant loss." * bool(tests)
    yield Limit(
        "beaten-reference",
        f"The reference was beaten in {int((ratios > 1).sum()):,} of {len(ratios):,} fits.",
        f"The highest rCR is {number(ratios.max(), 4)}. {why}{verdict}",
    )
