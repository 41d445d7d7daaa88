"""The map of tolerated shares, by column and kind of fault."""

from itertools import pairwise

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from spdoe.commands.stress.report.tolerance import MARKS, SHADES, Map, State, kinds_in
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.plots.style import GREY, INK, page_wide, short

#: Heights in inches: of the key and the heads, and of one row.
_MARGINS_HEIGHT, _ROW_HEIGHT = 0.72, 0.175
#: With fewer kinds of fault than this, the map does not fill the page's width.
_FEWEST_KINDS = 6


def map_height(rows: int) -> float:
    return _MARGINS_HEIGHT + rows * _ROW_HEIGHT


def draw_map(cells: Map) -> Figure:
    figure, kinds = page_wide(map_height(len(cells))), kinds_in(cells)
    ax, colours = figure.add_subplot(), np.ones((len(cells), len(kinds), 3))
    for y, row in enumerate(cells.values()):
        for x, cell in enumerate(map(row.get, kinds)):
            text, colour = (cell.text, cell.colour) if cell else MARKS[None][:2]
            ink = "white" if cell and cell.state == State.ERROR else INK
            ax.text(x + 0.5, y + 0.53, text, color=ink, size=7, ha="center", va="center")
            colours[y, x] = to_rgb(colour)
    ax.pcolormesh(colours, edgecolors="white", linewidth=0.8)
    heads = [KINDS[kind].title.replace(" ", "\n") for kind in kinds]
    ax.set_xticks(np.arange(len(kinds)) + 0.5, heads, size=6.3, linespacing=1.05)
    ax.set_yticks(np.arange(len(cells)) + 0.5, [short(column, 22) for column in cells], size=7.5)
    ax.set(xlim=(0, max(len(kinds), _FEWEST_KINDS)), ylim=(len(cells), 0), frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    figure.legend(
        handles=_key(cells), loc="outside lower center", ncols=4, fontsize=6.8, borderpad=0
    )
    return figure


def _key(cells: Map) -> list[Patch]:
    """Return the shades and the marks in turn, so that each fills one line of the key."""
    ranges = (
        f"{low:.0%} to {min(high, 1):.0%} of the rows" for low, high in pairwise([0, *SHADES])
    )
    shades = zip(ranges, SHADES.values(), strict=True)
    marks = {state: (f"{text}   {meaning}", fill) for state, (text, fill, meaning) in MARKS.items()}
    harmful = [cell for row in cells.values() for cell in row.values() if cell.state == State.HARMS]
    entries = list(marks.values())
    if all(cell.interval for cell in harmful):
        del marks[State.HARMS]
        entries = [entry for pair in zip(shades, marks.values(), strict=True) for entry in pair]
    elif any(cell.interval for cell in harmful):
        entries += shades
    return [Patch(label=label, fc=colour, ec=GREY, lw=0.3) for label, colour in entries]
