"""Which remedy helps under which fault, for the reports of `screen` and `stress`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Table, batches
from spdoe.report.checks import Caveat, unfinished
from spdoe.report.prose import prose
from spdoe.report.tables import Column, heat, table
from spdoe.report.words import BLANK, change, count, interval, listed, number, quoted, with_interval
from spdoe.robustness.remedies import (
    CLEAN,
    HELPS,
    HURTS,
    OVERALL,
    RESCUES,
    UNCHANGED,
    Gain,
    Remedied,
)

TITLE = "What each remedy gains"
#: Number of remedies in one table, and of classifiers on page one.
_MOST_COLUMNS, _MOST_IN_FRONT = 6, 2
#: A table has the clean data above the faults, and the mean below them.
_ORDER = {CLEAN: -1, OVERALL: 1}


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
        return [
            " ".join([*self._rescue(label), *self._best(label), *self._single_faults(label)])
            for label in self._classifiers
        ]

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
            clean = next(g for g in repairs if (g.remedy, g.condition) == (best.remedy, CLEAN))
            if clean.change:
                how = "does clear harm" if clean.verdict == HURTS else "does no clear harm"
                yield f"It {how} {self.clean} ({change(clean.change)})."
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
            texts[_MOST_IN_FRONT:] = [f"“{TITLE}” has the other classifiers."]
        return [Heading("What helps"), *map(Paragraph, texts)] if texts else []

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
            shown = [g for g in gains if g.measure in in_full or g.condition == OVERALL]
            for remedies in batches(list(dict.fromkeys(g.remedy for g in shown)), _MOST_COLUMNS):
                yield self._heat_map(label, [g for g in shown if g.remedy in remedies])
        changed = {gain.remedy for gain in self.found.gains if gain.verdict != UNCHANGED}
        idle = "It changed no result here: it had nothing to work on, or cannot reach the model."
        does = Column.text("What it does", lambda remedy: f"It {remedy.description}.")
        noted = does.noted(lambda remedy: "" if remedy.name in changed else idle)
        yield from table(self.found.remedies, Column.name("Remedy", "name"), noted)

    def _heat_map(self, label: str, gains: list[Gain]) -> Table:
        """Return a row for each measure and condition, and a column for each remedy."""
        remedies = list(dict.fromkeys(gain.remedy for gain in gains))
        rows: list[list[str | Cell]] = []
        for measure in dict.fromkeys(gain.measure for gain in gains):
            own = {(g.condition, g.remedy): g for g in gains if g.measure == measure}
            clear = (abs(g.benefit) for g in own.values() if g.verdict in (HELPS, HURTS))
            strongest, firsts = max(clear, default=1), {g.condition: g for g in own.values()}
            name = measure.spoken + ("" if measure.greater_is_better else " (lower is better)")
            for gain in sorted(firsts.values(), key=lambda gain: _ORDER.get(gain.condition, 0)):
                cells = (_cell(own.get((gain.condition, r)), strongest) for r in remedies)
                harm = change(gain.harm) if gain.harm else ""
                rows.append([Cell(self._where(gain), name), harm, *cells])
        return Table([label, "The fault's own effect", *remedies], rows, style="heat remedies")


def _helpful(gains: list[Gain]) -> list[tuple[Gain, str]]:
    """Return the clear gains under single faults with their sizes, the largest first."""
    return [
        (gain, change(gain.change))
        for gain in sorted(gains, key=lambda gain: -gain.benefit if gain.verdict == HELPS else 0)
        if gain.change and gain.verdict == HELPS and gain.condition not in (CLEAN, OVERALL)
    ]


def _cell(gain: Gain | None, strongest: float) -> Cell:
    if gain and gain.verdict == RESCUES:
        return Cell("no error", f"it reaches {number(gain.value)}", "strong", heat(1))
    if gain is None or gain.change is None:
        return Cell(BLANK)
    if gain.verdict == UNCHANGED:
        return Cell("no change", style="faint")
    if gain.verdict in (HELPS, HURTS):
        shade = heat(gain.benefit / strongest)
        return Cell(change(gain.change), interval(gain.change), "strong", shade)
    return Cell(change(gain.change, 3), interval(gain.change, 3), "faint")
