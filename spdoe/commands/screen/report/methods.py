"""A screening, described for the methods section of a paper."""

from collections.abc import Iterable
from typing import Any

from spdoe.commands.screen.report.guide import errors_in_words
from spdoe.commands.screen.report.summary import Summary
from spdoe.design.factors import Factor
from spdoe.design.terms import is_square
from spdoe.report.measures import decision_rule, with_code
from spdoe.report.sections import software
from spdoe.report.words import count, level, listed, model_name

_REFERENCES = {True: "the Bayes rule", False: "the Bayes rule of the training distribution"}


def methods(summary: Summary) -> str:
    result, study = summary.result, summary.result.study
    classifiers = listed((f"{label} ({about})" for label, about in study.classifiers.items()), 20)
    meanings = dict(
        zip((f.parent or f.name for f in study.plan.factors), study.meanings, strict=True)
    )
    plan = study.plan.whole()
    factors = listed(
        (
            f"{f.name} ({meanings[f.name]}: {_levels_run(f, values)})"
            for f, values in zip(plan.factors, zip(*plan.runs, strict=True), strict=True)
        ),
        30,
    )
    extra = (
        f", with {count(study.extra_runs, 'further run')} for single factors"
        if study.extra_runs
        else ""
    )
    others = (
        "with the other factors at their centre"
        if any(map(is_square, study.terms))
        else "averaged over the other factors"
    )
    sentences = [
        f"We studied {classifiers} on {study.data}.",
        f"We varied {factors} in a {study.plan.description}, with "
        f"{count(len(study.core.runs), 'run')}{extra}.",
        f"Each run was made in {count(study.replicates, study.replicate_noun)}, and all runs of "
        f"one {study.replicate_noun} shared their random numbers.",
        f"We measured {listed(with_code(study.measure(name)) for name in study.responses)}.",
        "The prefix r marks a measure that was divided by the value of "
        f"{_REFERENCES[study.reference == 'bayes']} on the same test rows."
        if any(study.measure(name).ratio_of for name in study.responses)
        else "",
        decision_rule(study.judging, study.classes),
        "Ac and AS were computed after beta scaling of the memberships (Garczarek 2002)."
        if any(study.measure(name).reads == "scaled" for name in study.responses)
        else "",
        f"For each classifier and measure we fitted a linear model with {model_name(study.terms)}. "
        f"An effect is the change from a factor's low level to its high level, {others}.",
        errors_in_words(result),
        f"We also tried {listed(remedy.name for remedy in study.remedies)} on the same rows and "
        "random numbers."
        if study.remedies
        else "",
        f"Of {len(result.results):,} fits, {failed:,} failed and were left out."
        if (failed := int((result.results["status"] == "failed").sum()))
        else "",
        software(study.seed, result.environments),
    ]
    return " ".join(filter(None, sentences))


def _levels_run(factor: Factor, values: Iterable[Any]) -> str:
    run = [level(value) for value in sorted(set(values), key=factor.code)]
    return " or ".join(run) if len(run) <= 5 else f"{len(run)} levels from {run[0]} to {run[-1]}"
