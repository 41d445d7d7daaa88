"""What a comparison found, in sentences."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from spdoe.comparison.analysis import Comparison, Judged, Pair
from spdoe.comparison.nested import nested
from spdoe.membership.crossfit import BETA_CROSSFIT, DIRICHLET, RAW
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
    text += _stand_ins(result, beaten, lead.name)
    return text + (
        f" These rows cannot tell {best.label} apart from {listed(not_beaten)}."
        if not_beaten
        else ""
    )


def _stand_ins(result: Comparison, labels: list[str], measure: str) -> str:
    """Say which of the classifiers that lost on a measure give no probabilities to judge."""
    study, text = result.study, ""
    for kind, what in (("scores", "the softmax of scores"), ("labels", "the bare class")):
        affected = [c for c in labels if study.is_stand_in(c, measure) and study.outputs[c] == kind]
        if affected:
            text += (
                f" For {listed(affected)} that is computed from {what}, which is not a probability."
            )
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
        f"If the winner is picked from the training rows alone, its {result.study.lead.name} on "
        f"new rows is {with_interval(estimate.value)}, against {number(estimate.hindsight)} for "
        f"the best with hindsight. The pick was {picks}."
    )


def sentences(result: Comparison) -> list[str]:
    about_brier = () if result.study.added else (brier_sentence,)
    each = headline, nested_sentence, *about_brier, reference_sentence
    return [*filter(None, (sentence(result) for sentence in each))]


def brier_sentence(result: Comparison) -> str:
    rivals = [j for j in result.ranked if not j.candidate.reference]
    if not rivals:
        return ""
    best, text = min(rivals, key=lambda judged: judged.value("Brier")), ""
    if pairs := against(result, best, "Brier"):
        beaten = [label for label, pair in pairs.items() if pair.significant]
        verdict = f"clearly below that of {listed(beaten)}" if beaten else "but not clearly so"
        text = (
            f"{best.label} has the lowest Brier score, {number(best.value('Brier'))}, "
            f"{verdict}.{_stand_ins(result, beaten, 'Brier')} "
        )
    most = max(rivals, key=lambda j: j.value("Brier") - min(_cross_fitted(j).values()))
    name, after = min(_cross_fitted(most).items(), key=lambda pair: pair[1])
    if after >= most.value("Brier", RAW) - 0.001:
        return f"{text}Cross-fitted scaling lowers no Brier score here."
    return (
        f"{text}Cross-fitted {name} scaling lowers the Brier score of {most.label} from "
        f"{number(most.value('Brier'))} to {number(after)}, the largest gain."
    )


def _cross_fitted(judged: Judged) -> dict[str, float]:
    return {
        "beta": judged.value("Brier", BETA_CROSSFIT),
        "Dirichlet": judged.value("Brier", DIRICHLET),
    }


def influence_sentence(table: pd.DataFrame, label: str) -> str:
    rows = table[table.classifier == label]
    related, unrelated = rows[rows.telling], rows[~rows.telling]
    if related.empty:
        return f"No numeric predictor is seen to be related to the memberships of {label}."
    parts = [
        f"{r.predictor} ({r.low} when low, {r.high} when high)" for r in related[:3].itertuples()
    ]
    rest = f" No relation is seen with {listed(unrelated.predictor, 8)}." if len(unrelated) else ""
    return (
        f"Among the numeric predictors, the memberships of {label} are most strongly related to "
        f"{listed(parts)}.{rest}"
    )


def curve_sentence(rows: pd.DataFrame, label: str) -> str:
    """Describe one classifier's curve of one kind."""
    rows = rows[(rows.classifier == label) & rows.error.notna()]
    if len(rows) < 2:
        return ""
    first, last, lowest = rows.iloc[0], rows.iloc[-1], rows.iloc[int(np.argmin(rows.error))]
    if first.curve == "learning":
        return (
            f"The error of {label} goes from {number(first.error)} with {first.x:,g} rows to "
            f"{number(last.error)} with {last.x:,g}, where its apparent error is "
            f"{number(last.apparent)}."
        )
    if first.curve.startswith("rejection"):
        fifth = rows[np.isclose(rows.x, 0.2)].iloc[0]
        return (
            f"Rejecting a fifth of the rows {first.curve.removeprefix('rejection ')} takes the "
            f"error of {label} from {number(first.error)} to {number(fifth.error)}."
        )
    at = (
        f"{first.along} = {lowest.x:g}"
        if first.curve == "regularization"
        else f"{lowest.x:g} of {last.x:g}"
    )
    return (
        f"The error of {label} is lowest, {number(lowest.error)}, with {at}; its highest is "
        f"{number(rows.error.max())}."
    )


def chosen_sentence(result: Comparison) -> str:
    """Say which predictors forward selection takes first, and how steadily."""
    curves = (c for c in leader(result).candidate.curves if c.kind == "features")
    done = [records for curve in curves for _, fits in curve.points if (records := result.of(fits))]
    if not done or len(done[-1][0].measures["chosen"]) <= 3:
        return ""
    orders = [record.measures["chosen"][:3] for record in done[-1]]
    counts = Counter(name for order in orders for name in dict.fromkeys(order)).most_common(5)
    often = listed(f"{name} in {times}" for name, times in counts)
    return (
        f"Among the first {len(orders[0])} chosen, of {count(len(orders), 'split')}, are {often}."
    )
