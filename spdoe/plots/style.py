"""The style that all figures share."""

import logging
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import accumulate, cycle
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, font_manager, rc_context, style
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import NullFormatter, StrMethodFormatter

USUAL_FONT = "DejaVu Sans"
#: Okabe and Ito's colours, which colour-blind readers can tell apart. No figure relies on colour
#: alone: marker, line style or fill says the same. Orange is kept for what is worse or has failed.
BLUE, ORANGE, GREEN, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"
INK, GREY, PURPLE = "#1b2430", "#8a929c", "#6a3d9a"
#: The fills of a change for the worse, one for the better, one that is not clear, and one that is
#: clear but neither good nor bad. A table's cells are shaded with the first two.
WORSE, BETTER, UNCLEAR, NEUTRAL = "#e8833a", "#6db3e0", "#d5d9de", "#76808c"
#: The star that marks the best point.
GOLD = "#f5c400"
_SERIES = ((BLUE, "o"), (GREEN, "s"), (PINK, "^"), (INK, "D"), (PURPLE, "v"), (SKY, "P"),
           (GREY, "X"), ("#8c7a00", "<"))  # fmt: skip
WIDTH, MOST_SERIES = 7.0, len(_SERIES)

_RC = {
    "font.size": 7.5,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "figure.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.color": INK,
    # A $ in a user's label must not start matplotlib's math mode.
    "text.parse_math": False,
    # Journals refuse the default, Type 3.
    "pdf.fonttype": 42,
    "svg.hashsalt": "spdoe",
}

_only_measuring = ContextVar("only_measuring", default=False)


class _Measured(Exception):
    """Ends a drawing as soon as its height is known."""


def page_wide(
    height: float, layout: Literal["constrained", "compressed"] = "constrained"
) -> Figure:
    """Return an empty figure as wide as the page. Every figure starts here, and keeps its size."""
    if _only_measuring.get():
        raise _Measured(height)
    return Figure(figsize=(WIDTH, height), layout=layout)


def shape_of(draw: Callable[[], Figure]) -> float:
    """Return a figure's height over its width, without taking the time to draw it."""
    token = _only_measuring.set(True)
    try:
        return draw().get_figheight() / WIDTH
    except _Measured as measured:
        return float(measured.args[0]) / WIDTH
    finally:
        _only_measuring.reset(token)


def house_style() -> AbstractContextManager[None]:
    return style.context(["default", _RC])


@contextmanager
def drawn(draw: Callable[[], Figure]) -> Iterator[Figure]:
    """Draw a figure, and yield it while the shared style is still active.

    If its text has characters that the usual font lacks, it is drawn again with system fonts.
    """
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        if not (families := fonts_for("".join(t.get_text() for t in figure.findobj(Text)))):
            yield figure
            return
        # Such a font often has no bold weight, which matplotlib would report on the terminal.
        log = logging.getLogger("matplotlib.font_manager")
        log.addFilter(quiet := lambda record: "font weight" not in str(record.msg))
        try:
            with rc_context({"font.family": [USUAL_FONT, *families]}):
                yield draw()
        finally:
            log.removeFilter(quiet)


def finished(draw: Callable[[], Figure]) -> Figure:
    """Return a figure that keeps the house style, whatever the caller's own settings are."""
    with drawn(draw) as figure:
        figure.draw_without_rendering()
    return figure


def share_scale(axes: Sequence[Axes], axis: Literal["x", "y"]) -> None:
    """Give panels that readers will compare the same range."""
    ends = [end for ax in axes for end in (ax.get_xlim() if axis == "x" else ax.get_ylim())]
    for ax in axes:
        (ax.set_xbound if axis == "x" else ax.set_ybound)(min(ends), max(ends))
        ax.autoscale(False, axis)


def panels(
    titles: Sequence[str], columns: int, height: float, *, even: bool = False, centred: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the page, with a panel of this height for each title.

    With ``even`` the grid has exactly ``columns`` columns. Otherwise it has as few as the same
    number of rows allows, but at least two. With ``centred`` a lone panel stands in the middle of
    the page, so it must have its own axis labels.
    """
    rows = -(-len(titles) // columns)
    if not even:
        columns = max(-(-len(titles) // rows), 2)
    figure = page_wide(rows * height + 0.45)
    if centred and len(titles) == 1:
        columns = 1
        figure.set_layout_engine("constrained", rect=(0.2, 0, 0.6, 1))
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(short(title, 68 // columns))
        ax.locator_params(nbins=4)
    return figure, axes


def series(count: int) -> list[tuple[str, str]]:
    """Return a colour and a marker for each of ``count`` series."""
    return [pair for pair, _ in zip(cycle(_SERIES), range(count), strict=False)]


def shades() -> Colormap:
    """Return blues from medium to white, light enough for black lines and text."""
    return ListedColormap(colormaps["Blues_r"](np.linspace(0.35, 1, 64)))


def level_axis(ax: Axes, label: str, *, log: bool) -> None:
    ax.set_xlabel(short(label, 30))
    if log:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())


def key(label: str, colour: str, marker: str, **options: Any) -> Line2D:
    """Return a legend entry."""
    return Line2D([], [], color=colour, marker=marker, label=label, **{"ls": "none", **options})


def legend(figure: Figure, handles: Sequence[Any]) -> None:
    widths = sorted((len(handle.get_label()) + 9 for handle in handles), reverse=True)
    fitting = min(sum(total < 132 for total in accumulate(widths)), 7)
    rows = -(-len(handles) // max(fitting, 1)) or 1
    figure.legend(handles=handles, loc="outside upper center", ncols=-(-len(handles) // rows) or 1)


def short(text: str, width: int) -> str:
    """Shorten a label in its middle, since similar names tend to differ at their ends."""
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[: width - 1 - half]}…{text[-half:]}"


def fonts_for(text: str) -> list[str]:
    """Return the installed font families that the text needs in addition to `USUAL_FONT`."""
    lacking = {ord(c) for c in set(text) if not unicodedata.category(c).startswith("C")}
    lacking -= _characters(font_manager.findfont(USUAL_FONT))
    families = []
    while lacking and (paths := [p for p in _system_fonts() if lacking & _characters(p)]):
        best = max(paths, key=lambda path: len(lacking & _characters(path)))
        lacking -= _characters(best)
        families.append(_register(best))
    return families


@cache
def _system_fonts() -> list[str]:
    """List the fonts, plain sans-serif ones first. matplotlib's own list may be out of date."""

    def rank(path: str) -> tuple[bool, bool, str]:
        name = path.casefold().rpartition("/")[2]
        styled = any(word in name for word in ("bold", "italic", "oblique", "light", "mono"))
        return styled, "serif" in name, path

    # matplotlib cannot draw the bitmap glyphs of emoji fonts.
    return sorted(
        (p for p in font_manager.findSystemFonts() if "emoji" not in p.casefold()), key=rank
    )


@cache
def _characters(path: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):
        if (font := font_manager.get_font(path)).scalable:
            return frozenset(font.get_charmap())
    return frozenset()


@cache
def _register(path: str) -> str:
    """Make a font known to matplotlib, and return its family."""
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name
