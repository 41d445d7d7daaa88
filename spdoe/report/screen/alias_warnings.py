"""Warn of effects that may be an interaction in disguise, and name the runs that would tell."""

from collections import defaultdict
from dataclasses import dataclass

from spdoe.analysis.doubts import Confusion, confusions
from spdoe.design.aliasing import settling_fold
from spdoe.design.factors import Plan
from spdoe.design.plans import MAX_RUNS
from spdoe.design.terms import Term
from spdoe.report.words import change, count, listed, number
from spdoe.studies.screen.result import Screening


@dataclass(frozen=True)
class AliasWarning:
    term: Term
    rival: Term
    classifiers: list[str]
    lead: str
    text: str


@dataclass(frozen=True)
class Remedy:
    text: str
    #: The runs to add, if a fold-over does it.
    runs: Plan | None = None


def alias_warnings(result: Screening) -> list[AliasWarning]:
    """Return a warning per set of confused factors in the first response, the weightiest first."""
    models, spell = result.leading(), result.study.spell
    groups: dict[frozenset[int], list[tuple[str, Confusion]]] = defaultdict(list)
    for label, model in models.items():
        for found in confusions(model):
            groups[frozenset(found.term + found.rival)].append((label, found))

    def size(term: Term) -> float:
        return sum(abs(e.value) for m in models.values() for e in m.significant if e.term == term)

    ranked = []
    for members in groups.values():
        # K = -TO:DP also means TO = -K:DP and DP = -TO:K. The term that does least across all
        # classifiers is the likeliest to be the interaction.
        suspect = min((found for _, found in members), key=lambda found: size(found.term))
        labels = [
            label
            for label, found in members
            if (found.term, found.rival) == (suspect.term, suspect.rival)
        ]
        worst = max(labels, key=lambda label: abs(models[label].effects[suspect.term].value))
        effect = models[worst].effects[suspect.term]
        term, rival = spell(suspect.term), spell(suspect.rival)
        parents = listed(spell((i,)) for i in suspect.rival)
        if abs(suspect.weight) == 1:
            lead = f"The effect of {term} may be {rival}."
            relation = f"In this plan {term} = {'−' * (suspect.weight < 0)}{rival}"
        else:
            lead = f"The effect of {term} may be partly {rival}."
            relation = f"In this plan {term} picks up {number(suspect.weight, 2)} times {rival}"
        text = (
            f"{relation}. For {listed(labels)}, what is credited to {term} ({change(effect)}"
            + f" for {worst}" * (len(labels) > 1)
            + f") may come from {parents} acting together."
        )
        others = dict.fromkeys(
            f"{spell(f.term)} may include {spell(f.rival)}"
            for _, f in members
            if f.term != suspect.term
        )
        if others:
            text += f" Equally, {listed(others, 3)}."
        ranked.append(
            (
                abs(effect.value * suspect.weight),
                AliasWarning(suspect.term, suspect.rival, labels, lead, text),
            )
        )
    return [warning for _, warning in sorted(ranked, key=lambda pair: -pair[0])]


def remedy(result: Screening, warnings: list[AliasWarning]) -> Remedy:
    plan = result.study.plan
    coded, size = plan.coded(), len(plan.runs)
    pairs = [(warning.term, warning.rival) for warning in warnings]
    if any(len(model.runs) < size for model in result.leading().values()) and not any(
        abs((coded[:, a].prod(axis=1) * coded[:, b].prod(axis=1)).sum()) > 1e-9 for a, b in pairs
    ):
        return Remedy(
            "The whole plan keeps these apart: the runs that are missing would settle it."
        )
    mirrored = settling_fold(coded, pairs)
    if mirrored is None or result.study.folded or 2 * size > MAX_RUNS or abs(coded).min() < 1:
        return Remedy(
            "To settle it, run a plan of resolution V: “design: {type: fractional, resolution: 5}”."
        )
    setting = "true" if len(mirrored) > 1 else f"[{plan.names[mirrored[0]]}]"
    coded[:, mirrored] *= -1
    which = "the mirror images" if len(mirrored) > 1 else "copies"
    how = "" if len(mirrored) > 1 else f" with {plan.names[mirrored[0]]} reversed"
    settles = "it" if all(sum(i in mirrored for i in a + b) % 2 for a, b in pairs) else "the first"
    return Remedy(
        f"To settle {settles}, make {count(size, 'more run')}, {which} of runs 1 to {size}{how}: "
        f"add “fold_over: {setting}” to the design.",
        Plan.from_coded("fold-over", plan.factors, coded),
    )
