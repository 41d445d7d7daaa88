"""Which remedy helps under which fault, for the reports of `screen` and `stress`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any

from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Block, Heading, Paragraph, Table, batches
from spdoe.report.checks import Caveat, unfinished
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table
from spdoe.report.words import (
    change,
    count,
    listed,
    number,
    quoted,
    sentence_case,
    with_interval,
)
from spdoe.robustness.remedies import (
    CLEAN,
    HELPS,
    HURTS,
    OVERALL,
    UNCHANGED,
    Gain,
    Remedied,
)
from spdoe.robustness.report import remedy_tables
from spdoe.robustness.runs import with_ends

TITLE = "What each remedy gains"
#: Number of classifiers on page one.
_MOST_IN_FRONT = 2
#: Number of harms that page one gives with their sizes, in all and for one remedy, and of sets of
#: remedies that the headline tells apart.
_MOST_HARMS, _MOST_MEASURES, _MOST_GROUPS = 4, 3, 3


@dataclass(frozen=True)
class RemedyReport:
    found: Remedied
    #: The study's leading measure.
    first: MeasureInfo
    #: What the overall gain is the mean of, as in "the plan's 8 runs".
    overall: str
    #: The size of a change in the leading measure that matters, if the study has one.
    size: float | None = None
    #: The wording for each fault that should not go by its factor's name.
    wording: Mapping[str, str] = field(default_factory=dict)
    #: The wording for the condition without any fault.
    clean: str = "on clean data"

    @property
    def lead(self) -> MeasureInfo:
        return self.found.judge(self.first)

    @property
    def _classifiers(self) -> list[str]:
        return list(dict.fromkeys(gain.classifier for gain in self.found.gains))

    def name_of(self, fault: str) -> str:
        return self.wording.get(fault, fault)

    def _where(self, gain: Gain) -> str:
        if gain.condition == OVERALL:
            return f"averaged over {self.overall}"
        return self.clean if gain.condition == CLEAN else f"under {self.name_of(gain.condition)}"

    def sentences(self) -> list[str]:
        """Return a short paragraph for each classifier."""
        parts = self._rescue, self._best, self._single_faults, self._other_harms
        return [" ".join(s for part in parts for s in part(label)) for label in self._classifiers]

    def headline(self) -> str:
        """Say in one sentence which remedies clearly help or harm on average, in any measure."""
        means = [gain for gain in self.found.where(condition=OVERALL) if gain.verdict]
        helps, hurts = ([g for g in means if g.verdict == verdict] for verdict in (HELPS, HURTS))
        clauses = [*self._grouped(helps, "improve"), *self._grouped(hurts, "worsen")]
        if self.lead in {g.measure for g in means} - {g.measure for g in helps}:
            clauses.insert(0, f"no remedy clearly improves {self._plain(self.lead)}")
        text = f"Averaged over {self.overall}, {'; '.join(clauses)}." if clauses else ""
        # A remedy that helps on average may still harm under one condition.
        told, helpful = {(g.remedy, g.measure) for g in hurts}, {g.remedy for g in helps}
        untold = (g for g in self.found.where(verdict=HURTS) if (g.remedy, g.measure) not in told)
        risky = listed(dict.fromkeys(g.remedy for g in untold if g.remedy in helpful), 5)
        return text + (risky and f" In some conditions, clear harm comes from {risky}.")

    def _grouped(self, gains: Sequence[Gain], verb: str) -> Iterator[str]:
        """Yield a clause for each set of remedies that have a verdict in the same measures."""
        if len(groups := self._by_measures(gains)) > _MOST_GROUPS:
            groups = {f"some of {self._measures(gains)}": [*chain(*groups.values())]}
        for measures, remedies in groups.items():
            cases = {(g.classifier, g.remedy, g.measure) for g in gains if g.remedy in remedies}
            labels = [c for c in self._classifiers if c in {case[0] for case in cases}]
            whose = "" if labels == self._classifiers else f" for {listed(labels, 3)}"
            if len(cases) < len(labels) * len({case[1:] for case in cases}):
                whose = " for some classifiers"
            does = verb if remedies[1:] else f"{verb}s"
            yield f"{listed(remedies, 5)} clearly {does} {measures}{whose}"

    def _by_measures(self, gains: Sequence[Gain]) -> dict[str, list[str]]:
        """Group the remedies of these gains by the list of their measures."""
        remedies = defaultdict(list)
        for remedy in dict.fromkeys(gain.remedy for gain in gains):
            remedies[self._measures([g for g in gains if g.remedy == remedy])].append(remedy)
        return remedies

    def _measures(self, gains: Sequence[Gain]) -> str:
        return listed(dict.fromkeys(self._plain(gain.measure) for gain in gains), 4)

    def _plain(self, measure: MeasureInfo) -> str:
        """Name a measure or, for a distance from a target, the measure that has the target."""
        every = (m for remedy in self.found.remedies for m in remedy.responses)
        return next((m for m in every if m.name == measure.distance_of), measure).spoken

    def harms(self, label: str, remedy: str) -> list[Gain]:
        """Return a clear harm for each measure that has one: the mean, or else the largest."""
        found = self.found.where(classifier=label, remedy=remedy, verdict=HURTS)
        ranked = sorted(found, key=lambda gain: (gain.condition != OVERALL, gain.benefit))
        measures = dict.fromkeys(gain.measure for gain in found)
        return [next(gain for gain in ranked if gain.measure == measure) for measure in measures]

    def harm_of(self, label: str, remedy: str, subject: str = "But it") -> str:
        """State a remedy's clear harm in every measure, or return "" if it does none."""
        by_place = defaultdict(list)
        for gain in (harms := self.harms(label, remedy))[:_MOST_MEASURES]:
            by_place[self._where(gain)].append(self._size(gain))
        each = "; ".join(f"{where}, it {listed(sizes)}" for where, sizes in by_place.items())
        rest = self._measures(harms[_MOST_MEASURES:])
        more = f" It also worsens {rest}." if rest else ""
        return f"{subject} does clear harm: {each}.{more}" if harms else ""

    def _size(self, gain: Gain) -> str:
        assert gain.change is not None
        about = {"classifier": gain.classifier, "remedy": gain.remedy, "condition": gain.condition}
        for signed in self.found.where(**about):
            ends, measure = remedy_tables.from_to(signed), signed.measure
            if ends and measure.name == gain.measure.distance_of:
                return (
                    f"takes the mean {measure.spoken} {ends}, changing its distance from "
                    f"{measure.target:g} by {with_interval(gain.change)}"
                )
        return f"changes {gain.measure.spoken} by {with_interval(gain.change)}"

    def _other_harms(self, label: str) -> Iterator[str]:
        """State the harms of all but the best remedy, in full for the first few.

        Those that another sentence names for a gain come first.
        """
        best, gains = self.found.best(label, self.lead), self.found.where(classifier=label)
        harmful = dict.fromkeys(gain.remedy for gain in gains if gain.verdict == HURTS)
        named = [g.remedy for g, _ in _helpful(self.found.repairs(label, self.lead))]
        harmful.pop(best.remedy if best else "", None)
        others = [r for r in dict.fromkeys([*named, *harmful]) if r in harmful]
        most = max(_MOST_HARMS // len(self._classifiers[:_MOST_IN_FRONT]), 1)
        sizes = accumulate(len(self.harms(label, remedy)) for remedy in others)
        in_full = max(sum(size <= most for size in sizes), 1)
        yield from (self.harm_of(label, remedy, remedy) for remedy in others[:in_full])
        if rest := [gain for remedy in others[in_full:] for gain in self.harms(label, remedy)]:
            yield f"Clear harm also comes from {self._briefly(rest)}."

    def _briefly(self, harms: Sequence[Gain]) -> str:
        """List remedies with the measures that they harm, as in "a and b (in AUC)"."""
        groups = self._by_measures(harms).items()
        return ", and from ".join(f"{listed(r, 30)} (in {measures})" for measures, r in groups)

    def _rescue(self, label: str) -> Iterator[str]:
        repairs = self.found.repairs(label, self.lead)
        if rescues := [gain for gain in repairs if gain.rescues and gain.condition != OVERALL]:
            best = max(rescues, key=lambda gain: self.lead.sign * gain.value)
            where = listed((self._where(g) for g in rescues if g.remedy == best.remedy), 3)
            yield (
                f"{best.remedy} prevents the errors that {label} raises {where}, with "
                f"{self.lead.spoken} {number(best.value)} at best."
            )

    def _best(self, label: str) -> Iterator[str]:
        found, lead = self.found, self.lead
        if not (repairs := found.repairs(label, lead)):
            return
        if all(gain.condition in (CLEAN, OVERALL) for gain in found.gains):
            yield f"No fault harms {label} enough to try a remedy against it."
        elif not any(gain.change for gain in repairs if gain.condition == OVERALL):
            yield f"For {label}, no mean gain can be given, because fits failed or are missing."
        elif not ((best := found.best(label, lead)) and best.change):
            yield f"For {label}, no remedy is clearly better than none in mean {lead.spoken}."
        else:
            yield (
                f"For {label}, the best remedy is {best.remedy}: {self._where(best)}, it changes "
                f"{lead.spoken} by {with_interval(best.change)}."
            )
            if self.size and lead == self.first and best.benefit < self.size:
                yield f"That is less than the {self.size:g} that matters."
            yield from filter(None, [self.harm_of(label, best.remedy)])
            clean = next(g for g in repairs if (g.remedy, g.condition) == (best.remedy, CLEAN))
            if clean.change and clean not in self.harms(label, best.remedy):
                doubt = clean.change.times(lead.sign).high < 0
                how = "a clear harm" if clean.verdict == HURTS else "no clear harm"
                how = "perhaps a harm" if doubt and clean.verdict != HURTS else how
                where = sentence_case(self.clean)
                yield f"{where}, it changes {lead.spoken} by {change(clean.change)} ({how})."
            if rivals := found.rivals.get(label):
                yield f"{listed(rivals, 3)} may be as good."

    def _single_faults(self, label: str) -> Iterator[str]:
        """Name the largest gains under single faults, which need not show in the mean."""
        best: dict[str, str] = {}
        for gain, size in _helpful(self.found.repairs(label, self.lead)):
            best.setdefault(gain.condition, f"{gain.remedy} {self._where(gain)} ({size})")
        if best:
            yield f"The largest clear gain comes from {', then '.join([*best.values()][:2])}."
        for remedy in (r for r in self.found.remedies if r.rejection_cost is not None):
            measure = remedy.responses[0]
            gains = self.found.where(classifier=label, remedy=remedy.name, measure=measure)
            each = listed(
                f"{self._where(gain)}, where it rejects {gain.rejected:.0%} of the rows "
                f"({size} in {measure.spoken})"
                for gain, size in _helpful(gains)[:2]
            )
            unit = " of an error" if measure.is_accuracy else ""
            helps = f"helps {label} {each}" if each else f"does not clearly help {label}"
            yield f"If a rejection costs {remedy.rejection_cost:g}{unit}, {remedy.name} {helps}."

    def front(self) -> list[Block]:
        """Return the findings for page one."""
        texts = self.sentences()
        if len(texts) > _MOST_IN_FRONT:
            later = self._classifiers[_MOST_IN_FRONT:]
            harms = [gain for gain in self.found.where(verdict=HURTS) if gain.classifier in later]
            harm = f" For some, clear harm comes from {self._briefly(harms)}." if harms else ""
            texts[_MOST_IN_FRONT:] = [f"“{TITLE}” has the other classifiers.{harm}"]
        return [Heading("What helps"), *map(Paragraph, texts)] if texts else []

    def overview(self) -> list[Table]:
        return remedy_tables.overview(self.found, self.overall)

    def caveats(self) -> Iterator[Caveat]:
        if self.found.progress[0] < self.found.progress[1]:
            yield unfinished(self.found.progress, "fits with remedies")
        if failures := self.found.failures:
            (label, remedy), (_, reason) = max(failures.items(), key=lambda pair: pair[1][0])
            yield Caveat(
                "failed",
                f"{count(sum(n for n, _ in failures.values()), 'fit')} failed only with a remedy, "
                f"namely {listed(dict.fromkeys(remedy for _, remedy in failures))}.",
                f"{label} with {remedy}: {quoted(reason, 160)} The gains leave those fits out, and "
                "so may overstate the benefit.",
            )

    def as_dict(self) -> dict[str, Any]:
        best = {label: self.found.best(label, self.lead) for label in self._classifiers}
        return {
            label: {
                "best": gain and gain.remedy,
                "gain": gain and gain.change and gain.change.value,
                "as_good": self.found.rivals.get(label, []),
                "text": text,
                "harms": list(map(_as_dict, self.found.where(classifier=label, verdict=HURTS))),
            }
            for (label, gain), text in zip(best.items(), self.sentences(), strict=True)
        }

    def section(self) -> Iterator[Block]:
        if not self.found.gains:
            return
        yield from map(Paragraph, self.sentences()[_MOST_IN_FRONT:])
        yield Paragraph(prose("robustness.remedies", first=self.first, lead=self.lead))
        rejecting = (r.responses[0] for r in self.found.remedies if r.rejection_cost is not None)
        in_full = {self.lead, *rejecting}
        for label in self._classifiers:
            gains = [g for g in self.found.where(classifier=label) if g.measure.reads != "scaled"]
            harms = (g for r in self.found.remedies for g in self.harms(label, r.name))
            rows = {(g.measure, g.condition) for g in gains if g.condition == OVERALL}
            rows |= {(g.measure, g.condition) for g in harms}
            shown = [g for g in gains if g.measure in in_full or (g.measure, g.condition) in rows]
            for remedies in batches(
                list(dict.fromkeys(g.remedy for g in shown)), remedy_tables.MOST_COLUMNS
            ):
                yield remedy_tables.heat_map(
                    label, [g for g in shown if g.remedy in remedies], self._where
                )
        changed = {gain.remedy for gain in self.found.gains if gain.verdict != UNCHANGED}
        idle = "It changed no result here: it had nothing to work on, or cannot reach the model."
        does = Column.text("What it does", lambda remedy: f"It {remedy.description}.")
        noted = does.noted(lambda remedy: "" if remedy.name in changed else idle)
        yield from table(self.found.remedies, Column.name("Remedy", "name"), noted)


def _as_dict(gain: Gain) -> dict[str, Any]:
    numbers = dict(zip(("change", "ci_low", "ci_high"), with_ends(gain.change), strict=True))
    condition = gain.condition.lstrip("\t")
    return {"remedy": gain.remedy, "measure": gain.measure.name, "condition": condition, **numbers}


def _helpful(gains: list[Gain]) -> list[tuple[Gain, str]]:
    """Return the clear gains under single faults with their sizes, the largest first."""
    return [
        (gain, change(gain.change))
        for gain in sorted(gains, key=lambda gain: -gain.benefit if gain.verdict == HELPS else 0)
        if gain.change and gain.verdict == HELPS and gain.condition not in (CLEAN, OVERALL)
    ]
