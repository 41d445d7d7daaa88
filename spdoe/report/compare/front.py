"""Page one: the ranking, which differences are real, and what limits belief."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from spdoe.analysis.rates import Bounded
from spdoe.membership.crossfit import BETA, DIRICHLET, RAW
from spdoe.plots import comparison
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Picture, Table
from spdoe.report.caveat import as_blocks, lines_taken
from spdoe.report.compare import findings
from spdoe.report.compare.summary import Summary
from spdoe.report.words import BLANK, bounds, count, number, p_value
from spdoe.studies.compare.result import Comparison

_MOST_DRAWN = 40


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
        caption = (
            "A lower Brier score is better, and a higher value of the others. Intervals can "
            "overlap where a difference is real, since all classifiers face the same rows."
        )
        draw = partial(comparison.ranking, result.ranked[:_MOST_DRAWN])
        yield Picture(draw, "The measures with 95% intervals", caption)


def with_interval(found: Bounded, style: str = "") -> Cell:
    digits = 3 if found.high - found.low < 0.05 else 2
    return Cell(number(found.value), bounds(found, digits=digits), style)


def _ranking(result: Comparison) -> Table:
    best = findings.leader(result)
    pairs, rows = findings.against(result, best, "CR"), []
    columns = [("Ac", BETA), ("AS", BETA), *product(("Brier", "log_loss"), (RAW, DIRICHLET))]
    for judged in result.ranked:
        pair = pairs.get(judged.label)
        test = (
            Cell(p_value(pair.p_adjusted), style="strong" * pair.significant)
            if pair
            else Cell(BLANK)
        )
        rows.append(
            [
                Cell(judged.label, "the true rule" * judged.candidate.reference, "name"),
                with_interval(judged.bounded("CR"), "strong"),
                *[test] * bool(pairs),
                *(with_interval(judged.bounded(*column)) for column in columns),
            ]
        )
    head = [Cell("Classifier"), Cell("CR"), *[Cell("p", "against first")] * bool(pairs)]
    head += [Cell(name, "beta-scaled") for name in ("Ac", "AS")]
    head += [Cell(name, how) for name in ("Brier", "Log loss") for how in ("raw", "Dirichlet")]
    caption = (
        "Below each value is its 95% interval. CR is the share of rows assigned rightly. Ac says "
        "how near the memberships lie to the true class, and AS how near to the class assigned, "
        "with 1 for certainty and 0 for equal memberships; where one class is common, always "
        "naming it scores well. Brier score and log loss are best at 0; “Dirichlet” is after "
        "cross-fitted scaling."
        + f" p is of CR against {best.label}, adjusted for all pairs; bold is below 0.05."
        * bool(pairs)
    )
    return Table(head, rows, caption, style="ranking")
