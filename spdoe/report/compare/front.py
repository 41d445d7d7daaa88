"""Page one: the ranking, which differences are real, and what limits belief."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from spdoe.analysis.rates import Bounded
from spdoe.membership.crossfit import BETA, DIRICHLET, RAW
from spdoe.plots import comparison
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Picture, Table
from spdoe.report.caveat import as_blocks, lines_taken
from spdoe.report.compare import findings
from spdoe.report.compare.summary import Summary
from spdoe.report.compare.tables import STAND_IN, STAND_IN_NOTE
from spdoe.report.measures import decision_rule, definitions
from spdoe.report.words import BLANK, bounds, count, listed, number, p_value
from spdoe.studies.compare.result import TESTED, Comparison, Judged

_MOST_DRAWN, _MOST_MEASURES = 40, 7
#: A measure, and its scaling if that is not the usual one.
Column = tuple[str, str | None]


def front(summary: Summary) -> list[Block]:
    result, study = summary.result, summary.result.study
    entered = sum(not candidate.reference for candidate in study.candidates)
    lede = f"{count(entered, 'classifier')} on {study.data}."
    if study.kind == "score":
        lede = (
            f"Memberships from {count(entered, 'file')}, for {study.data}. They are judged as "
            f"given: "
        )
        lede += "if a classifier had learnt from these rows, every figure flatters it."
    lede = f"{lede} {decision_rule(study.judging, study.candidates[0].classes)}".strip()
    blocks: list[Block] = [
        Paragraph(lede, style="lede"),
        Heading("The ranking" if entered > 1 else "The measures"),
    ]
    blocks.append(Paragraph(" ".join(findings.sentences(result))))
    if result.ranked:
        blocks.append(_ranking(result))
    blocks += as_blocks(summary.caveats)
    return blocks if is_full(summary) else [*blocks, *picture(result)]


def is_full(summary: Summary) -> bool:
    """Tell whether page one has no room left for the figure, by a rough count of its lines."""
    return lines_taken(summary.caveats) + 3.2 * len(summary.result.ranked) > 37


def picture(result: Comparison) -> Iterator[Picture]:
    if len(result.ranked) > 1:
        shown = result.study.judging.measures if result.study.added else ()
        names = [measure.name for measure in shown][:4] or list(TESTED)
        losses = [name for name in names if not result.study.measure(name).greater_is_better]
        caption = f"Lower is better for {listed(losses)}. " if losses else ""
        caption += (
            "Intervals can overlap where a difference is real, since all classifiers face the same "
            "rows."
        )
        draw = partial(comparison.ranking, result.ranked[:_MOST_DRAWN], names)
        yield Picture(draw, "The measures with 95% intervals", caption)


def with_interval(found: Bounded, style: str = "") -> Cell:
    digits = 3 if found.high - found.low < 0.05 else 2
    return Cell(number(found.value), bounds(found, digits=digits), style)


def _ranking(result: Comparison) -> Table:
    study, best = result.study, findings.leader(result)
    lead, pairs = study.lead.name, findings.against(result, best, study.lead.name)
    columns, head, meanings = _own_columns(result) if study.added else _usual_columns(lead)
    rows = []
    for judged in result.ranked:
        test = Cell(BLANK)
        if pair := pairs.get(judged.label):
            test = Cell(p_value(pair.p_adjusted), style="strong" if pair.significant else "")
        rows.append(
            [
                Cell(judged.label, "the true rule" if judged.candidate.reference else "", "name"),
                _cell(judged, lead, None, "strong"),
                *([test] if pairs else []),
                *(_cell(judged, *column) for column in columns),
            ]
        )
    head = [Cell("Classifier"), Cell(lead), *([Cell("p", "against first")] if pairs else []), *head]
    caption = f"Below each value is its 95% interval. {meanings}"
    if pairs:
        caption += (
            f" p is of {lead} against {best.label}, adjusted for all pairs; bold is below 0.05."
        )
    if any(cell.text.endswith(STAND_IN) for row in rows for cell in row[1:]):
        caption += f" {STAND_IN_NOTE}"
    return Table(head, rows, caption, style="ranking")


def _cell(judged: Judged, measure: str, scaling: str | None, style: str = "") -> Cell:
    cell = with_interval(judged.bounded(measure, scaling), style)
    marked = scaling in (None, RAW) and judged.study.is_stand_in(judged.label, measure)
    return replace(cell, text=cell.text + STAND_IN) if marked else cell


def _usual_columns(lead: str) -> tuple[list[Column], list[Cell], str]:
    columns: list[Column] = [("Ac", BETA), ("AS", BETA)]
    columns += product(("Brier", "log_loss"), (RAW, DIRICHLET))
    head = [Cell(name, "beta-scaled") for name in ("Ac", "AS")]
    head += [Cell(name, how) for name in ("Brier", "Log loss") for how in ("raw", "Dirichlet")]
    if lead != "CR":
        columns, head = [("CR", None), *columns], [Cell("CR"), *head]
    meanings = (
        "CR is the share of rows assigned rightly. Ac says how near the memberships lie to the "
        "true class, and AS how near to the class assigned, with 1 for certainty and 0 for equal "
        "memberships; where one class is common, always naming it scores well. Brier score and "
        "log loss are best at 0; “Dirichlet” is after cross-fitted scaling."
    )
    return columns, head, meanings


def _own_columns(result: Comparison) -> tuple[list[Column], list[Cell], str]:
    measures = [result.study.measure(measure.name) for measure in result.study.judging.measures]
    others, meanings = measures[1:_MOST_MEASURES], definitions(measures[:_MOST_MEASURES])
    if len(measures) > _MOST_MEASURES:
        meanings += " measures.csv has the other measures."
    return [(m.name, None) for m in others], [Cell(m.name) for m in others], meanings
