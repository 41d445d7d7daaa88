"""What a comparison found, in sentences."""

import math

from spdoe.comparison.analysis import Comparison, Judged, Pair, nested
from spdoe.report.words import count, listed, number, with_interval

TEST_NAMES = {
    "McNemar": "McNemar's test",
    "DeLong": "DeLong's test",
    "paired t": "a paired t test",
    "corrected t": "the corrected resampled t test",
}


def leader(result: Comparison) -> Judged:
    """Return the top-ranked classifier. The true Bayes rule does not compete."""
    return next((j for j in result.ranked if not j.candidate.reference), result.ranked[0])


def against(result: Comparison, judged: Judged, measure: str) -> dict[str, Pair]:
    """Return the paired tests of one classifier against each competitor, by the latter's label."""
    others = {j.label for j in result.ranked if not j.candidate.reference} - {judged.label}
    return {
        other: pair
        for pair in result.pairs
        if pair.measure == measure and judged.label in (pair.first, pair.second)
        for other in others & {pair.first, pair.second}
    }


def headline(result: Comparison) -> str:
    if not result.ranked:
        return "No classifier has been tested on every split."
    best, lead = leader(result), result.study.lead
    value, rivals = best.bounded(lead.name), [j for j in result.ranked if not j.candidate.reference]
    size, name = with_interval(value), lead.spoken
    if math.isnan(value.value):
        return f"{lead.name} cannot be measured on these test rows, so there is no ranking."
    if len(rivals) < 2:
        return f"The {name} of {best.label} is {size}."
    tied = [j.label for j in rivals if j is best or abs(j.value(lead.name) - value.value) < 1e-12]
    verb, end = "share" if len(tied) > 1 else "has", "highest" if lead.sign > 0 else "lowest"
    text = f"{listed(tied, 4)} {verb} the {end} {name}, {size}."
    pairs = against(result, best, lead.name)
    beaten = [label for label, pair in pairs.items() if pair.significant]
    not_beaten = [label for label in pairs if label not in beaten]
    text += f" {best.label} is clearly better than {listed(beaten)}." if beaten else ""
    if affected := [label for label in beaten if result.study.is_stand_in(label, lead.name)]:
        text += f" That says little about {listed(affected)}, for lack of probabilities."
    if not_beaten:
        text += f" These rows cannot tell {best.label} apart from {listed(not_beaten)}."
    return text


def reference_sentence(result: Comparison) -> str:
    if (rule := result.reference) is None:
        return ""
    lead, best = result.study.lead.name, leader(result)
    text = (
        f"The true Bayes rule does not compete; on these rows its {lead} is "
        f"{number(rule.value(lead))}."
    )
    each = listed(f"{name} {number(ratio)}" for name, ratio in result.ratios(best).items())
    return text if best is rule else f"{text} Against it, {best.label} has {each}."


def nested_sentence(result: Comparison) -> str:
    if (estimate := nested(result)) is None:
        return ""
    picks = listed(f"{label} in {count(times, 'split')}" for label, times in estimate.picks.items())
    return (
        f"Picking the winner from the training rows alone ({picks}) gives "
        f"{with_interval(estimate.value)}, against {number(estimate.hindsight)} with hindsight."
    )
