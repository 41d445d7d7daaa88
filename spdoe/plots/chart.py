"""The chart on a report's first page: a bar or a point for each label, with its interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Literal
from unicodedata import bidirectional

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

Tone = Literal["worse", "perhaps worse", "better", "unclear", "neutral"]
#: The colour of a bar and of a point in each tone.
_COLOURS: dict[Tone, tuple[str, str]] = {
    "worse": (WORSE, ORANGE),
    "perhaps worse": ("#f8d3b8", WORSE),
    "better": (BETTER, BLUE),
    "unclear": (UNCLEAR, GREY),
    "neutral": (NEUTRAL, INK),
}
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


@dataclass(frozen=True)
class Chart:
    """A row for each label, in one panel or in several that share a scale."""

    labels: Sequence[str]
    #: The rows, or those of each panel by its title. Only a single panel has room for the notes.
    rows: Sequence[Row] | Mapping[str, Sequence[Row]]
    axis: str
    #: Whether to draw bars from 0, which suit changes, or points, which suit values.
    bars: bool = False
    #: The place of a dashed orange line, and the text above it.
    limit: float | None = None
    limit_name: str = ""
    #: The place of each dotted line, by the text above it.
    marks: Mapping[str, float] = field(default_factory=dict)
    #: Whether the labels are phrases, which are wrapped. Names are shortened instead.
    phrases: bool = False
    #: For a chart of changes, 1 if a rise is good and -1 if a fall is. Harm then points right.
    sign: int = 0

    @property
    def height(self) -> float:
        """The height in inches."""
        if self.phrases:
            return 0.72 + 0.27 * len(self.labels)
        tall = any("\n" in label for label in self.labels)
        return _MARGINS_HEIGHT + len(self.labels) * (_TALL_ROW_HEIGHT if tall else _ROW_HEIGHT)

    def draw(self) -> Figure:
        figure = page_wide(self.height)
        if len(panels := self._panels) == 1:
            self.draw_on(figure.add_subplot())
            return figure
        axes = list(figure.subplots(1, len(panels)))
        for ax, title in zip(axes, panels, strict=True):
            self._draw_panel(ax, title, labelled=ax is axes[0])
        share_scale(axes, "x")
        figure.supxlabel(self._axis_label)
        return figure

    def draw_on(self, ax: Axes) -> None:
        """Draw a chart of one panel on axes that are part of a larger figure."""
        ((title, rows),) = self._panels.items()
        self._draw_panel(ax, title, labelled=True)
        ax.set_xlabel(self._axis_label)
        right = ax.secondary_yaxis("right")
        right.set_ticks(range(len(rows)), [r.note if r.estimate else "" for r in rows], size=7.5)
        right.spines["right"].set_visible(False)
        right.tick_params(axis="y", length=0)

    @property
    def _axis_label(self) -> str:
        return f"{self.axis}   worse →" if self.sign else self.axis

    @property
    def _panels(self) -> Mapping[str, Sequence[Row]]:
        return self.rows if isinstance(self.rows, Mapping) else {"": self.rows}

    def _draw_panel(self, ax: Axes, title: str, *, labelled: bool) -> None:
        panels = len(self._panels)
        (_draw_bars if self.bars else _draw_points)(ax, self._panels[title])
        if self.limit is not None:
            _draw_line(ax, self.limit, self.limit_name, ORANGE, "--")
        for name, x in self.marks.items():
            _draw_line(ax, x, name, INK, ":")
        ax.set_title(short(title, max(80 // panels - 1, 9)))
        if self.bars or panels > 1:
            ax.locator_params(axis="x", nbins=6 if panels < 3 else 3 if panels < 6 else 2)
        labels = list(map(self._fitted, self.labels)) if labelled else []
        ax.set_yticks(range(len(labels)), labels, size=7.5, linespacing=1.1)
        ax.set_ylim(len(self.labels) - 0.5, -0.5)
        if self.sign > 0:
            ax.invert_xaxis()
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)

    def _fitted(self, label: str) -> str:
        if not self.phrases:
            return "\n".join(short(line, LONGEST_LABEL) for line in label.split("\n"))
        # An English phrase must stay in order although it begins with a name in Arabic or Hebrew.
        reverses = any(bidirectional(character) in ("R", "AL") for character in label)
        return "\N{LEFT-TO-RIGHT MARK}" * reverses + fill(short(label, 110), 64)


def _draw_bars(ax: Axes, rows: Sequence[Row]) -> None:
    ax.axvline(0, color=INK, lw=0.6)
    for y, row in enumerate(rows):
        if y % 2 == 0:
            ax.axhspan(y - 0.5, y + 0.5, color="#f5f6f8", lw=0, zorder=0)
        if estimate := row.estimate:
            ax.barh(y, estimate.value, 0.62, color=_COLOURS[row.tone][0])
            ax.hlines(y, estimate.low, estimate.high, color=INK, lw=0.9)
        elif row.note:
            place = ax.get_yaxis_transform()
            ax.text(0.5, y, row.note, transform=place, ha="center", va="center", color=ORANGE)
    ax.use_sticky_edges = False
    ax.xaxis.set_major_formatter(lambda x, _: f"{round(x, 10) + 0:g}".replace("-", "−"))


def _draw_points(ax: Axes, rows: Sequence[Row]) -> None:
    for y, row in enumerate(rows):
        if estimate := row.estimate:
            ax.hlines(y, estimate.low, estimate.high, color=_COLOURS[row.tone][1], lw=1.6)
            ax.plot(estimate.value, y, "o", color=_COLOURS[row.tone][1], ms=5)
    ax.grid(axis="y", color="#e1e5ea", lw=0.5)
    ax.set_axisbelow(True)


def _draw_line(ax: Axes, x: float, name: str, colour: str, style: str) -> None:
    ax.axvline(x, color=colour, ls=style, lw=0.9)
    if name:
        place = (x, 1), (0, 2), ("data", "axes fraction"), "offset points"
        ax.annotate(name, *place, color=colour, ha="center", va="bottom")
