"""What a stress study found, in sentences that need no statistics."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report import tolerance
from spdoe.commands.stress.report.tolerance import (
    Map,
    State,
    Tolerance,
    percent,
    sturdiness,
    worst_share,
)
from spdoe.commands.stress.study import Probe
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.inputs.names import set_off
from spdoe.report.words import count, figures, listed, quoted, sentence_case, to_scale

#: The faults that happen most often. If they do harm, page one has them.
_EVERYDAY = ("blank", "scale")
#: The characters that a list of columns may take for each of them.
_NAME_LENGTH = 18
_NUMBERS = dict(enumerate(("four", "five", "six", "seven", "eight", "nine", "ten"), 4))


def is_absurd(probe: Probe) -> bool:
    """Tell whether a fault gives values so far out that it does like harm in most columns."""
    is_code = probe.fault == "sentinel" and probe.level == -999
    return not probe.named and (is_code or probe.fault == "outliers")


def places(probes: Iterable[Probe], most: int = 4) -> str:
    """List the columns and factors that some probes concern, and fewer if their names are long."""
    names = list(dict.fromkeys(p.noun if p.named else set_off(p.column) for p in probes))
    lists = [listed(names, n) for n in range(most, 1, -1)]
    return next((text for text in lists if len(text) <= _NAME_LENGTH * most), lists[-1])


def nouns(probes: Iterable[Probe], most: int = 2) -> str:
    """Name faults once for all their columns, as in "missing values or noise in a and b"."""
    by_kind, by_place = defaultdict(list), defaultdict(list)
    for probe in probes:
        by_kind[probe.fault].append(probe)
    for kind, each in by_kind.items():
        if each[0].named or (kind == "swap-columns" and len(each) == 1):
            by_place[kind, ""].append(each[0].noun)
            continue
        stem, *others = dict.fromkeys(map(_without_column, each))
        columns = str(sorted({probe.column for probe in each})), f" in {places(each)}"
        by_place[columns].append(kind_noun(kind) if others else stem)
    phrases = [either(stems) + place for (_, place), stems in by_place.items()]
    phrases[most:] = ["further faults"] if phrases[most:] else []
    return ", and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _without_column(probe: Probe) -> str:
    return probe.noun.removesuffix(f" in {set_off(probe.column)}")


def either(items: Iterable[str]) -> str:
    """Join as "a, b or c"."""
    *others, last = items
    return " or ".join(filter(None, [", ".join(others), last]))


def kind_noun(kind: str) -> str:
    """Name a kind of fault without a column or a level."""
    return KINDS[kind].noun.removesuffix(" in {}").removesuffix(" in place of {}")


def against_chance(result: Stressed) -> list[tuple[Bounded, float]]:
    """Return (value on clean data, value by guessing) for each measure where both are known."""
    study = result.study
    chance = {"roc_auc": 0.5, "balanced_accuracy": 1 / sum(map(bool, study.class_rows)), "mcc": 0}
    return [
        (result.clean[m.name], chance[name])
        for m in study.judging.measures
        if (name := m.alias_of or m.name) in chance and m.name in result.clean
    ]


@dataclass(frozen=True)
class Findings:
    """Probes are given by their positions."""

    result: Stressed

    @cached_property
    def verdicts(self) -> dict[int, Tolerance]:
        return tolerance.tolerances(self.result)

    @cached_property
    def map(self) -> Map:
        return tolerance.map_of(self.result, self.verdicts)

    def having(self, state: State) -> dict[int, Probe]:
        """Return the probes in a state, the worst first. Of those that predict alike, one stays."""
        probes, twins = self.result.study.probes, self.result.twins
        found = {i: probes[i] for i, verdict in self.verdicts.items() if verdict.state == state}
        return {i: probe for i, probe in found.items() if twins.get(i) not in found}

    @cached_property
    def harmful(self) -> dict[int, Probe]:
        return self.having(State.HARMS)

    @property
    def told(self) -> int | None:
        """The fault that the conclusion describes.

        It is the worst that is not absurd, and of several that tie, an everyday one.
        """

        def rank(i: int) -> tuple[bool, float, bool]:
            probe = self.harmful[i]
            return is_absurd(probe), self.verdicts[i].shown, probe.fault not in _EVERYDAY

        return min(self.harmful, key=rank, default=None)

    @property
    def is_inverted(self) -> bool:
        return any(value.high < chance for value, chance in against_chance(self.result)[:1])

    def chief(self, most: int) -> dict[int, list[Probe]]:
        """Return the worst fault of each kind, with the others of that kind that do harm.

        The study's own factors count even if they do no harm. They, the worst fault and the
        everyday ones are the last to be left out.
        """
        probes, by_kind = self.result.study.probes, defaultdict(list)
        for i in self.result.consequences:
            if i in self.harmful or probes[i].named:
                by_kind[is_absurd(probes[i]) or (probes[i].named, probes[i].fault)].append(i)
        groups = {first: [probes[i] for i in others] for first, *others in by_kind.values()}
        worst = next(iter(groups), None)
        kept = sorted(
            groups,
            key=lambda i: (i != worst, not probes[i].named, probes[i].fault not in _EVERYDAY),
        )
        return {i: others for i, others in groups.items() if i in kept[:most]}

    def opening(self) -> list[str]:
        """Return the conclusion: the clean value, any errors, what to guard, and from what."""
        result, lead = self.result, self.result.study.lead
        if lead.name not in result.clean:
            return ["The study was interrupted before it had measured anything."]
        clean = to_scale(result.clean[lead.name].value, result.limit)
        first = [f"{sentence_case(lead.spoken)} is {clean} on clean data."] * lead.needs_labels
        if self.is_inverted:
            return [
                *first,
                "That is worse than guessing. Are the classes matched to the wrong labels?",
            ]
        if fatal := self.having(State.ERROR):
            first.append(f"The model gives no answer on {nouns(fatal.values())}.")
        rest = self._no_harm() if self.told is None else self._harms(self.told)
        return [*first, *filter(None, rest)]

    def _no_harm(self) -> Iterator[str]:
        if self.result.ranked:
            fault = "other fault" if self.having(State.ERROR) else "single fault"
            doubt = "is seen to reach" if self.having(State.MAY_HARM) else "tried reaches"
            yield f"No {fault} {doubt} the limit."
        yield self.pair()

    def _harms(self, told: int) -> Iterator[str]:
        # A swap is listed under its first column, which need not be the one that matters.
        weak = {
            p.column for p in self.harmful.values() if not p.named and p.fault != "swap-columns"
        }
        columns = sorted(filter(weak.__contains__, self.map), key=lambda c: sturdiness(self.map[c]))
        if columns and len(self.map) > 1:
            verb = "Beyond that, guard" if self.having(State.ERROR) else "Guard"
            yield f"{verb} {listed(map(set_off, columns[:3]))}{' first' if columns[3:] else ''}."
        absurd = {i: probe for i, probe in self.harmful.items() if is_absurd(probe)}
        yield self._too_much(told)
        yield self._consequences(told)
        if absurd.keys() - {told}:
            what = dict.fromkeys(map(_without_column, absurd.values()))
            yield (
                f"The limit is {'also ' * (told not in absurd)}reached with "
                f"{either(what)} in {places(absurd.values(), 3)}, already in "
                f"{percent(self.verdicts[next(iter(absurd))].share)} of the rows."
            )

    def _too_much(self, i: int) -> str:
        probe, verdict = self.result.study.probes[i], self.verdicts[i]
        if not verdict.interval:
            is_sure = self.result.ranked[i].loss.low >= self.limit_of(i)
            return f"The limit is {'' if is_sure else 'probably '}reached if {probe.clause}."
        amount, exact = self.rows(i, verdict.share), ""
        if verdict.share <= 0.25 and not probe.named:
            every = int(float(f"{1 / verdict.share:.2g}") + 0.5)
            unit = "gap" if probe.fault == "fill" else "row"
            amount = f"one such {unit} in {_NUMBERS.get(every, f'{every:,}')}"
            exact = f"{verdict.text}; "
        return (
            f"If {probe.clause}, more than {amount} {'may be' if np.isnan(verdict.high) else 'is'} "
            f"too many ({exact}95% interval: {verdict.interval})."
        )

    def _consequences(self, i: int) -> str:
        changes, measure = self.changes(i), self.result.ranked[i].measure
        flipped = changes.pop("flipped", [])
        names = {"measure": measure.spoken, "rate": "the positive rate", "cost": "the cost per row"}
        parts = [f"{flipped[0]} of the decisions flip"] if flipped else []
        for name, (before, after) in changes.items():
            how = f"stays at {after}" if before == after else f"goes from {before} to {after}"
            parts.append(f"{names[name]} {how}")
        return f"With {self.rows(i, worst_share(self.result, i))} affected, {listed(parts)}."

    def rows(self, i: int, share: float) -> str:
        probe = self.result.study.probes[i]
        rows = "the gaps" if probe.fault == "fill" else "the rows"
        rows = "the fault's rows" if probe.named else rows
        return f"all {rows}" if share == 1 else f"{percent(share)} of {rows}"

    def limit_of(self, i: int) -> float:
        return self.result.sizes[self.result.ranked[i].measure.name]

    def changes(self, i: int) -> dict[str, list[str]]:
        """Return a fault's known effects at its worst share, each after its clean value."""
        result, harm, found = self.result, self.result.ranked[i], {}
        then, clean = result.consequences[i], result.clean[harm.measure.name].value
        if _code(harm.measure) not in ("flipped", "cost"):
            ends = clean, clean - harm.measure.sign * harm.loss.value
            found["measure"] = [to_scale(x, self.limit_of(i)) for x in ends]
        if not np.isnan(then.flipped):
            found["flipped"] = [percent(then.flipped)]
        if not np.isnan(then.positive_rates).any():
            found["rate"] = list(map(percent, then.positive_rates))
        if then.cost:
            measure = next(m for m in result.study.judging.measures if _code(m) == "cost")
            cost = result.clean[measure.name].value
            found["cost"] = [figures(x, 3) for x in (cost, cost + then.cost.value)]
        return found

    def pair(self) -> str:
        """Describe the worst pair of columns that back each other up."""
        result = self.result
        if (pairs := result.pairs[result.pairs.confirmed]).empty:
            return ""
        worst, lead, others = pairs.iloc[0], result.study.lead, len(pairs) - 1
        names = f"{set_off(worst['first'])} and {set_off(worst['second'])}"
        more = f" The search found {count(others, 'more such pair')}." if others else ""
        if worst.message:
            return (
                f"The model fails if {names} are lost together: {quoted(worst.message, 120)}{more}"
            )
        changes = worst[["change", "first_alone", "second_alone"]]
        both, *alone = (to_scale(-lead.sign * change + 0.0, result.limit) for change in changes)
        return (
            f"Losing {names} together costs {both} in {lead.spoken}, but losing one only "
            f"{' or '.join(alone)}.{more}"
        )


def _code(measure: MeasureInfo) -> str:
    return measure.alias_of or measure.name
