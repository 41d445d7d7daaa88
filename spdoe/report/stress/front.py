"""Page one of a stress report, for a reader who knows no statistics."""

from collections.abc import Iterator
from functools import partial

from spdoe.plots.harm import worst_faults
from spdoe.report.blocks import Block, Heading, Paragraph, Picture
from spdoe.report.breaking import points_table
from spdoe.report.caveat import as_blocks, lines_taken
from spdoe.report.measures import decision_rule
from spdoe.report.requirements import evidence, requirement_blocks
from spdoe.report.stress.findings import COMBINATION, charted, condition
from spdoe.report.stress.summary import Summary
from spdoe.report.words import count, sentence_case, to_scale
from spdoe.studies.requirements import FAILED, PASSED
from spdoe.studies.stress.result import Stressed

MOST_REQUIREMENTS = 4
#: About so many lines are left on the page beside its fixed parts.
_ROOM = 38


def front(summary: Summary) -> list[Block]:
    """What does not fit is cut from the least important parts, which later pages have in full."""
    result, further = summary.result, summary.further
    bars, points = len(charted(result)), min(len(result.breaking), 6)

    def lines() -> float:
        texts = [lead + text for lead, text in further] + list(summary.remedies.sentences())
        cells = [evidence(outcome) for outcome in result.outcomes[:MOST_REQUIREMENTS]]
        return (
            1.3 * (len(" ".join(summary.opening)) // 90) + 1.4 * bars + 1.5 * points
            + lines_taken(summary.caveats) + sum(1.4 + len(text) // 115 for text in texts)
            + 7 * bool(cells) + sum(1.4 + len(text) // 65 for text in cells)
        )  # fmt: skip

    if lines() > _ROOM:
        further = [pair for pair in further if pair[0] != COMBINATION]
    while lines() > _ROOM and (points > 3 or bars > 4):
        points, bars = (points - 1, bars) if points > 3 else (points, bars - 1)
    findings: list[Block] = [Paragraph(text, lead) for lead, text in further]
    return [
        Paragraph(" ".join(summary.opening), style="conclusion"),
        *_verdict(result),
        Paragraph(_setting(result), style="lede"),
        *_chart(result, bars),
        *_breaking(result, points),
        *summary.remedies.front(),
        *requirement_blocks(result.outcomes, MOST_REQUIREMENTS),
        *[Heading("Also found")] * bool(findings),
        *findings,
        *as_blocks(summary.caveats, "Before you decide"),
    ]


def _verdict(result: Stressed) -> Iterator[Block]:
    unmet = [outcome.status for outcome in result.outcomes if outcome.status != PASSED]
    if unmet:
        how = "not met" if set(unmet) == {FAILED} else "not shown to be met"
        text = f"{count(len(unmet), 'requirement')} {'is' if len(unmet) == 1 else 'are'} {how}."
        yield Paragraph("", text, "conclusion")
    elif result.outcomes:
        yield Paragraph("", "Every requirement is met.", "conclusion")


def _setting(result: Stressed) -> str:
    study, lead = result.study, result.study.lead
    source = "" if lead.name in study.sizes else " (the default)"
    rule = decision_rule(study.judging, study.classes) if lead.reads == "assignments" else ""
    return (
        f"The model {study.label}, which predicts “{study.target}”, was tested on "
        f"{sum(study.class_rows):,} rows of {study.source}, as they are and with one fault at a "
        f"time. {sentence_case(lead.spoken)} is "
        f"{lead.description}{'' if lead.greater_is_better else ' (lower is better)'}. {rule} The "
        f"limit is the loss that counts as serious, here {result.limit:g}{source}. This report "
        "says what each fault would cost, not how likely it is."
    )


def _chart(result: Stressed, most: int) -> Iterator[Block]:
    if not (shown := dict(list(charted(result).items())[:most])):
        return
    study, name = result.study, result.study.lead.spoken
    probes, losses = [study.probes[i] for i in shown], list(shown.values())
    labels = list(map(condition, probes))
    values = [
        f"{name if len(name) < 9 else 'to'} {to_scale(result.leading.value[i], result.limit)}"
        for i in shown
    ]
    caption = (
        "The black line is the likely range (95%, allowing for the number of faults tried). Dark "
        "bars clearly exceed the limit, pale ones may, and grey ones do not."
    )
    if any(probe.unit == "deviations" for probe in probes):
        caption += " A standard deviation is a column's usual distance from its average."
    draw = partial(
        worst_faults,
        labels,
        losses,
        values,
        result.limit,
        f"{'Loss' if study.lead.sign > 0 else 'Rise'} in {name}",
    )
    yield Picture(draw, "The worst faults", caption)


def _breaking(result: Stressed, most: int) -> Iterator[Block]:
    if points := list(result.breaking.values()):
        yield Heading("How much of each fault the model can take")
        shares = any(found.unit == "share" for found in points[:most])
        caption = "A percentage is the share of the rows that have the fault." * shares
        more = f" “Breaking points” has {len(points) - most} more." * (len(points) > most)
        yield points_table(points[:most], (caption + more).strip())
