"""The charts on a report's first page: changes as bars and values as points, with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.analysis.inference import Estimate
from spdoe.analysis.rates import Bounded
from spdoe.plots.style import (
    BETTER,
    BLUE,
    GREY,
    INK,
    NEUTRAL,
    ORANGE,
    UNCLEAR,
    WORSE,
    page_wide,
    share_scale,
    short,
)

Tone = Literal["worse", "better", "unclear", "neutral"]
_BAR_COLOURS = {"worse": WORSE, "better": BETTER, "unclear": UNCLEAR, "neutral": NEUTRAL}
_POINT_COLOURS = {"worse": ORANGE, "better": BLUE, "unclear": GREY, "neutral": INK}
#: A longer line of a label is shortened.
LONGEST_LABEL = 44
#: Heights in inches: of a chart without its rows, of a one-line row and of a two-line row.
_MARGINS_HEIGHT, _ROW_HEIGHT, _TALL_ROW_HEIGHT = 0.75, 0.22, 0.3


@dataclass(frozen=True)
class Row:
    """One bar or point. A row without an estimate has only a note."""

    estimate: Estimate | Bounded | None
    tone: Tone = "neutral"
    note: str = ""


def height_of(labels: Sequence[str]) -> float:
    """Return the height in inches of a chart with these row labels."""
    return _MARGINS_HEIGHT + len(labels) * (
        _TALL_ROW_HEIGHT if any("\n" in label for label in labels) else _ROW_HEIGHT
    )


def changes(
    labels: Sequence[str],
    panels: Mapping[str, Sequence[Row]],
    axis: str,
    limit: float | None = None,
) -> Figure:
    """Draw a bar for each label in each panel, on one scale, and a dashed line at the ``limit``."""
    figure = page_wide(height_of(labels))
    axes = list(figure.subplots(1, len(panels), squeeze=False)[0])
    for ax, (title, rows) in zip(axes, panels.items(), strict=True):
        ax.axvline(0, color=INK, lw=0.6)
        if limit is not None:
            ax.axvline(limit, color=ORANGE, ls="--", lw=0.9)
        for y, row in enumerate(rows):
            if y % 2 == 0:
                ax.axhspan(y - 0.5, y + 0.5, color="#f5f6f8", lw=0, zorder=0)
            if estimate := row.estimate:
                ax.barh(y, estimate.value, 0.62, color=_BAR_COLOURS[row.tone])
                ax.hlines(y, estimate.low, estimate.high, color=INK, lw=0.9)
            elif row.note:
                place = ax.get_yaxis_transform()
                ax.text(0.5, y, row.note, transform=place, ha="center", va="center", color=ORANGE)
        ax.use_sticky_edges = False
        ax.xaxis.set_major_formatter(lambda x, _: f"{round(x, 10) + 0:g}".replace("-", "−"))
        ax.set_title(short(title, max(80 // len(panels) - 1, 9)))
        ax.locator_params(axis="x", nbins=6 if len(panels) < 3 else 3 if len(panels) < 6 else 2)
        _label_rows(ax, labels if ax is axes[0] else [""] * len(labels))
    share_scale(axes, "x")
    if len(panels) == 1:
        axes[0].set_xlabel(axis)
        _note_rows(axes[0], next(iter(panels.values())))
    else:
        figure.supxlabel(axis)
    return figure


def values(
    labels: Sequence[str], rows: Sequence[Row], axis: str, marks: Mapping[str, float]
) -> Figure:
    figure = page_wide(height_of(labels))
    draw_values(figure.add_subplot(), labels, rows, axis, marks)
    return figure


def draw_values(
    ax: Axes, labels: Sequence[str], rows: Sequence[Row], axis: str, marks: Mapping[str, float]
) -> None:
    """Draw a point for each label, and a named dotted line at each of the ``marks``."""
    for y, row in enumerate(rows):
        if estimate := row.estimate:
            ax.hlines(y, estimate.low, estimate.high, color=_POINT_COLOURS[row.tone], lw=1.6)
            ax.plot(estimate.value, y, "o", color=_POINT_COLOURS[row.tone], ms=5)
    for name, x in marks.items():
        ax.axvline(x, color=INK, ls=":", lw=0.9)
        ax.annotate(name, (x, 1), (0, 2), ("data", "axes fraction"), "offset points", ha="center")
    ax.grid(axis="y", color="#e1e5ea", lw=0.5)
    ax.set(xlabel=axis, axisbelow=True)
    _label_rows(ax, labels)
    _note_rows(ax, rows)


def _label_rows(ax: Axes, labels: Sequence[str]) -> None:
    cut = ["\n".join(short(line, LONGEST_LABEL) for line in label.split("\n")) for label in labels]
    ax.set_yticks(np.arange(len(labels)), cut, size=7.5, linespacing=1.0)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)


def _note_rows(ax: Axes, rows: Sequence[Row]) -> None:
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(len(rows)), [row.note if row.estimate else "" for row in rows], size=7.5)
    right.spines["right"].set_visible(False)
    right.tick_params(axis="y", length=0)
