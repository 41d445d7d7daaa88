"""A stress report: page one, for a reader who knows no statistics, and then the sections."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.findings import charted, combination, condition
from spdoe.commands.stress.report.summary import STUDY_FILE, Summary
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Picture, Report
from spdoe.report.checks import Caveat
from spdoe.report.measures import decision_rule, definition
from spdoe.report.page_one import LINES, lines_of, page_one
from spdoe.report.prose import prose
from spdoe.report.sections import provenance, table_facts
from spdoe.report.tables import Column, heat, table
from spdoe.report.words import level, listed, quoted, sentence_case, to_scale
from spdoe.robustness.report.document import shared_front, shared_sections
from spdoe.robustness.report.requirements import requirements_verdict
from spdoe.robustness.report.summary import points_table

#: Page one keeps at least this many bars in its chart, and breaking points in its table.
_FEWEST_BARS, _FEWEST_POINTS = 4, 3
#: Number of the data's columns in the heat map, and of rows in the tables of worst cases.
_MOST_COLUMNS, _MOST_CASES = 40, 4


def front(summary: Summary) -> list[Block]:
    """Return page one, cutting the least important parts until it fits. Later pages have them."""
    result, study, further = summary.result, summary.result.study, summary.further()
    bars, points = len(charted(result)), min(len(summary.breaking), 5)
    conclusion = [*summary.opening, requirements_verdict(summary.outcomes)]
    rule = decision_rule(study.judging, study.classes)
    setting = prose("stress.setting", study=study, limit=result.limit, rule=rule)

    def page(caveats: list[Caveat]) -> list[Block]:
        evidence: list[Block] = [
            *_chart(result, bars),
            *([Heading("How much of each fault the model can take")] if points else []),
            *points_table(summary.breaking, points),
            *shared_front(summary),
            *([Heading("Also found")] if further else []),
            *map(Paragraph, further),
        ]
        return page_one(conclusion, setting, evidence, caveats)

    def overflows() -> bool:
        caveats = (caveat.as_block() for caveat in summary.caveats if not caveat.minor)
        return lines_of([*page([]), Heading(""), *caveats]) > LINES

    if overflows():
        further = [text for text in further if text != combination(result)]
    while overflows() and (points > _FEWEST_POINTS or bars > _FEWEST_BARS):
        points, bars = (points - 1, bars) if points > _FEWEST_POINTS else (points, bars - 1)
    return page(summary.caveats)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    extend = f"To add faults or requirements, edit a copy of the output folder's {STUDY_FILE}."
    sections = {
        "Every column under every fault": [*_own_factors(result), *_scan(result)],
        "Faults on which the model fails": _failures(result),
        **shared_sections(summary),
        "Columns that fail together": _pairs(result),
        "Several faults at once": _crossed(result),
        "Every measure": _measures(result),
        "The data": table_facts(study.table),
        "Repeating or extending this study": provenance(
            study, summary.command, result.environments, "" if study.folder is None else extend
        ),
    }
    return Report.of(study.title, front(summary), {k: list(v) for k, v in sections.items()})


def _chart(result: Stressed, most: int) -> Iterator[Block]:
    if not (shown := dict(list(charted(result).items())[:most])):
        return
    study, name, limit = result.study, result.study.lead.spoken, result.limit
    labels, short = [condition(study.probes[i]) for i in shown], name if len(name) < 9 else "to"
    rows = [
        Row(loss, _tone(loss, limit), f"{short} {to_scale(result.leading.value[i], limit)}")
        for i, loss in shown.items()
    ]
    axis = f"{'Loss' if study.lead.sign > 0 else 'Rise'} in {name}"
    chart = Chart(labels, rows, axis, True, limit, f"limit {limit:g}", phrases=True)
    deviations = any(study.probes[i].unit == "deviations" for i in shown)
    caption = prose("stress.chart", deviations=deviations)
    description = f"A bar chart of the loss in {name}, which is largest if {labels[0]}."
    yield Picture(chart.draw, "The worst faults", caption, description, chart.height)


def _tone(loss: Bounded, limit: float) -> Tone:
    return "worse" if loss.low >= limit else "perhaps worse" if loss.high >= limit else "unclear"


def _change(result: Stressed, head: str, source: str) -> Column:
    """Return a column of changes, each rounded to the size that matters in its row's measure."""
    return Column.of(
        head, lambda row: to_scale(getattr(row, source), result.sizes[row.measure], signed=True)
    )


def _interval(result: Stressed) -> Column:
    def ends(row: Any) -> str | None:
        each = (
            to_scale(x, result.sizes[row.measure], signed=True) for x in (row.ci_low, row.ci_high)
        )
        return None if np.isnan(row.ci_low) else " to ".join(each)

    return Column.of("95% interval", ends)


def _outcome(result: Stressed, head: str) -> Column:
    """Return the column of a run's change, which says if the model raised an error instead."""
    change = _change(result, head, "change")
    return Column(head, lambda row: Cell("fails") if row.message else change.cell(row))


def _cell(result: Stressed, row: Any, depth: float = 0) -> Cell:
    """Return the change under a scanned fault, shaded by ``depth`` if it is significant."""
    if row.status == "failed" and is_models_error(row.message):
        return Cell("fails", style="strong", background=heat(-1))
    if np.isnan(row.change):
        return Cell("not run" if row.status != "ok" else "no value", style="faint")
    text = to_scale(row.change, result.sizes[row.measure], signed=True)
    if not row.p_adjusted < LEVEL:
        return Cell(text, style="faint")
    return Cell(text, "", "strong", heat(depth) if depth else "")


def _faults_table(result: Stressed, rows: pd.DataFrame, caption: str) -> Iterator[Block]:
    yield from table(
        rows,
        Column.text("Measure", "measure"),
        Column.text("Fault", lambda row: f"{row.factor} at {level(row.level)}"),
        Column("Change", lambda row: _cell(result, row)),
        _interval(result),
        caption=f"{caption} Bold changes are significant.",
        grouped=True,
    )


def _own_factors(result: Stressed) -> Iterator[Block]:
    named = [i for i, probe in enumerate(result.study.probes) if probe.named]
    rows = result.scan[result.scan.index.isin(named)]
    return _faults_table(result, rows, "The study's own factors.")


def _scan(result: Stressed) -> Iterator[Block]:
    """Yield the heat map of the leading measure, and what its faults mean."""
    study, lead = result.study, result.study.lead
    rows = result.leading[[not study.probes[i].named for i in result.leading.index]]
    if rows.empty:
        return
    levels = dict(zip(rows.fault, rows.level, strict=True))
    faults = [name for name in reversed(KINDS) if name in levels]
    harm = (lead.sign * rows.change).mask(rows.status == "failed", -np.inf)
    scale = lead.sign * max(result.limit, rows.change.abs().max())
    cells = {(r.column, r.fault): _cell(result, r, r.change / scale) for r in rows.itertuples()}

    def under(fault: str) -> Column:
        return Column(fault, lambda column: cells.get((column, fault), Cell("")))

    yield from table(
        rows.column.iloc[np.argsort(harm.to_numpy(), kind="stable")].unique(),
        Column.text(f"Change in {lead.spoken}", str),
        *map(under, faults),
        caption=prose("stress.scan", study=study),
        style="heat scan",
        most=_MOST_COLUMNS,
        rest_in="scan.csv",
    )
    yield from table(
        faults,
        Column.text("Fault", lambda fault: f"{fault} at {level(levels[fault])}"),
        Column.text("What the level means", lambda fault: KINDS[fault].meaning),
    )


def _failures(result: Stressed) -> Iterator[Block]:
    failed = result.leading[result.leading.status == "failed"]
    yield from table(
        [rows for _, rows in failed.groupby("fault", sort=False)],
        Column.text("Fault", lambda rows: rows.fault.iloc[0]),
        Column.text("Columns", lambda rows: listed(rows.column, 12)),
        Column.text("The first error", lambda rows: quoted(rows.message.iloc[0], 300)),
        caption="scan.csv has the message for each column.",
    )


def _pairs(result: Stressed) -> Iterator[Block]:
    study, pairs = result.study, result.pairs
    if ways := dict.fromkeys(study.probes[i].fault for i in study.paired):
        yield Paragraph(
            prose("stress.pairs", study=study, pairs=pairs, ways=ways, limit=result.limit)
        )
        yield from table(
            pairs[pairs.confirmed],
            Column.text("First", "first"),
            Column.text("Second", "second"),
            _change(result, "First alone", "first_alone"),
            _change(result, "Second alone", "second_alone"),
            _outcome(result, "Both"),
            _change(result, "Excess", "excess"),
            _interval(result),
            caption=f"Changes in {study.lead.spoken}. The excess is what both add to their sum.",
        )


def _crossed(result: Stressed) -> Iterator[Block]:
    study, interactions = result.study, result.interactions
    if result.crossed.empty:
        return
    yield from table(
        result.crossed,
        Column.text("Faults", "faults"),
        Column.of(sentence_case(study.lead.spoken), "value", lambda x: to_scale(x, result.limit)),
        _outcome(result, "Change"),
        _interval(result),
        caption=f"The worst faults, crossed in a {study.crossed_plan}. The intervals allow for the "
        "number of combinations.",
        most=_MOST_CASES,
        rest_in="crossed.csv",
    )
    clear = interactions[interactions.p_adjusted < LEVEL]
    yield from table(
        clear.assign(worse=study.lead.sign * clear.interaction < 0),
        Column.text("Faults", lambda row: f"{row.first} + {row.second}"),
        Column.text("Together", lambda row: "worse" if row.worse else "the harms overlap"),
        _change(result, "Interaction", "interaction"),
        _interval(result),
        caption="The significant interactions: what two faults add to the sum of their changes.",
        most=_MOST_CASES,
        rest_in="interactions.csv",
    )


def _measures(result: Stressed) -> Iterator[Block]:
    study, clean = result.study, result.clean
    sizes = listed(f"{n:,} of '{c}'" for c, n in zip(study.classes, study.class_rows, strict=True))
    yield from table(
        [measure for measure in study.judging.measures if measure.name in clean],
        Column.text("Measure", definition),
        Column.number("On clean data", lambda m: clean[m.name].value),
        Column.interval(lambda m: clean[m.name].low, lambda m: clean[m.name].high),
        Column.of("Limit", lambda m: result.sizes[m.name], level),
        caption=f"The test rows are {sizes}. {prose('stress.measures_table', study=study)}",
    )
    others = result.scan[result.scan.measure != study.lead.name].dropna(subset="change")
    caption = "The worst faults for the other measures; scan.csv has all."
    yield from _faults_table(result, others.groupby("measure").head(2), caption)
