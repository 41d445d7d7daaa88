"""What a study of several tables found, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.report.words import change, count, interval, is_p, listed, number
from spdoe.robustness.remedies import Remedied
from spdoe.several.analysis import ALL_RUNS, Pooled

if TYPE_CHECKING:
    from spdoe.several.report.summary import Summary

TUNING = "tuned less untuned"


def findings(summary: "Summary") -> list[str]:
    if summary.study.command == "compare":
        return list(_ranked(summary))
    sentences = [_largest(summary, label, effects) for label, effects in summary.leading.items()]
    return [*sentences, *_remedies(summary)] or ["Too few tables have results to give a mean."]


def _largest(summary: "Summary", label: str, effects: Mapping[str, Pooled]) -> str:
    ranked = sorted(effects, key=lambda t: effects[t].mean.bias - abs(effects[t].mean.value))
    clear, top = next((term for term in ranked if effects[term].significant), None), ranked[0]
    if top == TUNING:
        doubt = "" if clear else " These tables do not show that it helps or hurts."
        return f"Tuning changes the {_size(summary, effects[top])}.{doubt}"
    if clear is None:
        return (
            f"For {label}, no effect is clear across the tables. The largest is that of {top}, "
            f"which changes {_size(summary, effects[top])}."
        )
    text = (
        f"For {label}, the largest clear effect is that of {clear}. It changes "
        f"{_size(summary, effects[clear])}."
    )
    if top != clear:
        text += (
            f" The mean effect of {top} is larger, {change(effects[top].mean)}, but less sure: "
            f"it is {_range(effects[top])} on the single tables."
        )
    return text


def _size(summary: "Summary", pooled: Pooled) -> str:
    return (
        f"{summary.lead.spoken} by {change(pooled.mean)} on average (95% interval: "
        f"{interval(pooled.mean)}), and by {_range(pooled)} on the {len(pooled.by_table)} "
        "single tables"
    )


def _remedies(summary: "Summary") -> Iterator[str]:
    gains: dict[str, dict[str, Pooled]] = defaultdict(dict)
    tried = getattr(next(iter(summary.each.values())).result.study, "remedies", ())
    repairs = {remedy.name for remedy in tried if remedy.rejection_cost is None}
    judge = Remedied(tuple(tried)).judge(summary.lead)
    for quantity, pooled in summary.means.items():
        if quantity.remedy in repairs and (quantity.response, quantity.term) == (
            judge.name,
            ALL_RUNS,
        ):
            gains[quantity.classifier][quantity.remedy] = pooled
    for label, each in gains.items():
        helpful = {
            r: b for r, g in each.items() if g.significant and (b := judge.sign * g.mean.value) > 0
        }
        if best := max(helpful, key=helpful.__getitem__, default=None):
            yield (
                f"For {label}, the best remedy across the tables is {best}, which changes "
                f"{judge.spoken} by {change(each[best].mean)} (95% interval: "
                f"{interval(each[best].mean)}), averaged over the plan's runs."
            )
        else:
            yield f"For {label}, no remedy is clearly better than none across the tables."


def _ranked(summary: "Summary") -> Iterator[str]:
    if (ranking := summary.ranking) is None:
        yield "Fewer than two classifiers have a result on every table, so there is no ranking."
        return
    test, (best, *others), name = ranking.test, ranking.labels, summary.lead.spoken
    tied = [
        c for c, r in zip(ranking.labels, test.mean_ranks, strict=True) if r == test.mean_ranks[0]
    ]
    text = (
        f"{listed(tied)} {'has' if len(tied) == 1 else 'share'} the best mean rank in {name}, "
        f"{test.mean_ranks[0]:.2f}, on the {count(len(ranking.values), 'table')}. "
    )
    beaten = [second for first, second in ranking.different() if first == best]
    if test.p >= LEVEL:
        text = f"No classifier is clearly the best. {text}"
        text += f"By Friedman's test, that may be chance ({is_p(test.p)})."
    else:
        not_beaten = [label for label in others if label not in beaten]
        parts = [f"ranks better than {listed(beaten)}"] if beaten else []
        parts += [f"cannot be told apart from {listed(not_beaten)}"] if not_beaten else []
        text += (
            f"By Friedman's test the classifiers differ ({is_p(test.p)}), and by Nemenyi's "
            f"{best} {', and '.join(parts)}."
        )
    yield text
    mean, elsewhere = (number(x.mean()) for x in (ranking.values[best], ranking.picked_elsewhere()))
    text = f"The mean {name} of {best} is {mean}."
    if elsewhere != mean:
        text += (
            f" For a new table, {elsewhere} is a fairer figure: that is the mean if the "
            "winner is picked on all tables but one, and tested on that one."
        )
    yield text
    if picks := list(summary.nested.values()):
        scope = "" if len(picks) == len(summary.each) else f" on {count(len(picks), 'table')}"
        yield (
            f"Choosing separately for each table, from its training rows alone, gives "
            f"{number(np.mean([p.value.value for p in picks]).item())}{scope} (the nested "
            "estimate). Taking each table's best with hindsight would claim "
            f"{number(np.mean([p.hindsight for p in picks]).item())}."
        )


def _range(pooled: Pooled) -> str:
    values = [estimate.value for estimate in pooled.by_table.values()]
    return " to ".join(number(end(values), signed=True) for end in (min, max))
