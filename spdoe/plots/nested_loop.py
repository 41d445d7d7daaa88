"""The nested-loop plot of Rücker and Schwarzer (2014), which shows every run of a simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.plots.style import GREY, INK, ORANGE, key, legend, page_wide, series, short

#: Heights in inches: the most for a panel and for all panels, that of each factor's line, and that
#: of the legend and the axis together.
_PANEL, _PANELS, _FACTOR, _MARGINS = 1.85, 4.7, 0.23, 0.6
#: With at most this many runs, each has its number on the axis and a marker on every line.
_FEW_RUNS = 36
_MOST_LOOPS = 12
_DASHES = "-", (0, (4, 1.2)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2))


@dataclass(frozen=True)
class Loop:
    """A factor: its levels from low to high, and each run's position among them."""

    name: str
    levels: Sequence[str]
    positions: np.ndarray


@dataclass(frozen=True)
class Panel:
    title: str
    #: By the name of a line, each run's mean, and whether that leaves out failures.
    means: Mapping[str, np.ndarray]
    failed: Mapping[str, np.ndarray]
    #: The measure's best value, if it has a target.
    target: float | None = None


class _Style(NamedTuple):
    colour: str
    marker: str
    dashes: Any


def _order_of(loops: Sequence[Loop]) -> np.ndarray:
    """Order the runs as nested loops would, in which the first factor changes most slowly."""
    return np.lexsort([loop.positions for loop in reversed(loops)])


def nested_loop(panels: Sequence[Panel], loops: Sequence[Loop]) -> Figure:
    """Draw panels of means above the levels of the outermost factors."""
    order, loops = _order_of(loops), loops[:_MOST_LOOPS]
    heights = [min(_PANEL, _PANELS / len(panels))] * len(panels) + [_FACTOR * len(loops)]
    figure = page_wide(sum(heights) + _MARGINS)
    *axes, below = figure.subplots(len(heights), height_ratios=heights)
    names = list(dict.fromkeys(name for panel in panels for name in panel.means))
    few = len(order) <= _FEW_RUNS
    # Without colours, lines are told apart by their markers if they have room, and else by dashes.
    styles = {
        name: _Style(colour, marker, "-") if few else _Style(colour, "", dashes)
        for name, (colour, marker), dashes in zip(names, series(len(names)), cycle(_DASHES))
    }
    borders = np.flatnonzero(np.diff(loops[0].positions[order])) + 1
    for ax, panel in zip(axes, panels, strict=True):
        _draw_panel(ax, panel, order, styles)
    _draw_loops(below, loops, order)
    for ax in (*axes, below):
        ax.set_xlim(0, len(order))
        if len(borders) < _FEW_RUNS:
            place = ax.get_xaxis_transform()
            ax.vlines(borders, 0, 1, "#d5d9de", transform=place, lw=0.6, zorder=0)

    keys = [key(short(n, 30), s.colour, s.marker, ls=s.dashes) for n, s in styles.items()]
    if any(panel.target is not None for panel in panels):
        keys.append(key("target", GREY, "", ls="-", lw=2))
    if any(failed.any() for panel in panels for failed in panel.failed.values()):
        keys.append(key("has failures", ORANGE, "x"))
    legend(figure, keys)
    return figure


def _draw_panel(ax: Axes, panel: Panel, order: np.ndarray, styles: Mapping[str, _Style]) -> None:
    ax.set_title(short(panel.title, 90))
    ax.set_xticks([])
    ax.locator_params(axis="y", nbins=4)
    if panel.target is not None:
        ax.axhline(panel.target, color=GREY, lw=2, alpha=0.6)
    starts, width = np.arange(len(order)), 1.2 if len(order) <= 100 else 0.8
    for n, (name, means) in enumerate(panel.means.items(), 1):
        values, style = np.where(np.isfinite(means), means, np.nan)[order], styles[name]
        # Each line has its marker at another place along a step, so that equal lines all show.
        at = starts + n / (len(panel.means) + 1)
        x, y = np.column_stack([starts, at, starts + 1, starts + 1]).ravel(), values.repeat(4)
        if style.marker:  # the rises between the steps say nothing, and so are faint
            ax.plot(x, y, color=style.colour, lw=0.4, alpha=0.5)
            y = np.where(np.arange(len(y)) % 4 == 3, np.nan, y)
            ax.plot(at, values, style.marker, color=style.colour, ms=2.8)
        ax.plot(x, y, color=style.colour, ls=style.dashes, lw=width)
        if (failed := panel.failed[name][order]).any():
            ax.plot(at[failed], values[failed], "x", color=ORANGE, ms=4, zorder=4)
            lost = at[failed & np.isnan(values)]
            place = ax.get_xaxis_transform()
            ax.plot(lost, 0 * lost, "x", color=ORANGE, ms=4, transform=place, clip_on=False)


def _draw_loops(ax: Axes, loops: Sequence[Loop], order: np.ndarray) -> None:
    edges = np.arange(len(order) + 1).repeat(2)[1:-1]
    for row, loop in enumerate(loops):
        steps = loop.positions[order] / max(len(loop.levels) - 1, 1)
        ax.plot(edges, (0.33 * steps - row - 0.92).repeat(2), color=INK, lw=0.7)
        levels = ", ".join(short(level, 24) for level in loop.levels)
        if len(levels) > 70:
            levels = f"{short(loop.levels[0], 24)} to {short(loop.levels[-1], 24)}"
        ax.text(0, -row - 0.28, f" {short(loop.name, 40)}: {levels}", size=6.5, va="center")
    ax.set(ylim=(-len(loops) - 0.05, 0), yticks=[], xticks=[], frame_on=False)
    if len(order) <= _FEW_RUNS:
        ax.set_xticks(np.arange(len(order)) + 0.5, [str(run + 1) for run in order])
        ax.tick_params(length=0)
    ax.set_xlabel("Run" if len(order) <= _FEW_RUNS else f"The {len(order):,} runs")
