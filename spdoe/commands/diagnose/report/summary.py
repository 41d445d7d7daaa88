"""What a diagnosis says in the terminal, in summary.json and in JUnit XML."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from spdoe.commands.diagnose.analysis import UNKNOWN, Diagnosed, Judged, is_fault
from spdoe.commands.diagnose.report import findings
from spdoe.commands.diagnose.report.caveats import CHECKS
from spdoe.report.blocks import Table
from spdoe.report.checks import Caveat, run_checks
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import StudySummary
from spdoe.report.tables import Column, table, terminal
from spdoe.report.words import bounds, listed, sentence_case
from spdoe.robustness.report.junit import Case, junit_xml
from spdoe.robustness.requirements import FAILED, PASSED


@dataclass(frozen=True)
class Summary(StudySummary):
    result: Diagnosed

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self.result, CHECKS)

    @property
    def command(self) -> str:
        return self.result.study.command

    @property
    def is_timeline(self) -> bool:
        return len(self.result.judged) > 1

    @property
    def conclusion(self) -> list[str]:
        judged = self.result.judged
        if self.is_timeline:
            return list(findings.timeline_verdict(judged))
        return findings.verdict(judged[0])

    def own_lines(self) -> Iterator[str]:
        study = self.result.study
        yield " ".join(self.conclusion)
        latest = self.result.judged[-1]
        yield from terminal(self.batch_table() if self.is_timeline else cause_table(latest))
        yield from choice_lines(study.judging, study.classes)

    def batch_table(self) -> list[Table]:
        lead, batches = self.result.study.lead, self.result.batches

        def value(kind: str, batch: Judged) -> float:
            return batch.values(kind).get(lead.name, UNKNOWN).value

        return table(
            batches,
            Column.text("Batch", "entry.name"),
            Column.text("Result", "status").bold(lambda batch: not batch.passed),
            Column.text("Faults in", lambda b: listed({c.columns[0]: 1 for c in b.faults}, 3)),
            Column.count("Rows", "entry.rows"),
            Column.change("Change by faults", lambda batch: value("cost", batch)),
            Column.number(f"Expected {lead.spoken}", lambda batch: value("expected", batch)),
            Column.number("Observed", lambda batch: value("observed", batch))
            if any(batch.entry.labelled for batch in batches)
            else None,
        )

    def own_keys(self) -> dict[str, Any]:
        """The values at the top level are those of the last batch that is judged."""
        study, judged = self.result.study, self.result.judged
        return {
            "model": study.model,
            "positive": positive_label(study.judging, study.classes),
            "matters_if": study.limits,
            "passed": all(batch.passed for batch in judged),
            "explained": all(batch.explained for batch in judged),
            "findings": self.conclusion,
            **_values(judged[-1]),
            "division": study.division,
            "batches": [
                {"batch": batch.entry.name, "rows": batch.entry.rows, "status": batch.status}
                | {"explained": batch.explained, "error": batch.error}
                | {"unexplained": list(batch.diagnosis.unexplained if batch.diagnosis else ())}
                | {"findings": findings.verdict(batch), **_values(batch)}
                for batch in self.result.batches
            ],
            "requirements": [
                {"requirement": f"{batch.entry.name} passes"}
                | {"status": PASSED if batch.passed else FAILED}
                | {"text": f"{batch.entry.name}: {' '.join(findings.verdict(batch))}"}
                for batch in judged
            ],
        }

    def junit(self) -> str:
        cases = [
            Case(
                batch.study.label, batch.entry.name, batch.status, " ".join(findings.verdict(batch))
            )
            for batch in self.result.batches
        ]
        return junit_xml(cases, self.title)

    def methods(self) -> str:
        study = self.result.study
        text = prose("diagnose.methods", study=study, rows=sum(study.class_rows))
        return f"{text} {software(study.seed, self.result.environments)}"


def _values(batch: Judged) -> dict[str, Any]:
    return {
        kind: {name: asdict(value) for name, value in batch.values(kind).items()}
        for kind in ("clean", "expected", "observed", "cost")
    }


def cause_table(batch: Judged, *, every_measure: bool = False, most: int = 40) -> list[Table]:
    """Return the table of a batch's causes, with their changes in one measure or in all."""
    measures = batch.study.judging.measures if every_measure else [findings.telling_measure(batch)]

    def change(name: str, head: str) -> Column:
        column = Column.change(head, lambda cause: cause.changes.get(name, UNKNOWN).value)
        return column.noted(
            lambda cause: bounds(cause.changes[name], signed=True) if name in cause.changes else ""
        )

    is_costed = any(cause.changes for cause in batch.causes)
    flips = Column.of(
        "Decisions changed", lambda c: c.flipped if is_fault(c) else None, findings.percent
    )
    costs = [*(change(m.name, sentence_case(m.spoken)) for m in measures[:5]), flips]
    caption = "Each cause's part in the change from the reference, with its 95% interval."
    return table(
        batch.causes if batch.faults or every_measure else (),
        Column.text("Cause", findings.described),
        Column.of("Rows", lambda c: c.share.value if c.share else None, findings.percent),
        *(costs if is_costed else ()),
        caption=caption if is_costed else "What these cost could not be measured.",
        most=most,
        rest_in="causes.csv",
    )
