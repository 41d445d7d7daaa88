"""A measure against the level of a fault, with the breaking point."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from spdoe.analysis.breaking import REACHED
from spdoe.plots.style import BLUE, ORANGE, key, legend, level_axis, panels, short
from spdoe.robustness.runs import Breaking

_AXIS_LABELS = {
    "share": "Share of the rows",
    "deviations": "Standard deviations",
    "times": "Multiplier",
    "other": "Level",
}
_INTERVAL_COLOUR = "#fbe3d2"


def curves(points: Sequence[Breaking]) -> Figure:
    several = len({breaking.classifier for breaking in points}) > 1
    figure, axes = panels([""] * len(points), 3, 1.65)
    for ax, breaking in zip(axes, points, strict=True):
        title = f"{breaking.classifier}: {breaking.factor}" if several else breaking.factor
        ax.set_title(short(title, 34), size=7.5)
        _draw(ax, breaking)
    keys = [
        key("measured", BLUE, "o", ls="-"),
        key("the limit", ORANGE, "", ls="--"),
        key("breaking point", ORANGE, "D"),
        Patch(label="its 95% interval", color=_INTERVAL_COLOUR),
    ]
    legend(figure, keys)
    figure.supylabel(points[0].measure.spoken)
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
