"""The tables that describe one response's fitted surface."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.blends import trace
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.commands.analyze.report.findings import setting, span, value_of
from spdoe.commands.analyze.report.variance import p_cell
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.words import (
    direction,
    number,
)

_MOST_COLUMNS = 7


def component_table(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    if not fit.model.coding.components:
        return
    rows: list[list[str | Cell]] = []
    for i, e in analysis.component_effects[fit.name].items():
        factor, ends = analysis.factors[i], trace(fit.model, i, analysis.held, 2)[:, i]
        shares = [setting(factor, x) for x in (ends[0], analysis.held[i], ends[1])]
        rows.append(
            [factor.name, *shares, value_of(e), span(e.low, e.high, e.se, signed=True), p_cell(e.p)]
        )
    head = ["Component", "Least", "At the centre", "Greatest", "Change", "95% interval", "p"]
    caption = (
        f"The change in {fit.response.fitted_name} from a component's least to its greatest "
        "amount, on the line through the centre blend along which the others keep their "
        "proportions (Cox's direction)."
    )
    yield Table(head, rows, caption, style="dense")


def _holding(analysis: Analysis, fit: Fitted, free: list[int]) -> str:
    inside = {i for term in fit.model.terms for i in term}
    skip = [i for i in range(len(analysis.factors)) if i in free or i not in inside]
    held = findings.settings(analysis.factors, analysis.held, skip)
    return f" Held: {held}." if held else ""


def axes_table(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    if (axes := analysis.axes.get(fit.name)) is None:
        return
    text = findings.shape_sentence(analysis, fit)
    point = axes.stationary
    if point is not None and (far := float(np.linalg.norm(point[axes.part.free]))) < 50:
        text += f" The stationary point is {number(far, 2)} coded units from the centre"
        if analysis.outside(point[None], [fit])[0]:
            text += f", at {findings.stationary_settings(analysis, fit)}."
        else:
            text += f", and predicts {findings.predicted(fit.predict(point[None])[0])[0]}."
    yield Paragraph(text + _holding(analysis, fit, axes.part.free), "Canonical analysis.")
    names = [analysis.factors[i].name for i in axes.part.free]
    pairs = list(zip(axes.shape.curvatures, axes.shape.axes.T, strict=True))[::-1]
    rows = [
        [direction(axis, names), value_of(c), span(c.low, c.high, c.se, signed=True)]
        for c, axis in pairs
    ]
    caption = "A step of 1 from the stationary point along an axis adds its eigenvalue."
    yield Table(
        ["Axis, in coded units", "Eigenvalue", "95% interval"], rows, caption, style="dense"
    )


def path_table(analysis: Analysis, fit: Fitted) -> Iterator[Block]:
    if (path := analysis.paths.get(fit.name)) is None:
        return
    moving = [i for i in range(len(analysis.factors)) if np.ptp(path.points[:, i])]
    shown = sorted(sorted(moving, key=lambda i: -np.ptp(path.points[:, i]))[:_MOST_COLUMNS])
    rows: list[list[str | Cell]] = []
    predictions, beyond = fit.predict(path.points, flat=True), analysis.outside(path.points, [fit])
    gains = np.diff(predictions[:, 0].clip(max=1e300)) * (1 if path.rising else -1)
    turn = next((i + 2 for i, gain in enumerate(gains) if gain < 0), None)
    for radius, point, row, outside in zip(
        path.radii[:turn], path.points, predictions, beyond, strict=False
    ):
        cells = [f"{radius:g}", *(setting(analysis.factors[i], point[i]) for i in shown)]
        cells += findings.predicted(row)[:2]
        rows.append([Cell(text, style="faint" if outside else "") for text in cells])
    straight = all(len(term) == 1 for term in fit.model.terms)
    way = "ascent" if path.rising else "descent"
    yield Paragraph(
        f"The settings with the {'highest' if path.rising else 'lowest'} predicted {fit.name} at "
        f"each coded distance from the centre.{_holding(analysis, fit, moving)}",
        f"Steepest {way}." if straight else f"Ridge path of {way}.",
        "opening",
    )
    caption = ""
    if beyond[:turn].any():
        caption = "Grey rows lie outside the runs, so only new runs can confirm them."
    caption += " The table ends where the prediction turns." if turn else ""
    caption += " The term for the centre runs is left out." if fit.response.curved else ""
    caption += " path.csv has the other factors." if len(shown) < len(moving) else ""
    head = ["Distance", *(analysis.factors[i].name for i in shown), "Predicted", "95% interval"]
    yield Table(head, rows, caption, style="dense")
