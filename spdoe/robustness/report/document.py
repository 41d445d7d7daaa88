"""The sections that the reports of `stress` and `screen` share, and the breaking points' curves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from spdoe.analysis.breaking import REACHED
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded
from spdoe.plots.style import BLUE, ORANGE, key, legend, level_axis, panels, short
from spdoe.report.blocks import Block, Cell, Paragraph, batches, paged
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, level, listed, number
from spdoe.robustness.report import remedies
from spdoe.robustness.report.requirements import requirement_blocks
from spdoe.robustness.report.summary import FaultSummary, points_table
from spdoe.robustness.runs import Breaking

#: Number of requirements on page one, and of faults in the table of segments.
_MOST_REQUIREMENTS, _MOST_FAULTS = 4, 4
_AXIS_LABELS = {
    "share": "Share of the rows",
    "deviations": "Standard deviations",
    "times": "Multiplier",
    "hours": "Hours",
    "rows": "Rows earlier",
    "other": "Level",
}
_INTERVAL_COLOUR = "#fbe3d2"


def shared_front(summary: FaultSummary) -> list[Block]:
    """Return page one's blocks on the remedies and the requirements."""
    return [*summary.remedies.front(), *requirement_blocks(summary.outcomes, _MOST_REQUIREMENTS)]


def shared_sections(summary: FaultSummary) -> dict[str, list[Block]]:
    many = len(summary.outcomes) > _MOST_REQUIREMENTS
    return {
        remedies.TITLE: list(summary.remedies.section()),
        "Breaking points": list(_breaking(summary.breaking)),
        "Segments": list(_segments(summary)),
        "All requirements": list(requirement_blocks(summary.outcomes if many else [])),
    }


def _segments(summary: FaultSummary) -> Iterator[Block]:
    if summary.segments.empty:
        return
    measure, none = summary.segment_measure, "No segment is seen to be hurt more than the rest."
    rows = summary.segments[summary.segments.measure == measure.name]
    faults = rows.sort_values("change", ascending=measure.sign > 0).factor.unique()
    tested = rows.groupby(["column", "value"]).ci_low.transform("count") > 0
    small = (rows.column + " = " + rows.value)[~tested].unique() if tested.any() else ()
    groups = rows[tested | ~tested.any()].groupby(["classifier", "column", "value"], sort=False)
    cells = {(r.classifier, r.column, r.value, r.factor): _effect(r) for r in rows.itertuples()}

    def under(fault: str) -> Column:
        head = summary.remedies.name_of(fault)
        return Column.of(
            head, lambda r: cells.get((r.classifier, r.column, r.value, fault)), Cell.of
        )

    several = rows.classifier.nunique() > 1
    yield Paragraph(summary.hurt_more() or none, style="opening")
    yield from table(
        [next(group.itertuples()) for _, group in groups],
        Column.text("Classifier", "classifier") if several else None,
        Column.text("Segment", lambda row: f"{row.column} = {row.value}"),
        Column.count("Rows", "rows"),
        Column.number("Clean", "clean"),
        *map(under, faults[:_MOST_FAULTS]),
        caption=prose("robustness.segments", measure=measure, small=list(small)),
        grouped=several,
    )


def _effect(row: Any) -> Cell:
    ends = bounds(Bounded(row.change, row.ci_low, row.ci_high), signed=True, digits=3)
    return Cell(number(row.change, signed=True), ends, "strong" if row.p_adjusted < LEVEL else "")


def _breaking(points: Sequence[Breaking]) -> Iterator[Block]:
    if points:
        limits = dict.fromkeys(f"{p.measure.spoken} by {level(p.curve.limit)}" for p in points)
        read = [point.curve.located is not None for point in points]
        yield Paragraph(prose("robustness.breaking", limits=limits, read=read))
    yield from points_table(points)
    measured = [point for point in points if len(point.curve.levels) > 1]
    caption = "Each dot has the 95% interval of its change from the start. Higher up is worse"
    falling = dict.fromkeys(point.measure.spoken for point in measured if point.measure.sign > 0)
    caption += f", so the axis runs downwards for {listed(falling)}." if falling else "."
    yield from paged(_curves, batches(measured, 12, 3), "How the harm grows", caption)


def _curves(points: Sequence[Breaking]) -> Figure:
    several = len({breaking.classifier for breaking in points}) > 1
    figure, axes = panels([""] * len(points), 3, 1.65, centred=True)
    for ax, breaking in zip(axes, points, strict=True):
        title = f"{breaking.classifier}: {breaking.title}" if several else breaking.title
        ax.set_title(short(title, 34 if len(points) > 2 else 54), size=7.5)
        ax.set_ylabel(short(breaking.measure.spoken, 24), size=7)
        _draw(ax, breaking)
    keys: list[Any] = [key("measured", BLUE, "o", ls="-"), key("the limit", ORANGE, "", ls="--")]
    if any(point.curve.status == REACHED for point in points):
        keys.append(key("breaking point", ORANGE, "D"))
        keys.append(Patch(label="its 95% interval", color=_INTERVAL_COLOUR))
    legend(figure, keys)
    return figure


def _draw(ax: Axes, breaking: Breaking) -> None:
    curve, sign = breaking.curve, breaking.measure.sign
    values = [breaking.start - sign * loss.value for loss in curve.losses]
    spread = np.nan_to_num([loss.margin for loss in curve.losses])
    margins = np.abs(np.clip([values - spread, values + spread], *breaking.measure.limits) - values)
    ax.errorbar(curve.levels, values, margins, color=BLUE, marker="o", ms=2.2, elinewidth=0.6)
    ax.axhline(limit := breaking.start - sign * curve.limit, color=ORANGE, ls="--", lw=0.9)
    if curve.status == REACHED:
        ax.axvspan(
            *np.nan_to_num(curve.ends, nan=curve.span.end), color=_INTERVAL_COLOUR, lw=0, zorder=0
        )
        ax.plot(curve.point, limit, color=ORANGE, marker="D", zorder=4)
    level_axis(ax, _AXIS_LABELS[breaking.unit], log=curve.span.log)
    if breaking.unit == "share":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    if curve.span.end < curve.span.start:
        ax.invert_xaxis()
    if sign > 0:
        ax.invert_yaxis()
