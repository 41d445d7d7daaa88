"""The sentences that say what was found in a batch, and in a series of batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from spdoe.analysis.rates import Bounded
from spdoe.commands.diagnose.analysis import ERROR, UNJUDGED, UNKNOWN, Judged
from spdoe.commands.diagnose.diagnosis import POPULATION, UNEXPLAINED, Cause
from spdoe.commands.diagnose.study import ABSENT, FEWEST_ROWS, RENAMED
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.inputs.names import set_off
from spdoe.report.words import figures, listed, number, quoted, sentence_case, with_interval
from spdoe.robustness.report.junit import SKIPPED

#: A fault is harmless if its loss is under this share of every limit.
_HARMLESS = 0.25
_MOST_NAMED = 3


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or not share else f"{figures(100 * share, 2)}%"


def in_rows(cause: Cause) -> str:
    share = (cause.share or UNKNOWN).value
    return f"in {percent(share)} of the rows" if share < 0.995 else "in all rows"


def described(cause: Cause) -> str:
    """Name a cause in a clause or a phrase, without its share."""
    if cause.fault == POPULATION:
        columns = listed(map(set_off, cause.columns[:_MOST_NAMED]))
        return "a change of population" + (f", most of all in {columns}" if columns else "")
    return "not explained" if cause.fault == UNEXPLAINED else cause.clause


def _stated(cause: Cause) -> str:
    """Return a fault's clause with its share. It never begins with the name of a column."""
    if cause.fault in (ABSENT, RENAMED):
        return cause.clause
    return f"{in_rows(cause)}, {cause.clause}"


def harms(batch: Judged, cause: Cause) -> bool:
    """Tell whether a fault has a part in what is wrong with a batch."""
    if cause.error or not cause.changes:
        return not batch.explained
    return bool(batch.over_limit(cause.changes, _HARMLESS))


def telling_measure(batch: Judged, changes: Mapping[str, Bounded] | None = None) -> MeasureInfo:
    """Return the first measure that shows the harm of some changes, by default of all faults."""
    changes = batch.values("cost") if changes is None else changes
    harmed = batch.over_limit(changes, _HARMLESS)
    passed = (name for name in batch.exceeded if name in harmed)
    return batch.study.measure(next(chain(passed, harmed, batch.exceeded, batch.study.limits)))


def _costs(batch: Judged, changes: Mapping[str, Bounded], flipped: float | None, s: str) -> str:
    """Say what some changes cost. ``s`` is the ending of the verbs."""
    measure = telling_measure(batch, changes)
    loss = batch.loss(changes, measure.name)
    amount = number(loss) if loss < 10 else figures(loss, 3)
    text = f"cost{s} {amount} of" if measure.greater_is_better else f"add{s} {amount} to"
    text = f"{text} {measure.spoken}" if loss >= 0.0005 else f"cost{s} nothing in {measure.spoken}"
    return text + (f" and change{s} {percent(flipped)} of the decisions" if flipped else "")


def verdict(batch: Judged) -> list[str]:
    """Return the conclusion on one batch, the main sentence first."""
    if batch.status == SKIPPED:
        return [f"It has {batch.entry.rows:,} of the {FEWEST_ROWS} rows needed, and is not judged."]
    if batch.status == UNJUDGED:
        why = f": {quoted(batch.failure, 200)}" if batch.failure else " yet."
        return [f"The batch could not be judged{why}"]
    harmful = [cause for cause in batch.faults if harms(batch, cause)]
    if batch.status == ERROR:
        likely = [cause for cause in harmful if cause.error or not cause.changes] or batch.faults
        found = [f"{sentence_case(_stated(cause))}." for cause in likely[:_MOST_NAMED]]
        return [
            "The model fails on this batch.",
            *found,
            f"Its error is {quoted(batch.error, 200)}",
        ]
    return [*_of_faults(batch, harmful), *_of_the_rest(batch)]


def _of_faults(batch: Judged, harmful: Sequence[Cause]) -> Iterator[str]:
    assert batch.diagnosis is not None
    measure, named = telling_measure(batch), harmful[:2] or batch.faults[:1]
    if not batch.exceeded and not batch.explained:
        yield "The batch has changed in a way that spdoe cannot explain, so its cost is not known."
        if "column" in batch.diagnosis.unexplained:
            columns = (set_off(oddity.column) for oddity in batch.diagnosis.oddities)
            yield f"Look first at {listed(columns, _MOST_NAMED)}."
    elif not batch.exceeded:
        yield "The batch passes." if batch.faults else "The batch passes: no fault was found."
    for cause in named:
        cost = (
            f", which {_costs(batch, cause.changes, cause.flipped, 's')}" if cause.changes else ""
        )
        yield f"{sentence_case(_stated(cause))}{cost}."
    limit = f"{batch.study.limits[measure.name]:g}"
    side = f"{'more than' if batch.exceeded else 'within'} the limit of {limit}"
    costed = [cause for cause in batch.faults if cause.changes]
    if len(costed) > 1:
        together = _costs(batch, batch.diagnosis.cost, None, "")
        yield f"Together, {len(costed)} faults {together}, which is {side}."
    elif costed and costed[0] in named and (batch.exceeded or batch.explained):
        yield f"That is {side}."
    for cause in (c for c in batch.faults[:_MOST_NAMED] if not c.changes and c not in named):
        yield f"Also, {_stated(cause)}."
    if batch.exceeded and not batch.explained:
        yield "That does not explain all of the batch, so the true cost may differ."


def _of_the_rest(batch: Judged) -> Iterator[str]:
    """Say what the population does, what to expect, and what the labels show."""
    measure = telling_measure(batch)
    name, population = measure.name, batch.cause(POPULATION)
    if population and abs(batch.loss(population.changes, name)) > batch.study.limits[name] / 2:
        change = number(population.changes[name].value, signed=True)
        yield f"A real change of population, which is no fault, moves {measure.spoken} by {change}."
    clean, expected = (batch.values(kind).get(name, UNKNOWN) for kind in ("clean", "expected"))
    if batch.explained:
        yield (
            f"Expect {measure.spoken} to be {with_interval(expected)}, against "
            f"{number(clean.value)} on the reference."
        )
    if batch.entry.labelled and (observed := batch.values("observed").get(name)):
        rest = batch.cause(UNEXPLAINED)
        gap = rest.changes.get(name, UNKNOWN) if rest else UNKNOWN
        shown = f"By the batch's labels, {measure.spoken} is {number(observed.value)}"
        if gap.low * gap.high > 0:
            yield f"{shown}, which leaves {number(gap.value, signed=True)} unexplained."
        elif gap.low <= gap.high and batch.explained:
            yield f"{shown}, which agrees with that."
        else:
            yield f"{shown}."


@dataclass(frozen=True)
class Spell:
    """One fault of one column, with its cause in each batch that has it, by position."""

    causes: dict[int, Cause]
    harmful: bool

    @property
    def latest(self) -> Cause:
        return self.causes[max(self.causes)]


def spells(batches: Sequence[Judged]) -> list[Spell]:
    """Follow each fault through the batches. Harmful ones come first, in the order they began."""
    found: dict[object, dict[int, Cause]] = {}
    for at, batch in enumerate(batches):
        for cause in batch.faults:
            found.setdefault((cause.fault, cause.columns), {}).setdefault(at, cause)
    every = [
        Spell(
            causes, any(harms(batches[at], c) for at, c in causes.items() if not batches[at].passed)
        )
        for causes in found.values()
    ]
    return sorted(every, key=lambda spell: not spell.harmful)


def timeline_verdict(batches: Sequence[Judged]) -> Iterator[str]:
    """Say which of several judged batches do not pass, and when each harmful fault began."""
    if not (failing := [batch.entry.name for batch in batches if not batch.passed]):
        yield f"All {len(batches)} batches pass."
        return
    verb = "does" if len(failing) == 1 else "do"
    yield f"{len(failing)} of the {len(batches)} batches {verb} not pass: {listed(failing, 4)}."
    for spell in [spell for spell in spells(batches) if spell.harmful][:_MOST_NAMED]:
        first, last = min(spell.causes), max(spell.causes)
        start, end = batches[first].entry.name, batches[last].entry.name
        if first == last:
            when = f"In {start}"
        elif len(spell.causes) <= last - first:
            when = f"In {len(spell.causes)} batches from {start} to {end}"
        else:
            when = f"Since {start}" if last == len(batches) - 1 else f"From {start} to {end}"
        cause = spell.latest
        if cause.fault in (ABSENT, RENAMED):
            yield f"{when}, {cause.clause}."
            continue
        has_cost = cause.changes and not batches[last].error
        cost = f", which {_costs(batches[last], cause.changes, None, 's')}" if has_cost else ""
        lately = f". In {end} that is so" if first < last else ""
        yield f"{when}, {cause.clause}{lately} {in_rows(cause)}{cost}."
    for status, opening in ((ERROR, "The model fails on"), (UNJUDGED, "spdoe could not judge")):
        if names := [batch.entry.name for batch in batches if batch.status == status]:
            yield f"{opening} {listed(names, 4)}."
    if names := [b.entry.name for b in batches if b.diagnosis and not (b.explained or b.error)]:
        yield f"What was found does not explain {listed(names, 4)}."
