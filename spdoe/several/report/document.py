"""Page one across the tables, and then each table's own page one."""

from collections.abc import Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from spdoe.report.blocks import (
    Block,
    Cell,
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
from spdoe.report.words import BLANK, bounds, change, count, interval, listed, number, p_value
from spdoe.robustness.report.requirements import requirement_blocks, requirements_verdict
from spdoe.several.analysis import VALUE, Pooled, Quantity
from spdoe.several.report import drawing as across
from spdoe.several.report.summary import Summary

_MOST_REQUIREMENTS, _MOST_ROWS = 4, 150
#: Number of findings in the conclusion, and of lines that page one has for its table.
_IN_CONCLUSION, _MOST_LINES = 2, 19


def build(summary: Summary) -> Report:
    many = len(summary.outcomes) > _MOST_REQUIREMENTS
    sections: dict[str, list[Block]] = {
        "Across the tables": [
            *list(_pictures(summary))[1:],
            *(_values(summary) if lines_of(_values(summary)) > _MOST_LINES else ()),
            *_nested(summary),
            *_means(summary, summary.means),
        ],
        "All requirements": list(requirement_blocks(summary.outcomes if many else [])),
        **{
            f"The table {name}": _table_section(summary, table_summary)
            for name, table_summary in summary.each.items()
        },
        "Repeating this study": list(_provenance(summary)),
    }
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


def _table_section(summary: Summary, table_summary: Any) -> list[Block]:
    """Return one table's page one, and the caveats for which it has no room."""
    page = import_module(f"{type(table_summary).__module__.rpartition('.')[0]}.document").front(
        table_summary
    )
    notes = further_notes(table_summary.caveats, page)
    return [*page, *([Heading(FURTHER_NOTES), *notes] if notes else [])]


def _overview(summary: Summary) -> Iterator[Block]:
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
            partial(across.critical_difference, ranking.labels, ranking.test),
            "Critical-difference diagram",
            "A blue bar joins classifiers that these tables cannot tell apart at the 5% level.",
            height=2.0,
        )
    label = f"Change in {summary.lead.spoken}"
    caption = "The interval is for the mean over all tables like these. All panels share one scale."
    rows = max(map(len, summary.leading.values()), default=0)
    yield from paged(
        lambda part: across.by_table(
            {c: summary.leading[c] for c in part}, list(summary.each), label
        ),
        batches(list(summary.leading), 6 if rows <= 6 else 3),
        "Each table, and the mean",
        caption,
    )


def _values(summary: Summary) -> Iterator[Block]:
    if (ranking := summary.ranking) is None:
        return
    best = (summary.lead.sign * ranking.values).max(axis=1) * summary.lead.sign
    for labels in batches(ranking.labels, 8):
        rows: list[list[str | Cell]] = [
            [
                Cell(name, style="name"),
                *(Cell(number(x), style="strong" if x == best[name] else "") for x in values),
            ]
            for name, values in ranking.values[list(labels)].iterrows()
        ]
        caption = f"The {summary.lead.spoken} on each table. The best is bold."
        yield Table(["Table", *labels], rows, caption, style="dense")


def _nested(summary: Summary) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        [
            Cell(name, style="name"),
            listed((f"{label} ({times})" for label, times in estimate.picks.items()), 4),
            number(estimate.value.value),
            bounds(estimate.value),
            number(estimate.hindsight),
        ]
        for name, estimate in summary.nested.items()
    ]
    caption = (
        "Picking the winner. In each split, three folds of the training rows pick a classifier, "
        "which is then tested on that split's test rows. The best with hindsight is the one "
        "classifier that does best on those test rows, and its value is too good."
    )
    if rows:
        head = [
            "Table",
            "Picked (number of splits)",
            "Nested estimate",
            "95% interval",
            "With hindsight",
        ]
        yield Table(head, rows, caption, 2, "dense")


def _means(summary: Summary, means: Mapping[Quantity, Pooled]) -> Iterator[Block]:
    def row(quantity: Quantity, pooled: Pooled) -> list[str | Cell]:
        mean = pooled.mean
        term = f"gain of {quantity.remedy}: {quantity.term}" if quantity.remedy else quantity.term
        return [
            quantity.classifier,
            term,
            Cell(change(mean), style="strong" if pooled.significant else ""),
            interval(mean),
            p_value(pooled.p_adjusted),
            number(mean.between),
            interval(mean.for_a_new_table) if mean.tables > 2 else BLANK,
            str(mean.tables),
        ]

    shown = [
        row(quantity, pooled)
        for quantity, pooled in means.items()
        if quantity.response == summary.lead.name and quantity.term != VALUE
    ]
    head = ["Classifier", "Term", "Mean", "95% interval", "p", "SD", "On a new table", "Tables"]
    caption = (
        f"Changes in {summary.lead.spoken}, averaged over the tables; bold ones have a p below "
        "0.05 after Holm's adjustment. SD is how much the true change differs between tables. The "
        "range for a new table is a rough 95% prediction. across.csv has every measure and term."
    )
    if shown:
        yield Table(head, shown[:_MOST_ROWS], caption, 2, "dense", grouped=True)


def _provenance(summary: Summary) -> Iterator[Block]:
    yield Paragraph(
        "With the same versions on the same kind of machine, this gives the same numbers:"
    )
    yield Code(next(iter(summary.each.values())).as_dict()["command"])
    yield Paragraph(
        "Each table's fits are in a folder of its own under by-table. “spdoe report” on that "
        "folder writes the table's full report, with the study and the versions as they were run."
    )
