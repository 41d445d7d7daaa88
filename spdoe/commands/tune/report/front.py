"""Page one of a tuning report: the best parameters, and what they gain on unseen rows."""

from spdoe.commands.tune.analysis import TUNED, UNTUNED, Tuning
from spdoe.commands.tune.report import findings, pictures
from spdoe.commands.tune.report.findings import searched, value
from spdoe.commands.tune.report.summary import Summary
from spdoe.commands.tune.study import ERROR
from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Table
from spdoe.report.measures import decision_rule, definition
from spdoe.report.page_one import page_one
from spdoe.report.words import BLANK, bounds, count, listed, number

#: With more parameters than this, their table follows page one.
MOST_PARAMETERS = 5


def front(summary: Summary) -> list[Block]:
    result, held = summary.result, summary.held_out[0]
    conclusion = [held.sentence(), held.verdict(), findings.best_sentence(result)]
    evidence: list[Block] = [*pictures.outcome(result, summary.surface, held)]
    evidence += [_held_out_table(summary)] if held.values else []
    evidence += map(Paragraph, filter(None, [findings.reference_sentence(result)]))
    if len(result.study.parameters) <= MOST_PARAMETERS:
        evidence += best_point(summary)
    return page_one(conclusion, _setting(result), evidence, summary.caveats)


def best_point(summary: Summary) -> list[Block]:
    result, surface = summary.result, summary.surface
    if surface is None or result.best is None:
        return []
    return [
        Heading("The best parameters"),
        _best_table(result),
        Paragraph(f"{findings.matters_sentence(surface)} {findings.near_sentence(result)}"),
        Code("\n".join(findings.paste(result, labelled=True))),
    ]


def _setting(result: Tuning) -> str:
    study = result.study
    tried = findings.stages_sentence(study) or (
        f"It tried {count(len(result.losses), 'combination')} of values, called points, each in "
        f"the same {study.folds}-fold cross-validation of {study.search_rows:,} rows."
    )
    meaning = "The error is the share of rows classified wrongly."
    sentences = (
        f"The search tuned “{study.classifier}” on {study.data}. {tried}",
        study.splitting,
        meaning if study.lead is ERROR else definition(study.lead),
        decision_rule(study.judging, list(study.shares)),
    )
    return " ".join(filter(None, sentences))


def _best_table(result: Tuning) -> Table:
    assert result.best is not None
    best = result.params(result.best)
    # Two finalists span no meaningful range, so a race shows the other one's values.
    others = [result.params(n) for n in range(len(result.losses)) if n != result.best]
    rows: list[list[str | Cell]] = [
        [
            Cell(parameter.name, style="name"),
            Cell(value(best[parameter.name]), style="strong"),
            searched(parameter),
            listed(value(other[parameter.name]) for other in others)
            if result.heats
            else findings.near_span(result, i),
        ]
        for i, parameter in enumerate(result.study.parameters)
    ]
    for name, converted in findings.conversions(result).items():
        formula = "1 / (2 sigma2), for scikit-learn" if name == "gamma" else "1 / (2 gamma)"
        rows.append([Cell(name, style="faint"), value(converted), Cell(formula, style="faint"), ""])
    last = "The other finalist" if result.heats else "Range of the points that did as well"
    return Table(["Parameter", "Best", "Searched", last], rows, text_columns=4)


def _held_out_table(summary: Summary) -> Table:
    result, rows = summary.result, list[list[str | Cell]]()
    for held in summary.held_out:
        name = held.measure.name
        cells: list[str | Cell] = [Cell(name, style="name")]
        for fit in (TUNED, UNTUNED):
            estimate = held.values.get(fit)
            style = "strong" if fit == TUNED else ""
            cells.append(
                Cell(number(estimate.value), bounds(estimate), style) if estimate else BLANK
            )
        if change := held.change:
            size = number(change.value, signed=True)
            cells += [
                Cell(size, bounds(change, signed=True), "strong" if held.significant else ""),
                "clear" if held.significant else "not clear",
            ]
        else:
            cells += [BLANK, ""]
        rows.append(
            [*cells, BLANK if result.best is None else number(result.mean(name)[result.best])]
        )
    caption = (
        f"Below each value is its 95% interval. Untuned means {result.study.default}. The value "
        "in the search comes from cross-validation and is the best of many, so it is optimistic. "
        "Quote the value on the unseen rows. Other training rows or seeds can give other results."
    )
    head = [
        f"On {count(result.study.test_rows, 'unseen row')}",
        "Tuned",
        "Untuned",
        "Tuned minus untuned",
    ]
    return Table([*head, "The change is", "Best in the search"], rows, caption, style="ranking")
