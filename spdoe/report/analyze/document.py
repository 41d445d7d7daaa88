"""The sections of an analysis's report, in order."""

from collections.abc import Iterator

import numpy as np

from spdoe.report.analyze import findings, response
from spdoe.report.analyze.front import MOST_CAVEATS, front
from spdoe.report.analyze.summary import Summary
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table
from spdoe.report.caveat import as_blocks
from spdoe.report.provenance import provenance
from spdoe.report.words import count, level, listed, with_unit
from spdoe.studies.experiments.result import Analysis
from spdoe.studies.experiments.tables import trial_points

_MOST_ROWS, _MOST_COLUMNS = 130, 12


def build(summary: Summary) -> Report:
    analysis, made, opening = summary.analysis, summary.analysis.experiment, front(summary)
    shown = {block.title for block in opening if isinstance(block, Picture)}
    sections = {"What else limits belief": as_blocks(summary.caveats[MOST_CAVEATS:])[1:]}
    for fit in analysis.fits:
        blocks = response.section(analysis, fit, ranked_in_front=f"Effects on {fit.name}" in shown)
        sections[f"The model of {fit.name}"] = list(blocks)
    sections |= {
        "Confirmation runs": list(_confirmations(analysis)),
        "The runs": list(_runs(analysis)),
        "Repeating this analysis": list(provenance(made, summary.command, [], "", seeded=False)),
    }
    return Report.of(made.title, opening, sections)


def _confirmations(analysis: Analysis) -> Iterator[Block]:
    rows: list[list[str | Cell]] = []
    for trial, point in trial_points(analysis):
        beyond = " (outside the runs)" if analysis.outside(point[None])[0] else ""
        rows.append([findings.settings(analysis.factors, point) + beyond])
        for fit in analysis.fits:
            row, seen = fit.predict(point[None])[0], trial.seen.get(fit.name)
            observed = "" if seen is None else level(seen)
            rows.append([fit.name, *findings.predicted(row), observed, findings.verdict(seen, row)])
    head = ["Response", "Predicted", "95% for the mean", "95% for one run", "Observed", "It is"]
    if rows:
        yield Table(head, rows, "These runs are not part of the fit.")


def _runs(analysis: Analysis) -> Iterator[Block]:
    made, factors = analysis.experiment, analysis.factors
    sheet = made.sheet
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
        for f in factors
        if f.numeric or len(f.levels) == 2
    ]
    if coded:
        yield Paragraph(f"{'; '.join(coded)}.", "Coded −1 and +1:", "opening")
    head = [*([made.block] if sheet.blocks else []), *(f.name for f in factors), *sheet.responses]
    if len(head) <= _MOST_COLUMNS and len(sheet.runs) <= _MOST_ROWS:
        columns = [*([sheet.blocks] if sheet.blocks else []), *zip(*sheet.runs, strict=True)]
        rows = [
            ["" if value is None else level(value) for value in row]
            for row in zip(sheet.rows, *columns, *sheet.responses.values(), strict=True)
        ]
        yield Table(["Row", *head], rows, text_columns=0, style="dense")
