"""The sections of a stress report, in order."""

from collections.abc import Iterator

from spdoe.analysis.group_screening import ALL_PAIRS
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report import tables
from spdoe.commands.stress.report.front import MOST_REQUIREMENTS, front
from spdoe.commands.stress.report.summary import STUDY_FILE, Summary
from spdoe.report.blocks import Block, Cell, Paragraph, Report, Table
from spdoe.report.measures import decision_rule
from spdoe.report.sections import provenance, table_facts
from spdoe.report.words import bounds, count, listed, number
from spdoe.robustness.report import remedies
from spdoe.robustness.report.breaking import curve_pictures, points_table
from spdoe.robustness.report.requirements import requirement_blocks
from spdoe.robustness.report.segments import segment_blocks


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    many = len(result.outcomes) > MOST_REQUIREMENTS
    sections = {
        remedies.TITLE: summary.remedies.section(),
        "Every column under every fault": tables.scan(result),
        "Faults on which the model fails": tables.failures(result),
        "Breaking points": _breaking(result),
        "Columns that fail together": tables.pairs(result),
        "Several faults at once": tables.crossed(result),
        "Groups of rows": segment_blocks(
            result.segments, study.judging.measures, "Changes in", "Rows"
        ),
        "All requirements": requirement_blocks(result.outcomes if many else []),
        "The measures on clean data": _measures(result),
        "The method": _method(result),
        "The data": table_facts(study.table),
        "Repeating or extending this study": _provenance(summary),
    }
    return Report.of(study.title, front(summary), {k: list(v) for k, v in sections.items()})


def _breaking(result: Stressed) -> Iterator[Block]:
    if points := list(result.breaking.values()):
        yield Paragraph(
            f"A breaking point is the mildest level at which {result.study.lead.spoken} has lost "
            f"{result.limit:g}."
        )
        yield points_table(points, "")
        yield from curve_pictures(points)


def _measures(result: Stressed) -> Iterator[Block]:
    study = result.study
    rows: list[list[str | Cell]] = [
        [
            Cell(m.spoken, m.name if m.name != m.spoken else ""),
            f"{m.description}{' (lower is better)' if m.sign < 0 else ''}",
            number(v.value),
            bounds(v),
            f"{result.sizes[m.name]:g}",
        ]
        for m in study.judging.measures
        if (v := result.clean.get(m.name))
    ]
    sizes = listed(f"{n:,} of '{c}'" for c, n in zip(study.classes, study.class_rows, strict=True))
    caption = f"The test rows are {sizes}. {decision_rule(study.judging, study.classes)}"
    if rows:
        yield Table(["Measure", "Meaning", "Value", "95% interval", "Limit"], rows, caption, 2)


def _method(result: Stressed) -> Iterator[Block]:
    study = result.study
    yield Paragraph(
        f"The model is {study.model}, and the data are {study.data}. The model classified the "
        f"test rows {count(study.passes, 'time')}. Every pass had the same rows and the same "
        "random draws, and a milder level of a fault hits some of the rows that a stronger one "
        "hits."
    )
    yield from tables.kinds(result)
    yield Paragraph(
        f"The rows are divided into {study.parts:,} parts, which are taken to be independent. An "
        "interval comes from how much each part adds to a change, and says what to expect of this "
        "fitted model on more rows of the same kind. If rows belong together, name their group or "
        "their time, or the intervals will be too narrow. In the scan, p values are adjusted by "
        "Holm's method and the chart's intervals by Bonferroni's, for the faults tried."
        + (
            f" No fault was tried in {listed(study.unread)}, which the model does not read."
            if study.unread
            else ""
        ),
        "Intervals.",
    )
    if study.paired:
        search = "Every pair of columns is removed together."
        if len(study.paired) > ALL_PAIRS:
            search = (
                "The columns are divided into groups, and each pair of groups is removed "
                "together (group screening). The sets that cost much more than their parts are "
                "narrowed down to pairs."
            )
        yield Paragraph(
            f"{search} That search sees half of the rows. The other half confirms a pair and "
            "gives its figures.",
            "Pairs.",
        )
    if study.curves:
        yield Paragraph(
            "Levels are added by bisection, and no shape of the curve is assumed. The interval "
            "runs from the last measured level at which the loss is clearly under the limit to "
            "the first at which it is clearly over. A narrow spike between two levels can be "
            "missed.",
            "Breaking points.",
        )


def _provenance(summary: Summary) -> Iterator[Block]:
    study = summary.result.study
    if study.folder is not None:
        yield Paragraph(
            f"The output folder's {STUDY_FILE} is this study. Copy it and add faults or "
            "requirements. A run into the same folder reuses every finished pass."
        )
    yield from provenance(study, summary.command, summary.result.environments, "")
