"""Page one across the tables, and then the gist of each table's own page one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from spdoe.analysis.inference import Estimate
from spdoe.plots.effects import harm_axis, to_harm
from spdoe.report.blocks import (
    Block,
    Code,
    Heading,
    Paragraph,
    Picture,
    Report,
    Table,
    batches,
    paged,
)
from spdoe.report.measures import definition
from spdoe.report.page_one import FURTHER_NOTES, further_notes, lines_of, page_one
from spdoe.report.prose import prose
from spdoe.report.summary import document_of
from spdoe.report.tables import Column, table
from spdoe.report.words import change, count, interval, listed
from spdoe.robustness.report.requirements import requirement_blocks, requirements_verdict
from spdoe.several.analysis import VALUE, Pooled, Quantity
from spdoe.several.report import drawing
from spdoe.several.report.summary import Summary

_MOST_REQUIREMENTS, _MOST_ROWS = 4, 150
#: Number of findings in the conclusion, and of lines that page one has for its table.
_IN_CONCLUSION, _MOST_LINES = 2, 19


def build(summary: Summary) -> Report:
    many, overview = len(summary.outcomes) > _MOST_REQUIREMENTS, list(_overview(summary))
    rest = overview if lines_of(overview) > _MOST_LINES else []
    if (means := _means(summary, summary.means)) != overview:
        rest = [*(rest if summary.ranking else ()), *_nested(summary), *means]
    sections: dict[str, list[Block]] = {
        "Across the tables": [*list(_pictures(summary))[1:], *rest],
        "All requirements": list(requirement_blocks(summary.outcomes if many else [])),
    }
    captions: set[str] = set()
    for name, single in summary.each.items():
        sections[f"The table {name}"] = list(_gist(single, captions))
    sections["Repeating this study"] = [
        Paragraph(prose("several.repeating")),
        Code(summary.command),
    ]
    if summary.study.text and not summary.first.result.study.path:
        to_save = Paragraph("The study, to be saved as study.yaml:")
        sections["Repeating this study"] += [to_save, Code(summary.study.text)]
    return Report.of(summary.study.title, front(summary), sections)


def front(summary: Summary) -> list[Block]:
    setting = (
        f"The same study was run on {count(len(summary.each), 'table')}: "
        f"{listed(summary.each, 12)}. Every table counts the same. {definition(summary.lead)}"
    )
    findings, overview = summary.findings(), list(_overview(summary))
    evidence = [
        *list(_pictures(summary))[:1],
        *(overview if lines_of(overview) <= _MOST_LINES else ()),
        *map(Paragraph, findings[_IN_CONCLUSION:]),
        *requirement_blocks(summary.outcomes, _MOST_REQUIREMENTS),
    ]
    conclusion = [*findings[:_IN_CONCLUSION], requirements_verdict(summary.outcomes)]
    return page_one(conclusion, setting, evidence, summary.caveats)


def _gist(single: Any, captions: set[str]) -> Iterator[Block]:
    """Yield one table's page one without its chart, and the caveats for which it has no room.

    A caption that is among ``captions`` is not repeated, and a new one is added to them.
    """
    page = document_of(single).front(single)
    notes = further_notes(single.caveats, page)
    for block in [*page, Heading(FURTHER_NOTES), *notes] if notes else page:
        if isinstance(block, Table):
            yield replace(block, caption="") if block.caption in captions else block
            captions.add(block.caption)
        elif not isinstance(block, Picture):
            yield block


def _overview(summary: Summary) -> Iterable[Block]:
    if summary.ranking:
        return _values(summary)
    mains = {
        Quantity(label, summary.lead.name, term): pooled
        for label, each in summary.leading.items()
        for term, pooled in each.items()
    }
    return _means(summary, mains)


def _pictures(summary: Summary) -> Iterator[Picture]:
    if ranking := summary.ranking:
        yield Picture(
            partial(drawing.critical_difference, ranking.labels, ranking.test),
            "Critical-difference diagram",
            "A blue bar joins classifiers that these tables cannot tell apart at the 5% level.",
            height=2.0,
        )
    label, sign = f"Change in {summary.lead.spoken}", 1
    if summary.study.command == "screen":
        label, sign = harm_axis(summary.lead), to_harm(summary.lead)
    named = {
        c: {summary.titles.get(term, term): pooled for term, pooled in each.items()}
        for c, each in summary.leading.items()
    }
    caption = "The interval is for the mean over all tables like these."
    rows = max(map(len, summary.leading.values()), default=0)
    yield from paged(
        lambda part: drawing.by_table({c: named[c] for c in part}, list(summary.each), label, sign),
        batches(list(summary.leading), 6 if rows <= 6 else 3),
        "Each table, and the mean",
        caption,
    )


def _values(summary: Summary) -> Iterator[Block]:
    if (ranking := summary.ranking) is None:
        return
    values, sign = ranking.values, summary.lead.sign
    best = (sign * values).max(axis=1) * sign

    def column(label: str) -> Column:
        each = values[label]
        return Column.number(label, each.get).bold(lambda name: each[name] == best[name])

    caption = f"The {summary.lead.spoken} on each table. The best is bold."
    for labels in batches(ranking.labels, 8):
        yield from table(
            values.index, Column.name("Table", str), *map(column, labels), caption=caption
        )


def _nested(summary: Summary) -> list[Table]:
    return table(
        (SimpleNamespace(table=name, **vars(each)) for name, each in summary.nested.items()),
        Column.name("Table", "table"),
        Column.text(
            "Picked (number of splits)",
            lambda row: listed((f"{label} ({times})" for label, times in row.picks.items()), 4),
        ),
        Column.number("Nested estimate", "value.value"),
        Column.interval("value.low", "value.high"),
        Column.number("With hindsight", "hindsight"),
        caption=prose("several.nested_table"),
    )


def _means(summary: Summary, means: Mapping[Quantity, Pooled]) -> list[Table]:
    def term(quantity: Quantity) -> str:
        name = " × ".join(summary.titles.get(part, part) for part in quantity.term.split(":"))
        name = name if summary.titles else quantity.term
        return f"change from {quantity.remedy}: {name}" if quantity.remedy else name

    def for_a_new_table(quantity: Quantity) -> Estimate | None:
        mean = means[quantity].mean
        return mean.for_a_new_table if mean.tables > 2 else None

    return table(
        (q for q in means if q.response == summary.lead.name and q.term != VALUE),
        Column.text("Classifier", "classifier"),
        Column.text("Term", term),
        Column.of("Mean", lambda q: means[q].mean, change).bold(lambda q: means[q].significant),
        Column.of("95% interval", lambda q: means[q].mean, interval),
        Column.p(lambda q: means[q].p_adjusted),
        Column.number("SD", lambda q: means[q].mean.between),
        Column.of("On a new table", for_a_new_table, interval),
        Column.count("Tables", lambda q: means[q].mean.tables),
        caption=prose("several.means_table", lead=summary.lead),
        grouped=True,
        most=_MOST_ROWS,
    )
