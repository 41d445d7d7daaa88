"""Page one of a stress report, for a reader who knows no statistics."""

from collections.abc import Iterator

from spdoe.analysis.rates import Bounded
from spdoe.commands.stress.analysis import Stressed
from spdoe.commands.stress.report.findings import COMBINATION, charted, condition
from spdoe.commands.stress.report.summary import Summary
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.report.blocks import Block, Heading, Paragraph, Picture
from spdoe.report.checks import Caveat
from spdoe.report.measures import decision_rule
from spdoe.report.page_one import LINES, lines_of, page_one
from spdoe.report.words import sentence_case, to_scale
from spdoe.robustness.report.breaking import points_table
from spdoe.robustness.report.requirements import requirement_blocks, requirements_verdict

MOST_REQUIREMENTS = 4
#: Page one keeps at least this many bars in its chart, and breaking points in its table.
_FEWEST_BARS, _FEWEST_POINTS = 4, 3


def front(summary: Summary) -> list[Block]:
    """Return page one, cutting the least important parts until it fits. Later pages have them."""
    result, further = summary.result, summary.further
    bars, points = len(charted(result)), min(len(result.breaking), 6)
    caveats = [caveat.as_block() for caveat in summary.caveats if not caveat.minor]

    def page(caveats: list[Caveat]) -> list[Block]:
        evidence = [
            *_chart(result, bars),
            *_breaking(result, points),
            *summary.remedies.front(),
            *requirement_blocks(result.outcomes, MOST_REQUIREMENTS),
            *([Heading("Also found")] if further else []),
            *(Paragraph(text, lead) for lead, text in further),
        ]
        conclusion = [*summary.opening, requirements_verdict(result.outcomes)]
        return page_one(conclusion, _setting(result), evidence, caveats)

    def overflows() -> bool:
        return lines_of([*page([]), Heading(""), *caveats]) > LINES

    if overflows():
        further = [pair for pair in further if pair[0] != COMBINATION]
    while overflows() and (points > _FEWEST_POINTS or bars > _FEWEST_BARS):
        points, bars = (points - 1, bars) if points > _FEWEST_POINTS else (points, bars - 1)
    return page(summary.caveats)


def _setting(result: Stressed) -> str:
    study, lead = result.study, result.study.lead
    source = "" if lead.name in study.sizes else " (the default)"
    rule = decision_rule(study.judging, study.classes)
    return (
        f"The model “{study.label}”, which predicts “{study.target}”, was tested on "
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
        "The black line is the 95% interval, which allows for the number of faults tried. Dark "
        "orange is clearly over the limit, pale orange may be, and grey is not."
    )
    if any(probe.unit == "deviations" for probe in probes):
        caption += " A standard deviation is a column's usual distance from its average."
    limit = result.limit
    rows = [Row(loss, _tone(loss, limit), note) for loss, note in zip(losses, values, strict=True)]
    axis = f"{'Loss' if study.lead.sign > 0 else 'Rise'} in {name}"
    chart = Chart(labels, rows, axis, True, limit, f"limit {limit:g}", phrases=True)
    each = (
        f"{label}: {to_scale(loss.value, result.limit)}"
        for label, loss in zip(labels, losses, strict=True)
    )
    description = f"A bar chart of the loss in {name}. {'; '.join(each)}."
    yield Picture(chart.draw, "The worst faults", caption, description, chart.height)


def _tone(loss: Bounded, limit: float) -> Tone:
    return "worse" if loss.low >= limit else "perhaps worse" if loss.high >= limit else "unclear"


def _breaking(result: Stressed, most: int) -> Iterator[Block]:
    if points := list(result.breaking.values()):
        yield Heading("How much of each fault the model can take")
        shares = any(point.unit == "share" for point in points[:most])
        caption = "A percentage is the share of the rows that have the fault." if shares else ""
        more = (
            f" The section “Breaking points” has {len(points) - most} more."
            if len(points) > most
            else ""
        )
        yield points_table(points[:most], (caption + more).strip())
