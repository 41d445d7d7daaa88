"""Page one: the best point, its error on unseen rows, what limits belief, and the surface."""

from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Table
from spdoe.report.caveat import as_blocks, lines_taken
from spdoe.report.tune import findings, pictures
from spdoe.report.tune.findings import value
from spdoe.report.tune.summary import Summary
from spdoe.report.words import BLANK, bounds, count, listed, number
from spdoe.studies.tune.landscape import Landscape
from spdoe.studies.tune.result import TUNED, UNTUNED
from spdoe.studies.tune.study import Parameter


def front(summary: Summary) -> list[Block]:
    result, surface, study = summary.result, summary.surface, summary.result.study
    blocks: list[Block] = [
        Paragraph(
            f"A {study.strategy} search of {count(len(study.parameters), 'parameter')} of the "
            f"classifier “{study.classifier}”, on {study.data}. Each of "
            f"{count(len(result.errors), 'evaluation')} is the share of wrong rows in the same "
            f"{study.folds} folds of {study.search_rows:,} rows. Another {study.test_rows:,} rows "
            "were kept from the search.",
            style="lede",
        ),
        Heading("The best point"),
    ]
    if surface is None:
        blocks.append(Paragraph(findings.best_sentence(result)))
    else:
        blocks += [
            _best_table(surface),
            Paragraph(f"{findings.matters_sentence(surface)} {findings.near_sentence(result)}"),
            Code("\n".join(findings.paste(result))),
        ]
    if summary.held_out.errors:
        blocks += [Heading("On rows that the search never saw"), _held_out_table(summary)]
    blocks += as_blocks(summary.caveats)
    return [*blocks, *pictures.overview(surface)] if surface and not is_full(summary) else blocks


def is_full(summary: Summary) -> bool:
    """Tell whether page one has no room left for the figure, by a rough count of its lines."""
    return lines_taken(summary.caveats) + 1.9 * len(summary.result.study.parameters) > 15


def searched(parameter: Parameter) -> str:
    factor = parameter.factor
    if parameter.listed:
        return listed(map(value, factor.levels), 6)
    ends = " to ".join(map(value, factor.levels))
    return ends + ", whole numbers" * factor.integer + ", log scale" * factor.log


def _best_table(surface: Landscape) -> Table:
    result = surface.result
    best = surface.space.params(surface.best)
    rows: list[list[str | Cell]] = [
        [
            Cell(parameter.name, style="name"),
            Cell(value(best[parameter.name]), style="strong"),
            searched(parameter),
            findings.near_span(result, i),
        ]
        for i, parameter in enumerate(result.study.parameters)
    ]
    for name, converted in findings.conversions(result).items():
        formula = "1 / (2 sigma2), for scikit-learn" if name == "gamma" else "1 / (2 gamma)"
        rows.append([Cell(name, style="faint"), value(converted), Cell(formula, style="faint"), ""])
    head = ["Parameter", "Best", "Searched", "Among the points within noise of the best"]
    return Table(head, rows, text_columns=4)


def _held_out_table(summary: Summary) -> Table:
    result, held = summary.result, summary.held_out
    inside = BLANK if result.best is None else number(result.errors[result.best])
    names = {TUNED: "Tuned", UNTUNED: f"Untuned, {result.study.default}"}
    rows: list[list[str | Cell]] = [
        [
            names[name],
            Cell(number(error.value), style="strong"),
            bounds(error),
            inside if name == TUNED else "",
        ]
        for name, error in held.errors.items()
    ]
    if held.change:
        verdict = "significant" if held.significant else "not significant"
        change = Cell(number(held.change.value, signed=True), style="strong" * held.significant)
        rows.append(
            [f"Tuned less untuned: {verdict}", change, bounds(held.change, signed=True), ""]
        )
    caption = (
        "The error in the search is the lowest of many, and so tends to be too low. The one to "
        "quote is that on the unseen rows. It is of one fit; other training rows or seeds may "
        "differ."
    )
    head = ["Classifier", f"Error on {count(held.rows, 'row')}", "95% interval", "In the search"]
    return Table(head, rows, caption)
