"""Page one: what moves each response, the best settings, and what limits belief."""

from spdoe.analysis.counts import Counts
from spdoe.report.analyze import findings, pictures
from spdoe.report.analyze.assumptions import independence
from spdoe.report.analyze.summary import Summary
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Table
from spdoe.report.caveat import as_blocks, lines_taken
from spdoe.report.words import count, listed, number, with_unit
from spdoe.studies.experiments.result import Analysis

MOST_CAVEATS = 7


def front(summary: Summary) -> list[Block]:
    analysis, caveats = summary.analysis, summary.caveats
    sheet = analysis.experiment.sheet
    blocks_run = len(set(sheet.blocks or ()))
    plots = analysis.experiment.plots
    effect = (
        "The figure after a term is its effect: for a factor, the change from its first level to "
        "its last. "
    )
    blocks: list[Block] = [
        Paragraph(
            f"{count(len(analysis.runs), 'run')} of {count(len(analysis.factors), 'factor')}"
            + (f" in {blocks_run} blocks" if blocks_run > 1 else "")
            + (
                f" in {len(set(plots.numbers(analysis.with_results))):,} whole plots"
                if plots
                else ""
            )
            + f", from {sheet.name}. "
            + effect * (len(analysis.coding.components) < len(analysis.factors))
            + independence(analysis),
            style="lede",
        ),
        *as_blocks(summary.alarms, "Read this first"),
        Heading("What the runs show"),
        *(Paragraph(summary.sentences(fit)) for fit in analysis.fits),
    ]
    if analysis.optimum:
        title = "The best settings" if analysis.optimum.desirability else "The nearest settings"
        blocks += [Heading(title), *_optimum(analysis)]
    blocks += as_blocks(caveats[:MOST_CAVEATS])
    if len(caveats) > MOST_CAVEATS:
        blocks.append(Paragraph(f"The first section has {len(caveats) - MOST_CAVEATS} more."))
    return [*blocks, *pictures.overview(analysis)] if has_room(summary) else blocks


def has_room(summary: Summary) -> bool:
    """Tell whether a figure fits on page one, by a rough count of its lines."""
    analysis = summary.analysis
    text = sum(1.5 + len(summary.sentences(fit)) // 115 for fit in analysis.fits)
    table = (9 + 1.4 * len(analysis.fits)) * bool(analysis.optimum)
    return (
        lines_taken([*summary.alarms, *summary.caveats]) + 2 * bool(summary.alarms) + text + table
        < 31
    )


def _optimum(analysis: Analysis) -> list[Block]:
    best = analysis.optimum
    assert best is not None
    traded = len(analysis.aims) > 1
    rows: list[list[str | Cell]] = []
    for fit in analysis.fits:
        row, goal = fit.predict(best.coded[None])[0], fit.response.goal
        mean, interval, one_run = findings.predicted(row)
        name = Cell(with_unit(fit.name, fit.response.unit), style="name")
        met = [number(float(goal.desirability(row[0])), 2) if goal else ""] if traded else []
        rows.append(
            [name, findings.goal_in_words(fit), Cell(mean, style="strong"), interval, one_run, *met]
        )
    head = ["Response", "Goal", "Predicted", "95% for the mean", "95% for one run"]
    caption = (
        "Make a confirmation run there, and set it beside the interval for one run. The intervals "
        "take the model to be right, and do not allow for these settings being picked as the best."
    )
    if any(fit.model.coding.block for fit in analysis.fits):
        caption += " They are for the mean of the blocks; a new block may shift the level."
    if any(fit.response.power != 1 for fit in analysis.fits):
        caption += " For a transformed response, read median for mean."
    if any(fit.response.trials for fit in analysis.fits):
        sizes = {
            fit.model.usual_trials
            for fit in analysis.fits
            if isinstance(fit.model, Counts) and fit.response.trials
        }
        caption += (
            " A binomial response is a share, and one run has "
            f"{' or '.join(count(n, 'trial') for n in sorted(sizes))}."
        )
    if analysis.experiment.plots:
        caption += " The one run lies in a new whole plot."
    idle = [analysis.factors[i].name for i in best.idle]
    text = f" The overall desirability is {number(best.desirability, 2)}." if traded else ""
    text += f" {findings.as_good_sentence(analysis)}".rstrip()
    text += f" In no model with a goal, and so free: {listed(idle)}." if idle else ""
    return [
        Paragraph(text, f"{findings.best_settings(analysis)}."),
        Table([*head, *(["Desirability"] if traded else [])], rows, caption, 2),
    ]
