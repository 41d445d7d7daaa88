"""The chart of the most harmful faults, on the first page of a `spdoe stress` report."""

from collections.abc import Sequence
from textwrap import fill
from unicodedata import bidirectional

from matplotlib.figure import Figure

from spdoe.analysis.rates import Bounded
from spdoe.plots.style import GREY, INK, ORANGE, UNCLEAR, WORSE, page_wide, short


def worst_faults(
    labels: Sequence[str], losses: Sequence[Bounded], notes: Sequence[str], limit: float, axis: str
) -> Figure:
    """Draw each loss as a bar with its interval, and its note on the right."""
    figure = page_wide(0.72 + 0.235 * len(labels))
    ax, rows = figure.add_subplot(), range(len(labels))
    colours = [
        WORSE if loss.low >= limit else "#f8d3b8" if loss.high >= limit else UNCLEAR
        for loss in losses
    ]
    ax.barh(rows, [loss.value for loss in losses], 0.62, color=colours)
    ax.hlines(rows, [loss.low for loss in losses], [loss.high for loss in losses], INK, lw=0.9)
    ax.axvline(0, color=GREY, lw=0.7)
    ax.axvline(limit, color=ORANGE, ls="--", lw=1)
    ax.annotate(
        f"limit {limit:g}", (limit, 1), (0, 2), ("data", "axes fraction"), "offset points",
        color=ORANGE, ha="center", va="bottom",
    )  # fmt: skip
    ax.set_yticks(
        rows,
        [_left_to_right(fill(short(label, 110), 64)) for label in labels],
        size=7.5,
        linespacing=0.95,
    )
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel=axis)
    ax.spines["left"].set_visible(False)
    right = ax.secondary_yaxis("right")
    right.set_ticks(rows, notes, size=7.5)
    right.spines["right"].set_visible(False)
    for side in (ax, right):
        side.tick_params(axis="y", length=0)
    return figure


def _left_to_right(label: str) -> str:
    """Keep an English phrase in order although it begins with a name in Arabic or Hebrew."""
    reverses = any(bidirectional(character) in ("R", "AL") for character in label)
    return "\N{LEFT-TO-RIGHT MARK}" + label if reverses else label
