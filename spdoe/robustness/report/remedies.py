"""Which remedy helps under which fault, for the reports of `screen` and `stress`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Table, batches
from spdoe.report.checks import Caveat
from spdoe.report.words import BLANK, change, count, interval, listed, number, quoted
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
from spdoe.robustness.report.shading import heat

TITLE = "What each remedy gains"
_MOST_COLUMNS, _MOST_NAMED = 6, 3


@dataclass(frozen=True)
class RemedyReport:
    found: Remedied
    #: The study's leading measure.
    first: MeasureInfo
    #: What the overall gain is the mean of, as in "the plan's 8 runs".
    overall: str
    #: The size of a change in the leading measure that matters, if the study has one.
    size: float | None = None
    #: The wording for each condition that should not go by its factor's name.
    wording: Mapping[str, str] = field(default_factory=dict)
    #: The wording for the condition without any fault.
    clean: str = "on clean data"

    @property
    def lead(self) -> MeasureInfo:
        return self.found.judge(self.first)

    @property
    def _classifiers(self) -> list[str]:
        return list(dict.fromkeys(gain.classifier for gain in self.found.gains))

    def sentences(self) -> Iterator[str]:
        """Yield a short paragraph for each classifier."""
        instead = (
            f"Remedies are judged by the {self.lead.spoken}, since {self.first.name} is scaled on "
            "the test labels."
        )
        for label in self._classifiers:
            parts = (
                instead if self.lead != self.first else "",
                self._rescue(label),
                self._best(label),
                self._by_fault(label),
                *self._rejection(label),
            )
            yield " ".join(filter(None, parts))

    def _best(self, label: str) -> str:
        remedied, name = self.found, self.lead.spoken
        if not (repairs := remedied.repairs(label, self.lead)):
            return ""
        if all(gain.condition in (CLEAN, OVERALL) for gain in remedied.gains):
            return f"No fault harms {label} enough to try a remedy against it."
        if not any(gain.change for gain in repairs if gain.condition == OVERALL):
            return f"For {label}, no mean gain can be given, because fits failed or are missing."
        if (best := remedied.best(label, self.lead)) is None:
            return (
                f"For {label}, no remedy is clearly better than none, averaged over {self.overall}."
            )
        assert best.change is not None
        text = (
            f"For {label}, the best remedy is {best.remedy}. Averaged over {self.overall}, it "
            f"changes {name} by {change(best.change)} (95% interval: {interval(best.change)})"
        )
        if self.size and self.lead == self.first and best.benefit < self.size:
            text += f", which is less than the {self.size:g} that matters"
        (clean,) = remedied.where(
            classifier=label, measure=self.lead, remedy=best.remedy, condition=CLEAN
        )
        if clean.change and clean.verdict == HURTS:
            text += f". But {self.clean} it does clear harm, of {change(clean.change)}"
        elif clean.change:
            moved = (
                "not at all"
                if clean.verdict == UNCHANGED
                else f"by {change(clean.change)} ({interval(clean.change)})"
            )
            text += f", and {self.clean} {moved}"
        rivals = remedied.rivals.get(label)
        return f"{text}." + (f" {listed(rivals, 3)} may be as good." if rivals else "")

    def _by_fault(self, label: str) -> str:
        """Name the largest gains under single faults. A remedy may help there but not overall."""
        helpful = [
            gain
            for gain in self.found.repairs(label, self.lead)
            if gain.verdict == HELPS and gain.condition not in (CLEAN, OVERALL)
        ]
        best = {g.condition: g for g in sorted(helpful, key=lambda gain: gain.benefit)}
        parts = [
            f"{gain.remedy} under {self._condition_name(gain.condition)} ({change(gain.change)})"
            for gain in sorted(best.values(), key=lambda gain: -gain.benefit)[:_MOST_NAMED]
            if gain.change
        ]
        if not parts:
            return ""
        gains = "gains under single faults come" if len(parts) > 1 else "gain under one fault comes"
        return f"The largest clear {gains} from {listed(parts)}."

    def _condition_name(self, condition: str) -> str:
        return self.wording.get(condition, condition)

    def _rescue(self, label: str) -> str:
        rescues = [
            g for g in self.found.repairs(label, self.lead) if g.rescues and g.condition != OVERALL
        ]
        if not rescues:
            return ""
        best = max(rescues, key=lambda gain: self.lead.sign * gain.value)
        where = [self.clean] if best.condition == CLEAN else []
        where += [
            f"under {self._condition_name(g.condition)}"
            for g in rescues
            if g.remedy == best.remedy and g.condition != CLEAN
        ]
        return (
            f"{best.remedy} prevents the errors that {label} raises {listed(where, _MOST_NAMED)}, "
            f"and reaches {self.lead.spoken} "
            f"{'up to ' if len(where) > 1 else ''}{number(best.value)} there."
        )

    def _rejection(self, label: str) -> Iterator[str]:
        for remedy in (r for r in self.found.remedies if r.rejection_cost is not None):
            measure = remedy.responses[0]
            gains = self.found.where(classifier=label, remedy=remedy.name, measure=measure)
            helps = [g for g in gains if g.verdict == HELPS and g.condition not in (CLEAN, OVERALL)]
            unit = " of an error" if measure.is_accuracy else ""
            text = f"If a rejection costs {remedy.rejection_cost:g}{unit}, {remedy.name}"
            each = (
                f"under {self._condition_name(g.condition)}, where it rejects {g.rejected:.0%} of "
                f"the rows ({change(g.change)} in {measure.spoken})"
                for g in sorted(helps, key=lambda gain: -gain.benefit)[:2]
                if g.change
            )
            yield (
                f"{text} helps {label} {listed(each)}."
                if helps
                else f"{text} does not clearly help {label}."
            )

    def front(self, most: int = 1) -> list[Block]:
        """Return the findings for page one, for at most this many classifiers."""
        texts = list(self.sentences())
        if len(texts) > most:
            texts = [*texts[:most], f"“{TITLE}” has the other classifiers."]
        return [Heading("What helps"), *map(Paragraph, texts)] if texts else []

    def caveats(self) -> Iterator[Caveat]:
        done, planned = self.found.progress
        if done < planned:
            lead = f"The remedies are unfinished: {done:,} of {planned:,} fits are done."
            yield Caveat("unfinished", lead, "Run the study again to finish them.")
        if failures := self.found.failures:
            (label, remedy), (_, reason) = max(failures.items(), key=lambda pair: pair[1][0])
            yield Caveat(
                "failed",
                f"{count(sum(n for n, _ in failures.values()), 'fit')} failed only with a remedy, "
                f"namely {listed(dict.fromkeys(remedy for _, remedy in failures))}.",
                f"For {label} with {remedy} the reason is {quoted(reason, 160)} The gains leave "
                "those fits out, and so may overstate the benefit.",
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
        if len(self._classifiers) > 1:
            yield from map(Paragraph, self.sentences())
        yield Paragraph(
            "Every remedy was tried on the same rows and random draws as the fits without it, and "
            "none saw a test label. A gain is the measure with the remedy minus the measure "
            "without "
            "it, under that fault alone. Bold gains are significant after Holm's adjustment for "
            "all the gains in one measure. They are blue where the remedy helps and orange where "
            "it hurts. Below each is its 95% interval."
        )
        for measure in dict.fromkeys(
            g.measure for g in self.found.gains if g.measure.reads != "scaled"
        ):
            for label in self._classifiers:
                yield from self._heat_map(self.found.where(classifier=label, measure=measure))
        rows: list[list[str | Cell]] = [
            [Cell(r.name, style="name"), f"It {r.description}.{self._no_effect_note(r.name)}"]
            for r in self.found.remedies
        ]
        yield Table(["Remedy", "What it does"], rows, "remedies.csv has every gain.", 2, "dense")

    def _no_effect_note(self, remedy: str) -> str:
        if all(gain.verdict == UNCHANGED for gain in self.found.where(remedy=remedy)):
            return (
                " It changed no result here: it had nothing to work on, or cannot reach the model."
            )
        return ""

    def _heat_map(self, gains: list[Gain]) -> Iterator[Table]:
        if not gains:
            return
        by_key, first = {(g.condition, g.remedy): g for g in gains}, gains[0]
        faults = dict.fromkeys(g.condition for g in gains if g.condition not in (CLEAN, OVERALL))
        titles = {CLEAN: f"No fault: {self.clean}"} | {f: self._condition_name(f) for f in faults}
        titles[OVERALL] = f"The mean of {self.overall}"
        strongest = max((abs(g.benefit) for g in gains if g.verdict in (HELPS, HURTS)), default=1)
        better = "Higher" if first.measure.greater_is_better else "Lower"
        for remedies in batches(list(dict.fromkeys(g.remedy for g in gains)), _MOST_COLUMNS):
            rows: list[list[str | Cell]] = [
                [
                    Cell(title, style="name" if condition in faults else ""),
                    change(harm) if (harm := by_key[condition, remedies[0]].harm) else "",
                    *(_cell(by_key[condition, remedy], strongest) for remedy in remedies),
                ]
                for condition, title in titles.items()
            ]
            corner = Cell(f"{first.measure.spoken} of {first.classifier}", f"{better} is better")
            head = [corner, Cell("The fault's own effect"), *map(Cell, remedies)]
            yield Table(head, rows, style="heat remedies")


def _cell(gain: Gain, strongest: float) -> Cell:
    if gain.verdict == RESCUES:
        return Cell("no error", f"it reaches {number(gain.value)}", "strong", heat(1))
    if gain.change is None:
        return Cell(BLANK, "no result")
    if gain.verdict == UNCHANGED:
        return Cell("no change", style="faint")
    ends = interval(gain.change, 3)
    if gain.verdict in (HELPS, HURTS):
        return Cell(change(gain.change), ends, "strong", heat(gain.benefit / strongest))
    return Cell(change(gain.change, 3), ends, "faint")
