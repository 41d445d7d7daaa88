"""The sections of an analysis's report, in order."""

from collections.abc import Iterator, Sequence

import numpy as np

from spdoe.commands.analyze.analysis import Analysis, trial_points
from spdoe.commands.analyze.report import findings, response
from spdoe.commands.analyze.report.front import front
from spdoe.commands.analyze.report.summary import Summary
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table
from spdoe.report.sections import provenance
from spdoe.report.words import count, level, listed, with_unit

_MOST_ROWS, _MOST_COLUMNS = 130, 12


def build(summary: Summary) -> Report:
    analysis, experiment, opening = summary.analysis, summary.analysis.experiment, front(summary)
    shown = {block.title for block in opening if isinstance(block, Picture)}
    key = (
        "The figure after a term is its effect: for a factor, the change from its first level to "
        "its last. A:B is the interaction of A and B, and A^2 is the curvature in A."
    )
    texts = [*map(summary.sentences, analysis.fits), key]
    sections: dict[str, list[Block]] = {"What the runs show": list(map(Paragraph, texts))}
    for fit in analysis.fits:
        blocks = response.section(analysis, fit)
        sections[f"The model of {fit.name}"] = [
            block for block in blocks if not (isinstance(block, Picture) and block.title in shown)
        ]
    sections |= {
        "Confirmation runs": list(_confirmations(analysis)),
        "The runs": list(_runs(analysis)),
        "Repeating this analysis": list(
            provenance(experiment, summary.command, [], "", seeded=False)
        ),
    }
    return Report.of(experiment.title, opening, sections)


def _confirmations(analysis: Analysis) -> Iterator[Block]:
    rows: list[list[str | Cell]] = []
    for trial, point in trial_points(analysis):
        beyond = " (outside the runs)" if analysis.outside(point[None])[0] else ""
        rows.append([findings.settings(analysis.factors, point) + beyond])
        for fit in analysis.fits:
            row, seen = analysis.predict(fit, point), trial.seen.get(fit.name)
            observed = "" if seen is None else level(seen)
            rows.append([fit.name, *findings.predicted(row), observed, findings.verdict(seen, row)])
    head = ["Response", "Predicted", "95% for the mean", "95% for one run", "Observed", "It is"]
    if rows:
        yield Table(head, rows, "These runs are not part of the fit.")


def _runs(analysis: Analysis) -> Iterator[Block]:
    experiment, factors = analysis.experiment, analysis.factors
    sheet = experiment.sheet
    text = f"In {sheet.name}, {'; '.join(sheet.notes)}. " if sheet.notes else ""
    text += "Rows are numbered as in the sheet, and the settings are fitted as they stand."
    off = np.abs(analysis.coded - analysis.meant) > 1e-6
    off &= [not (f.integer or f.step) for f in factors]
    if off.any():
        names = listed(f.name for f, column in zip(factors, off.T, strict=True) if column.any())
        text += (
            f" In {count(int(off.any(axis=1).sum()), 'run')}, {names} lay a little off a level "
            f"or the centre."
        )
    yield Paragraph(text, style="opening")
    coded = [
        f"{with_unit(f.name, f.unit)} {level(f.levels[0])} and {level(f.levels[-1])}"
        + (" on a log scale" if f.log else "")
        for i, f in enumerate(factors)
        if (f.numeric or len(f.levels) == 2) and i not in analysis.coding.components
    ]
    if coded:
        yield Paragraph(f"{'; '.join(coded)}.", "Coded −1 and +1:", "opening")
    if analysis.space and analysis.space.constraints:
        stated = dict.fromkeys(constraint.text for constraint in analysis.space.constraints)
        yield Paragraph(f"{'; '.join(stated)}.", "Constraints:", "opening")
    groups = {experiment.block: sheet.blocks} if sheet.blocks else {}
    groups |= {experiment.plots.column: experiment.plots.labels} if experiment.plots else {}
    head = [*groups, *(f.name for f in factors), *sheet.responses]
    if len(head) <= _MOST_COLUMNS and len(sheet.runs) <= _MOST_ROWS:
        results: dict[str, Sequence[object]] = dict(sheet.responses)
        columns = [*groups.values(), *zip(*sheet.runs, strict=True)]
        for fit in analysis.fits:
            if fit.response.trials and max(fit.response.trials) > 1:
                trials = dict(zip(fit.used.tolist(), fit.response.trials, strict=True))
                results[fit.name] = [
                    y if y is None else f"{y:.0f} of {trials[i]:.0f}"
                    for i, y in enumerate(sheet.responses[fit.name])
                ]
        rows = [
            ["" if value is None else level(value) for value in row]
            for row in zip(sheet.rows, *columns, *results.values(), strict=True)
        ]
        yield Table(["Row", *head], rows, text_columns=0, style="dense")
