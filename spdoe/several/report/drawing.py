"""Figures of a study on several tables."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from spdoe.analysis.replication import Friedman
from spdoe.plots.style import (
    BLUE,
    GREY,
    INK,
    MOST_SERIES,
    key,
    legend,
    page_wide,
    panels,
    series,
    share_scale,
    short,
)
from spdoe.several.analysis import Pooled


def by_table(
    groups: Mapping[str, Mapping[str, Pooled]], tables: Sequence[str], axis_label: str, sign: int
) -> Figure:
    """Draw a panel per group and a row per quantity, with each table's value and their mean.

    The values are multiplied by ``sign``.
    """
    rows = list(dict.fromkeys(row for quantities in groups.values() for row in quantities))
    figure, axes = panels(
        list(groups), min(len(groups), 3), 0.4 + 0.24 * len(rows), even=len(groups) == 1
    )
    one_style_each = len(tables) <= MOST_SERIES
    marks = series(len(tables)) if one_style_each else [(GREY, "o")] * len(tables)
    styles = dict(zip(tables, marks, strict=True))
    for ax, quantities in zip(axes, groups.values(), strict=True):
        ax.axvline(0, color=GREY, lw=0.7)
        for row, pooled in ((rows.index(name), pooled) for name, pooled in quantities.items()):
            mean = pooled.mean.times(sign)
            ax.hlines(row + 0.15, mean.low, mean.high, color=INK, lw=1.6)
            ax.plot(mean.value, row + 0.15, "|", color=INK, ms=8, mew=1.6)
            for table, estimate in pooled.by_table.items():
                colour, marker = styles[table]
                ax.plot(
                    sign * estimate.value, row - 0.15, marker, color=colour, mfc="none", mew=0.9
                )
        ax.set_yticks(range(len(rows)), [short(row, 30) for row in rows])
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.label_outer()
        ax.tick_params(labelbottom=True)
    share_scale(axes, "x")
    shown = styles if one_style_each else {"one table": (GREY, "o")}
    keys = [key(short(name, 20), *style, mfc="none") for name, style in shown.items()]
    legend(figure, [key("mean, with its 95% interval", INK, "|", ls="-", lw=1.6), *keys])
    figure.supxlabel(axis_label)
    return figure


def critical_difference(labels: Sequence[str], test: Friedman) -> Figure:
    """Draw Demšar's critical-difference diagram. ``labels`` are in order of mean rank."""
    count, cliques, left = len(labels), test.cliques(), -(-len(labels) // 2)
    first_label = 0.9 + 0.45 * len(cliques)
    figure = page_wide(0.85 + 0.17 * (first_label + left))
    ax = figure.add_subplot()
    margin = 0.03 * (count - 1)
    for place, (label, rank) in enumerate(zip(labels, test.mean_ranks, strict=True)):
        on_left = place < left
        y = first_label + (place if on_left else count - 1 - place)
        end = 1 - margin if on_left else count + margin
        ax.plot([rank, rank, end], [0, y, y], color=INK, lw=0.7, clip_on=False)
        text = f" {short(label, 26)} ({rank:.2f}) "
        ax.annotate(
            text, (end, y), ha="right" if on_left else "left", va="center", annotation_clip=False
        )
    for row, ends in enumerate(cliques):
        span = test.mean_ranks[list(ends)] + np.array([-margin, margin]) / 3
        ax.plot(
            span, [0.5 + 0.45 * row] * 2, color=BLUE, lw=3, solid_capstyle="butt", clip_on=False
        )
    ax.set(xlim=(1, count), ylim=(first_label + left - 0.5, 0), yticks=[])
    ax.set_xticks(range(1, count + 1, 1 + count // 21))
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.set_xlabel(
        "Mean rank, with 1 for the best. The critical difference is "
        f"{test.critical_difference:.2f}."
    )
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return figure
