"""One response's analysis of variance or of deviance."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from spdoe.analysis.counts import Counts
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Source
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import in_sequence, sources
from spdoe.commands.analyze.fit import Fitted
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Table
from spdoe.report.words import figures, is_p, listed, number, p_value

_MOST_TERMS = 70


def p_cell(p: float) -> Cell:
    return Cell(p_value(p), style="strong" if p < LEVEL else "")


def section(fit: Fitted) -> Iterator[Block]:
    model, lines = fit.model, list(sources(fit))
    if len(model.tests) > _MOST_TERMS:
        terms = set(map(model.coding.spell, model.tests))
        lines = [line for line in lines if not (line[1] and line[0] in terms)]
    rows: list[list[str | Cell]] = [
        [
            Cell("\u2003" * depth + name, style="" if depth else "name"),
            f"{line.df:,}",
            figures(line.ss),
        ]
        for name, depth, line in lines
    ]
    if isinstance(model, Counts):
        yield Heading("Analysis of deviance")
        head, caption, sequence = (
            ["Deviance", "In sequence"],
            _deviance_caption(model),
            in_sequence(fit),
        )
        for row, (name, depth, _) in zip(rows, lines, strict=True):
            row.append(figures(sequence[name]) if depth and name in sequence else "")
    else:
        yield Heading("Analysis of variance")
        head, caption = ["Sum of squares", "Mean square"], _variance_caption(fit)
        for row, (name, depth, line) in zip(rows, lines, strict=True):
            row.append(figures(line.ms) if name != "Total" or depth else "")
    shown = [model.noise[1] != np.inf, isinstance(model, SplitPlot), True]
    for row, (_, _, line) in zip(rows, lines, strict=True):
        row += compress(_test(line), shown)
    yield Table(
        ["Source", "df", *head, *compress(["F", "Error df", "p"], shown)],
        rows,
        caption,
        style="dense",
    )
    for name, lenth in model.lenths.items():
        margins = lenth.margin, lenth.simultaneous_margin
        beyond = [listed(map(model.coding.spell, lenth.beyond(x)), 8) or "no term" for x in margins]
        yield Paragraph(
            f"The pseudo standard error of the {len(lenth.effects)} contrasts, as effects, is "
            f"{figures(lenth.pse, 3)}. Beyond the margin of {figures(margins[0], 3)}: {beyond[0]}. "
            f"Beyond the margin for all at once, {figures(margins[1], 3)}: {beyond[1]}.",
            f"Lenth's method for the {name.lower()} contrasts." if name else "Lenth's method.",
        )


def _test(line: Source) -> list[str | Cell]:
    if not np.isfinite(line.f):
        return ["", "", ""]
    return [number(line.f, 2), f"{round(line.error_df, 1):g}", p_cell(line.p)]


def _deviance_caption(model: Counts) -> str:
    caption = (
        "A term's deviance is what leaving it out would add to the residual, and p tests that. The "
        "next column is what the term removes if the terms are added in this order."
    )
    if model.few_events and not model.quasi:
        caption += " With so few events, p is that of Rao's score test if this is larger."
    if model.pearson:
        caption += (
            f" Pearson's estimate of the dispersion is {figures(model.pearson.ms, 3)} "
            f"({is_p(model.pearson.p)} against 1)"
        )
        return caption + (", and the F tests use it." if model.quasi else ", and the tests use 1.")
    cause = "every run is a single trial" if model.binary else "no run is left over"
    return f"{caption} Overdispersion cannot be checked, since {cause}."


def _variance_caption(fit: Fitted) -> str:
    model = fit.model
    blending = (
        " The line for blending tests whether the surface is level at the centre blend."
        if model.coding.components
        else ""
    )
    if isinstance(model, SplitPlot):
        return (
            "The terms above the whole-plot error only vary between whole plots. On balanced data "
            "this is the classical table, and each term is tested against the error below it. "
            "Otherwise F is Wald's, with Satterthwaite's degrees of freedom, and the sums of "
            f"squares need not add up. Lack of fit is not tested in a split plot.{blending}"
        )
    caption = f"A term's sum of squares is what leaving it out would add to the residual.{blending}"
    if model.errors == "residuals":
        caption += f" R² is {number(model.r2)}, and adjusted {number(model.r2_adjusted)}."
    if fit.pure_error.df:
        width = len(model.coding.factors) + bool(model.coding.block)
        meant, actual = (len(np.unique(x[:, :width], axis=0)) for x in (model.meant, model.coded))
        within, near = meant < len(model.y), meant < actual
        caption += " Pure error is the spread among repeated runs"
        if model.coding.block:
            caption += (
                " of one block"
                if within
                else " in different blocks, after removing the blocks' shifts"
            )
        caption += ", counting those that only just missed each other's settings." if near else "."
    elif model.residual.df:
        caption += " No run is repeated, so lack of fit cannot be tested."
    return caption
