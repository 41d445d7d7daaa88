"""What a stress study found, in sentences that need no statistics."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from spdoe.analysis.breaking import REACHED
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.study import MOST_OF_A_COLUMN, Probe
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.inputs.names import set_off
from spdoe.report.words import count, listed, quoted, sentence_case, to_scale
from spdoe.robustness.report.summary import amount, rounded

_FEWEST_SHOWN, MOST_SHOWN = 5, 8


def condition(probe: Probe) -> str:
    """Word a fault at its level as a clause, such as "temp is missing in 20% of the rows"."""
    at = probe.level
    partly = probe.unit == "share" and at != 1 and not probe.named
    return probe.clause + (f" in {rounded(at, 'share')} of the rows" if partly else "")


def places(probes: Iterable[Probe]) -> str:
    """List the columns and factors that some probes concern."""
    return listed(dict.fromkeys(p.noun if p.named else set_off(p.column) for p in probes), 5)


def losses(result: Stressed, measure: MeasureInfo | None = None) -> dict[int, Bounded]:
    """Return the loss of each probe that has one, the largest first.

    The intervals allow for the number of faults. The default is the leading measure.
    """
    measure = measure or result.study.lead
    rows = result.scan[(result.scan.measure == measure.name) & result.scan.change.notna()]
    lost = -measure.sign * rows[["change", "ci_low_adjusted", "ci_high_adjusted"]] + 0.0
    return {i: Bounded(value, *sorted(ends)) for i, value, *ends in lost.itertuples()}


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


def opening(result: Stressed) -> list[str]:
    """Return the conclusion: the value on clean data, the worst fault, and what else is serious."""
    lead = result.study.lead
    if lead.name not in result.clean:
        return ["The study was interrupted before it had measured anything."]
    clean = to_scale(result.clean[lead.name].value, result.limit)
    first = f"{sentence_case(lead.spoken)} is {clean} on clean data."
    if any(value.high < chance for value, chance in against_chance(result)[:1]):
        return [first, "That is worse than guessing. Are the classes matched to the wrong labels?"]
    return [first, *filter(None, [_worst(result), _failures(result) or _extent(result)])]


def _worsens_to(result: Stressed, value: float) -> str:
    verb = "falls" if result.study.lead.greater_is_better else "rises"
    return f"{verb} to {to_scale(value, result.limit)}"


def _worst(result: Stressed) -> str:
    if not (lost := losses(result)):
        return ""
    rows, limit, largest = result.leading, result.limit, next(iter(lost))
    at = next((i for i in lost if lost[i].value > 0 and rows.p_adjusted[i] < LEVEL), None)
    # A clear but small harm must not hide a larger one that is in doubt.
    if at is None or lost[at].value < limit <= lost[largest].value:
        tried = "fault tried" if errors(result).empty else "fault that it survives"
        if all(loss.high < limit for loss in lost.values()):
            return f"No single {tried} makes it worse by as much as the limit of {limit:g}."
        if lost[largest].value <= 0:
            return f"No single {tried} is seen to make it worse."
        return (
            f"At worst it {_worsens_to(result, rows.value[largest])}, if "
            f"{condition(result.study.probes[largest])}, but that may be chance."
        )
    probe, loss, point = result.study.probes[at], lost[at], result.breaking.get(at)
    of_rows = probe.unit == "share" and not probe.named
    text = f"It {_worsens_to(result, rows.value[at])} if {condition(probe)}"
    text += " (in every row)" if of_rows and probe.level == 1 else ""
    probably = "" if loss.high < limit or loss.low >= limit else "probably "
    if loss.value < limit or not point or point.curve.status != REACHED:
        side = "within" if loss.value < limit else "over"
        return f"{text}, a loss that is {probably}{side} the limit of {limit:g}."
    size = amount(point.curve.point, probe.unit)
    when = f"once {size} of the rows are affected" if of_rows else f"at {size}"
    return f"{text}, and the loss {probably}reaches the limit of {limit:g} {when}."


def _extent(result: Stressed) -> str:
    lost, probes, pairs = losses(result), result.study.probes, result.pairs[result.pairs.confirmed]
    over = [probes[i] for i, loss in lost.items() if loss.low >= result.limit]
    if not over or (len(pairs) and abs(pairs.change.iloc[0]) > next(iter(lost.values())).value):
        return pair(result) or other_measures(result)
    tried = f"{len(over):,} of the {len(probes):,} faults tried"
    return f"The limit is clearly exceeded by {tried}, in {places(over)}." if len(lost) > 1 else ""


def _failures(result: Stressed) -> str:
    faults = []
    for fault, rows in errors(result).groupby("fault", sort=False):
        first, columns = result.study.probes[rows.index[0]], listed(map(set_off, rows.column), 3)
        faults.append(first.noun if first.named else KINDS[str(fault)].noun.replace("{}", columns))
    faults[3:] = ["further faults"] if faults[3:] else []
    return f"The model fails on {', and on '.join(faults)}, and gives no answer." if faults else ""


def pair(result: Stressed) -> str:
    """Describe the worst pair of columns that back each other up."""
    if (pairs := result.pairs[result.pairs.confirmed]).empty:
        return ""
    worst, sign = pairs.iloc[0], result.study.lead.sign
    names = f"{set_off(worst['first'])} and {set_off(worst['second'])}"
    more = f" The search found {count(len(pairs) - 1, 'more such pair')}." if len(pairs) > 1 else ""
    if worst.message:
        return f"The model fails if {names} are lost together: {quoted(worst.message, 120)}{more}"
    changes = worst[["change", "first_alone", "second_alone"]]
    both, *alone = (to_scale(-sign * change + 0.0, result.limit) for change in changes)
    return f"Losing {names} together costs {both}, but losing one only {' or '.join(alone)}.{more}"


def combination(result: Stressed) -> str:
    """Describe the worst of the runs with several faults at once."""
    study, runs = result.study, result.crossed.dropna(subset="change")
    if runs.empty or len(probes := study.crossed[runs.index[0]].probes) < 2:
        return ""
    nouns = listed(study.probes[i].noun for i in probes)
    return f"With {nouns} at once, {study.lead.spoken} {_worsens_to(result, runs.value.iloc[0])}."


def other_measures(result: Stressed) -> str:
    """Describe a harm that another measure shows and the leading measure misses.

    For example, a fault can ruin the probabilities and leave the ranking of the rows unchanged.
    """
    study = result.study
    harmless = {i for i, loss in losses(result).items() if loss.value < result.limit}
    for measure in study.judging.measures[1:]:
        size, lost = result.sizes[measure.name], losses(result, measure)
        if missed := [i for i, loss in lost.items() if loss.low >= size and i in harmless]:
            before = result.clean[measure.name].value
            after = before - measure.sign * lost[missed[0]].value
            more = f" {count(len(missed), 'fault')} do such harm." if missed[1:] else ""
            return (
                f"If {condition(study.probes[missed[0]])}, {measure.spoken} worsens from "
                f"{to_scale(before, size)} to {to_scale(after, size)}, which {study.lead.spoken} "
                f"does not show.{more}"
            )
    return ""
