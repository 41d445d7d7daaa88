"""Warn of effects that may really be an interaction with which they are aliased."""

from collections import defaultdict
from dataclasses import dataclass

from spdoe.analysis.doubts import Confusion, confusions
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.report.names import term_name
from spdoe.design.terms import Term
from spdoe.report.words import change, listed, number


@dataclass(frozen=True)
class AliasWarning:
    term: Term
    rival: Term
    classifiers: list[str]
    lead: str
    text: str


def alias_warnings(result: Screening) -> list[AliasWarning]:
    """Return a warning for each set of aliased factors in the first response, largest first."""
    study, models, spell = result.study, result.leading(), result.study.spell
    groups: dict[frozenset[int], list[tuple[str, Confusion]]] = defaultdict(list)
    for label, model in models.items():
        for confusion in confusions(model):
            groups[frozenset(confusion.term + confusion.rival)].append((label, confusion))

    def size(term: Term) -> float:
        effects = (model.effects[term] for model in models.values() if term in model.effects)
        return sum(abs(effect.value) for effect in effects if effect.active)

    ranked = []
    for members in groups.values():
        # The alias A = BC also means B = AC and C = AB. Of these main effects, the one that is
        # smallest across all classifiers is the most likely to be an interaction.
        suspect = min(
            (confusion for _, confusion in members), key=lambda confusion: size(confusion.term)
        )
        labels = [
            label
            for label, confusion in members
            if (confusion.term, confusion.rival) == (suspect.term, suspect.rival)
        ]
        worst = max(labels, key=lambda label: abs(models[label].effects[suspect.term].value))
        effect = models[worst].effects[suspect.term]
        term, rival = spell(suspect.term), spell(suspect.rival)
        name, parents = term_name(study, suspect.term), term_name(study, suspect.rival)
        if abs(suspect.weight) == 1:
            lead = f"The effect of {name} may really be {parents}."
            relation = (
                f"These runs cannot tell the two apart ({term} = "
                f"{'−' if suspect.weight < 0 else ''}{rival})"
            )
        else:
            lead = f"The effect of {name} may partly be {parents}."
            relation = (
                f"In these runs the estimate of {term} includes {number(suspect.weight, 2)} times "
                f"{rival}"
            )
        both = listed(term_name(study, (i,)) for i in suspect.rival)
        text = (
            f"{relation}. For {listed(labels)}, what is credited to {term} ({change(effect)}"
            + (f" for {worst}" if len(labels) > 1 else "")
            + f") may come from {both} acting together."
        )
        if others := dict.fromkeys(spell(f.term) for _, f in members if f.term != suspect.term):
            text += (
                f" The effect of {listed(others, 3)} may include an interaction in the same way."
            )
        ranked.append(
            (
                abs(effect.value * suspect.weight),
                AliasWarning(suspect.term, suspect.rival, labels, lead, text),
            )
        )
    return [warning for _, warning in sorted(ranked, key=lambda pair: -pair[0])]
