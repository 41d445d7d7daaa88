"""A measure against the level of a fault, with the breaking point."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from spdoe.analysis.breaking import REACHED
from spdoe.plots.style import BLUE, ORANGE, key, legend, level_axis, panels, short
from spdoe.studies.breaking import Breaking

_AXES = {
    "share": "Share of the rows",
    "deviations": "Standard deviations",
    "times": "Multiplier",
    "other": "Level",
}
_BAND = "#fbe3d2"


def curves(points: Sequence[Breaking]) -> Figure:
    several = len({found.classifier for found in points}) > 1
    figure, axes = panels([""] * len(points), 3, 1.65)
    for ax, found in zip(axes, points, strict=True):
        title = f"{found.classifier}: {found.factor}" if several else found.factor
        ax.set_title(short(title, 34), size=7.5)
        _draw(ax, found)
    keys = [
        key("measured", BLUE, "o", ls="-"),
        key("the limit", ORANGE, "", ls="--"),
        key("breaking point", ORANGE, "D"),
        Patch(label="its 95% interval", color=_BAND),
    ]
    legend(figure, keys)
    figure.supylabel(points[0].measure.spoken)
    return figure


def _draw(ax: Axes, found: Breaking) -> None:
    curve, sign = found.curve, found.measure.sign
    values = [found.start - sign * loss.value for loss in curve.losses]
    margins = np.nan_to_num([loss.margin for loss in curve.losses])
    ax.errorbar(curve.levels, values, margins, color=BLUE, marker="o", ms=2.2, elinewidth=0.6)
    ax.axhline(limit := found.start - sign * curve.limit, color=ORANGE, ls="--", lw=0.9)
    if curve.status == REACHED:
        ax.axvspan(*np.nan_to_num(curve.ends, nan=curve.span.end), color=_BAND, lw=0, zorder=0)
        ax.plot(curve.point, limit, color=ORANGE, marker="D", zorder=4)
    level_axis(ax, _AXES[found.unit], log=curve.span.log)
    if found.unit == "share":
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    if curve.span.end < curve.span.start:
        ax.invert_xaxis()
