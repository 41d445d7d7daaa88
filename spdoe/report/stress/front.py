"""Page one of a stress report, for a reader who knows no statistics."""

from collections.abc import Iterator
from functools import partial

from spdoe.plots.harm import worst_faults
from spdoe.report.blocks import Block, Heading, Paragraph, Picture
from spdoe.report.breaking import points_table
from spdoe.report.caveat import as_blocks
from spdoe.report.measures import decision_rule
from spdoe.report.requirements import requirement_blocks
from spdoe.report.stress.findings import charted, condition
from spdoe.report.stress.summary import Summary
from spdoe.report.words import count, sentence_case, to_scale
from spdoe.studies.requirements import PASSED
from spdoe.studies.stress.result import Stressed

MOST_REQUIREMENTS = 4


def front(summary: Summary) -> list[Block]:
    result = summary.result
    findings: list[Block] = [Paragraph(text, lead) for lead, text in summary.further]
    findings[:0] = [Heading("Also found")] * bool(findings)
    return [
        Paragraph(" ".join(summary.opening), style="conclusion"),
        *_verdict(result),
        Paragraph(_setting(result), style="lede"),
        *_chart(result),
        *_breaking(result, 4 if result.outcomes else 6),
        *requirement_blocks(result.outcomes, MOST_REQUIREMENTS),
        *findings,
        *as_blocks(summary.caveats, "Before you decide"),
    ]


def _verdict(result: Stressed) -> Iterator[Block]:
    if total := len(result.outcomes):
        unmet = sum(outcome.status != PASSED for outcome in result.outcomes)
        text = (
            f"Of your {count(total, 'requirement')}, {unmet} {'is' if unmet == 1 else 'are'} not "
            "shown to be met."
        )
        yield Paragraph("", text if unmet else "Every requirement is met.", "conclusion")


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


def _chart(result: Stressed) -> Iterator[Block]:
    if not (shown := charted(result)):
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
    draw = partial(worst_faults, labels, losses, values, result.limit, f"Loss in {name}")
    yield Picture(draw, "The worst faults", caption)


def _breaking(result: Stressed, most: int) -> Iterator[Block]:
    if points := list(result.breaking.values()):
        yield Heading("How much of each fault the model can take")
        shares = any(found.unit == "share" for found in points[:most])
        caption = "A percentage is the share of the rows that have the fault." * shares
        more = f" “Breaking points” has {len(points) - most} more." * (len(points) > most)
        yield points_table(points[:most], (caption + more).strip())
