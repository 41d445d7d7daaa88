"""Lay out the report of a diagnosis."""

from collections.abc import Iterator
from functools import partial

from spdoe.commands.diagnose.analysis import Judged, is_fault
from spdoe.commands.diagnose.diagnosis import UNEXPLAINED, Cause
from spdoe.commands.diagnose.report import drawing, findings
from spdoe.commands.diagnose.report.summary import Summary, cause_table
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.report.blocks import Block, Heading, Paragraph, Picture, Report
from spdoe.report.measures import decision_rule, definitions
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, count, listed, number, sentence_case

#: The most faults on page one.
_MOST_CAUSES = 6


def front(summary: Summary) -> list[Block]:
    study, judged = summary.result.study, summary.result.judged
    if summary.is_timeline:
        batches, evidence = f"{len(judged)} batches {study.division}".strip(), _timeline(summary)
    else:
        batches = f"the {judged[0].entry.rows:,} rows of {judged[0].entry.name}"
        evidence = _evidence(judged[0])
    limits = [f"{size:g} in {study.measure(name).spoken}" for name, size in study.limits.items()]
    either = " or ".join(filter(None, [", ".join(limits[:-1]), limits[-1]]))
    rows = sum(study.class_rows)
    setting = prose("diagnose.setting", study=study, batches=batches, rows=rows, limits=either)
    return page_one(summary.conclusion, setting, evidence, summary.caveats)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    sections: dict[str, Iterator[Block] | list[Block]] = {}
    if summary.is_timeline:
        sections["All batches"] = [*summary.batch_table(), *_all_causes(summary)]
        failing = [batch for batch in result.judged if not batch.passed] or result.judged[-1:]
        for batch in failing[:1] + failing[1:][-1:]:
            verdict = Paragraph(" ".join(findings.verdict(batch)))
            parts = (block for blocks in _details(batch).values() for block in blocks)
            sections[f"In detail: {batch.entry.name}"] = [verdict, *_evidence(batch), *parts]
    else:
        sections |= _details(result.judged[0])
    rule = decision_rule(study.judging, study.classes)
    sections["The data"] = [
        Paragraph(f"The model is {study.model}. {rule} {definitions(study.judging.measures)}"),
        *_reading_notes(summary),
        Heading(f"The reference, {study.reference}"),
        *table_facts(study.table),
    ]
    sections["Repeating the diagnosis"] = provenance(
        study, summary.command, result.environments, ""
    )
    return Report.of(summary.title, front(summary), sections)


def _evidence(batch: Judged) -> Iterator[Block]:
    """Yield the causes by cost and the worst column or, if there is no fault, the measures."""
    causes = [cause for cause in batch.causes if cause.changes or not batch.passed]
    if any(cause.changes and is_fault(cause) for cause in causes) and not batch.error:
        yield _cause_chart(batch, causes)
    elif batch.error:
        yield from cause_table(batch, most=_MOST_CAUSES)
    else:
        yield from _measure_table(batch)
    suspects = [cause.columns[0] for cause in batch.faults]
    if batch.diagnosis and "column" in batch.diagnosis.unexplained:
        odd = [oddity.column for oddity in batch.diagnosis.oddities]
        suspects = [*suspects, *odd] if batch.exceeded else [*odd, *suspects]
    for column in [name for name in suspects if name in batch.tallies][:1]:
        yield _column_picture(batch, column)


def _cause_chart(batch: Judged, causes: list[Cause]) -> Picture:
    measure, faults = findings.telling_measure(batch), list(filter(is_fault, causes))
    shown = [*faults[:_MOST_CAUSES], *(cause for cause in causes if not is_fault(cause))]

    def row(cause: Cause) -> Row:
        tone: Tone = "worse" if findings.harms(batch, cause) else "unclear"
        if (change := cause.changes.get(measure.name)) is None:
            return Row(None, note="the model fails" if cause.error else "cost not known")
        if not is_fault(cause):
            return Row(change, "neutral")
        return Row(change, tone, findings.in_rows(cause))

    rows = list(map(row, shown))
    chart = Chart(
        list(map(findings.described, shown)),
        rows,
        f"Change in {measure.spoken}",
        bars=True,
        limit=-measure.sign * batch.study.limits[measure.name],
        limit_name="limit",
        phrases=True,
        sign=measure.sign,
    )
    caption = "Each cause's part in the change from the reference, with its 95% interval."
    if any(row.tone == "worse" for row in rows):
        caption += " Orange marks a fault that does harm in some measure."
    if batch.cause(UNEXPLAINED):
        caption += " The last is what the batch's labels show besides."
    if len(faults) > _MOST_CAUSES:
        caption += f" causes.csv has {count(len(faults) - _MOST_CAUSES, 'more fault')}."
    return Picture(chart.draw, "The causes by cost", caption, height=chart.height)


def _column_picture(batch: Judged, column: str) -> Picture:
    caption = "A bar for fewer than ten rows is left out."
    if any(cause.fault == "shuffle" and column in cause.columns for cause in batch.faults):
        caption = f"Shuffled values keep their distribution, but are in the wrong rows. {caption}"
    draw = partial(drawing.draw_tally, batch.tallies[column])
    return Picture(draw, f"Before and after: {column}", caption, height=drawing.TALLY_HEIGHT)


def _timeline(summary: Summary) -> Iterator[Block]:
    batches = summary.result.batches
    spells = findings.spells(batches)
    caption = "The value to expect in each batch, with its 95% interval."
    if shown := spells[:_MOST_CAUSES]:
        caption += " Below, the share of the rows that have each fault; orange marks harm."
        caption += f" causes.csv has {len(spells) - len(shown)} more." if spells != shown else ""
    draw, height = partial(drawing.draw_timeline, batches, shown), drawing.timeline_height(shown)
    yield Picture(draw, "The timeline", caption, height=height)


def _all_causes(summary: Summary) -> Iterator[Block]:
    lead = summary.result.study.lead
    yield from table(
        ((batch, cause) for batch in summary.result.judged for cause in batch.faults),
        Column.text("Batch", lambda pair: pair[0].entry.name),
        Column.text("Fault", lambda pair: pair[1].clause),
        Column.of("Rows", lambda pair: pair[1].share.value, findings.percent),
        Column.of(
            f"Change in {lead.spoken}",
            lambda pair: pair[1].changes.get(lead.name),
            lambda change: f"{number(change.value, signed=True)} ({bounds(change, signed=True)})",
        ),
        caption="Every fault found, with the 95% interval of its change.",
        grouped=True,
        most=40,
        rest_in="causes.csv",
    )


def _details(batch: Judged) -> dict[str, Iterator[Block]]:
    return {
        "All causes and measures": _all_measures(batch),
        "Other changes in the columns": _oddities(batch),
        "Does the replay explain the batch?": _check(batch),
    }


def _all_measures(batch: Judged) -> Iterator[Block]:
    if not batch.error:
        yield from cause_table(batch, every_measure=True)
    yield from (block for block in _measure_table(batch) if block not in _evidence(batch))


def _measure_table(batch: Judged) -> Iterator[Block]:
    def values(head: str, kind: str, *, signed: bool = False) -> Column | None:
        found = batch.values(kind)
        column = Column.of(
            head, lambda m: found.get(m.name), lambda v: number(v.value, signed=signed)
        )
        noted = column.noted(
            lambda m: bounds(found[m.name], signed=signed) if m.name in found else ""
        )
        return noted if found else None

    yield from table(
        batch.study.judging.measures if batch.values("expected") else (),
        Column.text("Measure", lambda measure: sentence_case(measure.spoken)),
        values("Reference", "clean"),
        values("Expected" if batch.explained else "Expected, not to be trusted", "expected"),
        values("Observed", "observed"),
        values("Change by faults", "cost", signed=True) if batch.faults else None,
        Column.of("Limit", lambda measure: batch.study.limits.get(measure.name), "{:g}".format),
        caption="The measures on the reference and on the batch, with their 95% intervals.",
    )


def _oddities(batch: Judged) -> Iterator[Block]:
    def change(measure: MeasureInfo) -> Column:
        return Column.change(sentence_case(measure.spoken), lambda o: o.changes.get(measure.name))

    if oddities := batch.diagnosis and batch.diagnosis.oddities:
        yield Paragraph(prose("diagnose.oddities"))
        changes = map(change, batch.study.judging.measures[:5])
        yield from table(oddities, Column.name("Column", "column"), *changes, most=20)


def _check(batch: Judged) -> Iterator[Block]:
    if (found := batch.diagnosis) and found.gap is not None:
        gap, allowed = findings.percent(found.gap), findings.percent(found.allowed_gap)
        caption = prose("diagnose.scores", gap=gap, allowed=allowed)
        yield Picture(partial(drawing.draw_scores, found.scores), "The model's scores", caption)


def _reading_notes(summary: Summary) -> Iterator[Block]:
    """Say how the batches were read. Those that were read alike share a paragraph."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for entry in (entry for entry in summary.result.study.batches if entry.notes):
        alike.setdefault(entry.notes, []).append(entry.name)
    for notes, names in list(alike.items())[:10]:
        yield Paragraph(" ".join(notes), f"Reading {listed(names, 3)}:")
