"""What a stress study found, in sentences that need no statistics."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from spdoe.analysis.breaking import REACHED
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.study import MOST_OF_A_COLUMN, Probe
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.inputs.names import set_off
from spdoe.report.words import count, level, listed, quoted, sentence_case, to_scale
from spdoe.robustness.report.breaking import amount, rounded
from spdoe.robustness.report.segments import hurt_more

_FEWEST_SHOWN, MOST_SHOWN = 5, 8
COMBINATION = "The worst combination tried."


def condition(probe: Probe) -> str:
    """Word a fault at its level as a clause, such as "temp is missing in 20% of the rows"."""
    at = probe.level
    if probe.named:
        return f"{probe.clause} {rounded(at, probe.unit) if probe.span else level(at)}"
    if probe.unit == "share":
        return probe.clause + ("" if at == 1 else f" in {rounded(at, 'share')} of the rows")
    return f"{probe.clause} {(rounded if probe.unit == 'times' else amount)(at, probe.unit)}"


def places(probes: Iterable[Probe]) -> str:
    """List the columns and factors that some probes concern."""
    return listed(dict.fromkeys(p.noun if p.named else set_off(p.column) for p in probes), 5)


def loss_of(row: Any, sign: int) -> Bounded:
    """Return a scanned fault's loss, with the interval that allows for the number of faults."""
    low, high = sorted((-sign * row.ci_low_adjusted, -sign * row.ci_high_adjusted))
    return Bounded(-sign * row.change + 0.0, low, high)


def losses(result: Stressed, measure: str = "") -> dict[int, Bounded]:
    """Return the loss of each probe that has one, the largest first."""
    info = next(m for m in result.study.judging.measures if measure in ("", m.name))
    rows = result.scan[(result.scan.measure == info.name) & result.scan.change.notna()]
    return {row.Index: loss_of(row, info.sign) for row in rows.itertuples()}


def charted(result: Stressed) -> dict[int, Bounded]:
    """Return the losses to chart: those of the worst probes, and of the next worst if too few."""
    all_losses, taken, chosen = losses(result), Counter[str](), set(result.study.worst)
    for i in all_losses:
        taken[column := result.study.probes[i].column] += 1
        if len(chosen) < _FEWEST_SHOWN and taken[column] <= MOST_OF_A_COLUMN:
            chosen.add(i)
    return {i: all_losses[i] for i in [i for i in all_losses if i in chosen][:MOST_SHOWN]}


def errors(result: Stressed) -> pd.DataFrame:
    """Return the scanned faults under which the model itself raised an error or hung."""
    failed = result.leading[result.leading.status == "failed"]
    return failed[failed.message.map(is_models_error).astype(bool)]


def against_chance(result: Stressed) -> list[tuple[Bounded, float]]:
    """Return (value on clean data, value by guessing) for each measure where both are known."""
    study = result.study
    chance = {"roc_auc": 0.5, "balanced_accuracy": 1 / sum(map(bool, study.class_rows)), "mcc": 0}
    return [
        (result.clean[m.name], chance[name])
        for m in study.judging.measures
        if (name := m.alias_of or m.name) in chance and m.name in result.clean
    ]


def inverted(result: Stressed) -> bool:
    """Tell whether the model is clearly worse than guessing on clean data."""
    return any(value.high < chance for value, chance in against_chance(result)[:1])


def _rounded_to_limit(result: Stressed, value: float) -> str:
    return to_scale(value, result.limit)


def _worsening_verb(result: Stressed) -> str:
    return "falls" if result.study.lead.greater_is_better else "rises"


def opening(result: Stressed) -> list[str]:
    study = result.study
    if study.lead.name not in result.clean:
        return ["The study was interrupted before it had measured anything."]
    clean = _rounded_to_limit(result, result.clean[study.lead.name].value)
    first = f"{sentence_case(study.lead.spoken)} is {clean} on clean data."
    if inverted(result):
        return [
            first,
            "The model does worse than guessing. Are the model's classes matched to the wrong "
            "labels?",
        ]
    return [first, *filter(None, [_worst(result), failure_sentence(result) or _extent(result)])]


def _worst(result: Stressed) -> str:
    if not (all_losses := losses(result)):
        return ""
    rows, limit = result.leading, f"the limit of {result.limit:g}"
    clear = (i for i, loss in all_losses.items() if loss.value > 0 and rows.p_adjusted[i] < LEVEL)
    worst = next(clear, None)
    if (
        worst is not None
        and all_losses[worst].value < result.limit <= next(iter(all_losses.values())).value
    ):
        worst = None  # a clear but small harm must not hide a larger one that is in doubt
    at = next(iter(all_losses)) if worst is None else worst
    probe, value = result.study.probes[at], _rounded_to_limit(result, rows.value[at])
    safe = all(loss.high < result.limit for loss in all_losses.values())
    tried = "fault tried" if errors(result).empty else "fault that it survives"
    if worst is None and safe:
        return f"No single {tried} makes it worse by as much as {limit}."
    if worst is None:
        if all_losses[at].value <= 0:
            return f"No single {tried} is seen to make it worse."
        return (
            f"At worst it {_worsening_verb(result)} to {value}, if {condition(probe)}, but with so "
            "little data that may be chance."
        )
    text = f"It {_worsening_verb(result)} to {value} if {condition(probe)}"
    if probe.unit == "share" and probe.level == 1 and not probe.named:
        text += " (in every row)"
    if all_losses[at].value < result.limit:
        sure = "is" if all_losses[at].high < result.limit else "is probably"
        return f"{text}, a loss that {sure} within {limit}."
    breaking, probably = (
        result.breaking.get(at),
        "probably " if all_losses[at].low < result.limit else "",
    )
    if breaking is None or breaking.curve.status != REACHED or breaking.curve.point == probe.level:
        return f"{text}, a loss that {probably}exceeds {limit}."
    point = amount(breaking.curve.point, probe.unit)
    when = (
        f"once {point} of the rows are affected"
        if probe.unit == "share" and not probe.named
        else f"at {point}"
    )
    return f"{text}, and the loss {probably}reaches {limit} {when}."


def _extent(result: Stressed) -> str:
    all_losses, probes = losses(result), result.study.probes
    if not (
        over_limit := [probes[i] for i, loss in all_losses.items() if loss.low >= result.limit]
    ):
        return pair_sentence(result) or _other_measures(result)
    pairs = result.pairs[result.pairs.confirmed]
    if len(pairs) and abs(pairs.change.iloc[0]) > next(iter(all_losses.values())).value:
        return pair_sentence(result)
    if len(all_losses) == 1:
        return ""
    if len(over_limit) == 1:
        return f"Of the {len(probes):,} faults tried, only one clearly exceeds that limit."
    return (
        f"Of the {len(probes):,} faults tried, {len(over_limit):,} clearly exceed that limit; they "
        f"concern {places(over_limit)}."
    )


def failure_sentence(result: Stressed) -> str:
    if (failed := errors(result)).empty:
        return ""
    parts = []
    for fault, rows in failed.groupby("fault", sort=False):
        first = result.study.probes[rows.index[0]]
        parts.append(
            first.noun
            if first.named
            else KINDS[str(fault)].noun.replace("{}", listed(map(set_off, rows.column), 3))
        )
    faults = [*parts[:3], "further faults"] if len(parts) > 3 else parts
    return f"The model fails on {', and on '.join(faults)}. It then gives no answer."


def pair_sentence(result: Stressed) -> str:
    if (pairs := result.pairs[result.pairs.confirmed]).empty:
        return ""
    pair, sign = pairs.iloc[0], result.study.lead.sign
    names = f"{set_off(pair['first'])} and {set_off(pair['second'])}"
    others = ""
    if len(pairs) > 1:
        others = f" The search found {count(len(pairs) - 1, 'more such pair')}."
    if pair.message:
        return f"The model fails if {names} are lost together: {quoted(pair.message, 120)}{others}"
    together, *alone = (
        _rounded_to_limit(result, -sign * pair[c] + 0.0)
        for c in ("change", "first_alone", "second_alone")
    )
    return (
        f"Losing {names} together costs {together}, although losing one of them costs only "
        f"{' or '.join(alone)}.{others}"
    )


def _combination(result: Stressed) -> str:
    study, runs = result.study, result.crossed.dropna(subset="change")
    if runs.empty or len(probes := study.crossed[runs.index[0]].probes) < 2:
        return ""
    nouns = listed(study.probes[i].noun for i in probes)
    return (
        f"With {nouns} at once, {study.lead.spoken} {_worsening_verb(result)} to "
        f"{_rounded_to_limit(result, runs.value.iloc[0])}."
    )


def _groups(result: Stressed) -> str:
    study = result.study
    if (worse := hurt_more(result.segments, study.judging.measures)).empty:
        return ""
    row, measure = (
        worse.iloc[0],
        next(m for m in study.judging.measures if m.name == worse.measure.iloc[0]),
    )
    probe = next(probe for probe in study.probes if probe.name == row.factor)
    inside, outside = (
        to_scale(-measure.sign * row[c], result.sizes[measure.name])
        for c in ("change", "change_elsewhere")
    )
    more = ""
    if len(worse) > 1:
        more = f" “Groups of rows” has {count(len(worse) - 1, 'more such case')}."
    return (
        f"If {condition(probe)}, {measure.spoken} loses {inside} in the rows where "
        f"{set_off(row.column)} is {row.value}, against {outside} in the others.{more}"
    )


def _other_measures(result: Stressed) -> str:
    """Describe a harm that another measure shows and the leading measure misses.

    For example, a fault can ruin the probabilities and leave the ranking of the rows unchanged.
    """
    study, leading = result.study, losses(result)
    for measure in study.judging.measures[1:]:
        size, rows = result.sizes[measure.name], result.scan[result.scan.measure == measure.name]
        harmed = (i for i, loss in losses(result, measure.name).items() if loss.low >= size)
        if missed := [i for i in harmed if i in leading and leading[i].value < result.limit]:
            before, after = (
                to_scale(x, size) for x in (result.clean[measure.name].value, rows.value[missed[0]])
            )
            more = ""
            if len(missed) > 1:
                more = f", as it does {count(len(missed) - 1, 'more such fault')}"
            return (
                f"If {condition(study.probes[missed[0]])}, {measure.spoken} "
                f"({measure.description}) goes from {before} to {after}; {study.lead.spoken} "
                f"misses that harm{more}."
            )
    return ""


def further(result: Stressed) -> Iterator[tuple[str, str]]:
    """Yield a lead and a text for each finding that the opening leaves out."""
    in_opening = opening(result)
    by_lead = {
        "Columns that back each other up.": pair_sentence(result),
        "Some rows suffer more.": _groups(result),
        "Other measures suffer too.": _other_measures(result),
        COMBINATION: _combination(result),
    }
    return ((lead, text) for lead, text in by_lead.items() if text and text not in in_opening)
