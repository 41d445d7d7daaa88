"""Draw memberships in the simplex.

Two classes give a line, three a triangle and four a tetrahedron. With more, each class gets a
horizontal strip, called a lane.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from spdoe.plots.style import GREY, INK, key, legend, panels, series, short
from spdoe.simulate.splits import ranks_within

#: The number of rows sampled for drawing, and the number up to which a rare class is topped up.
MOST_MARKS, _MIN_MARKS_PER_CLASS = 1000, 10
_MAX_LANES = 16
#: The jitter's radius in a corner, as a share of the simplex's width. It shrinks near the borders.
_JITTER = 0.045
_CORNERS = {
    3: np.array([[-0.5, 0], [0.5, 0], [0, 0.866]]),
    # The tetrahedron is projected so that its corners, edges and centre do not hide each other.
    4: np.array([[-0.5, 0.13], [0.2, -0.08], [0.5, 0.33], [-0.06, 0.87]]),
}
_OPEN: dict[str, Any] = {"mfc": "none", "ms": 2.6, "mew": 0.45}
_FILLED: dict[str, Any] = {"mec": INK, "ms": 2.9, "mew": 0.35, "zorder": 3}
_RING: dict[str, Any] = {"marker": "o", "mfc": "none", "mec": INK, "ms": 5.5, "mew": 0.45}
_BORDER: dict[str, Any] = {"color": GREY, "lw": 0.5, "ls": "--"}
_RATE_MARK: dict[str, Any] = {"marker": "|", "mec": INK, "ms": 8, "mew": 1.4}


@dataclass(frozen=True)
class Cloud:
    """The memberships that one panel shows, with each row's true and assigned class."""

    title: str
    note: str
    classes: Sequence[str]
    #: A column per class. With more than four classes it may instead be a single column, the
    #: membership in the assigned class.
    memberships: np.ndarray
    truth: np.ndarray
    assigned: np.ndarray
    #: Whether these are all the rows tested, so that their local correctness rates can be shown.
    whole: bool = False
    #: Whether scaling moved each row out of its assigned class's region.
    moved: np.ndarray | None = None

    def local_rates(self) -> list[float]:
        regions = (self.truth[self.assigned == c] == c for c in range(len(self.classes)))
        return [float(right.mean()) if len(right) else np.nan for right in regions]


def meaning(classes: int) -> str:
    """Return the caption that explains the plot for this number of classes."""
    if classes > 4:
        return "Each lane holds the rows assigned to one class, at their membership in it." + (
            f" These are the {_MAX_LANES} fullest lanes." if classes > _MAX_LANES else ""
        )
    if classes == 2:
        return (
            "Each end means certainty of one class, and the middle is the border between them. "
            "Each true class has its own level."
        )
    depth_note = (
        " The tetrahedron is seen from one side, so marks inside it can seem nearer than they are."
        if classes == 4
        else ""
    )
    return (
        "A corner means certainty of one class, the centre means equal probabilities, and the "
        "dashed lines are the borders between "
        f"classes.{depth_note} Marks are jittered a little, to show where they pile up."
    )


def _height(classes: int) -> float:
    if classes > 4:
        return 0.75 + 0.135 * min(classes, _MAX_LANES)
    return 2.05 - (0.55 if classes == 2 else 0)


def rows_on_a_page(classes: int) -> int:
    return min(int(8.2 / _height(classes)), 4)


def gallery(clouds: Sequence[Cloud], columns: int) -> Figure:
    """Draw clouds of the same classes side by side, under one legend."""
    height = _height(len(clouds[0].classes))
    height *= 1.5 if columns == 2 and len(clouds[0].classes) in _CORNERS else 1
    height *= 1.1 if clouds[0].whole and len(clouds) <= 3 * columns else 1  # for the local rates
    figure, axes = panels([cloud.title for cloud in clouds], columns, height, even=True)
    keys = [draw(ax, cloud) for ax, cloud in zip(axes, clouds, strict=True)]
    legend(figure, max(keys, key=len))
    figure.set_layout_engine("constrained", h_pad=0.07)
    return figure


def draw(ax: Axes, cloud: Cloud) -> list[Line2D]:
    """Draw a cloud, and return the entries for its legend."""
    count, rng = len(cloud.classes), np.random.default_rng(0)
    order = rng.permutation(len(cloud.truth))
    class_minimum = ranks_within(cloud.truth, order) < min(
        _MIN_MARKS_PER_CLASS, MOST_MARKS // count
    )
    rows = np.flatnonzero((order < MOST_MARKS) | class_minimum)
    view = _lane_view if count > 4 else _line_view if count == 2 else _polygon_view
    points = view(ax, cloud, rows, rng)
    ax.set_xlabel(cloud.note, size=7)

    truth, wrong = cloud.truth[rows], (cloud.truth != cloud.assigned)[rows]
    kinds = wrong.astype(int) if count > 4 else truth
    styles = series(2 if count > 4 else count)
    for c, (colour, marker) in enumerate(styles):
        ax.plot(*points[(kinds == c) & ~wrong].T, marker, mec=colour, **_OPEN)
        ax.plot(*points[(kinds == c) & wrong].T, marker, mfc=colour, **_FILLED)
    if count > 4:
        keys = [
            key("assigned correctly", *styles[0], mfc="none"),
            key("wrongly", *styles[1], mec=INK),
        ]
        if cloud.whole:
            keys.append(key("share correct", INK, **_RATE_MARK))
    else:
        names = (f"truly {short(name, 14)}" for name in cloud.classes)
        keys = [key(name, *style, mfc="none") for name, style in zip(names, styles, strict=True)]
        keys.append(key("filled: assigned wrongly", INK, "o", mfc=GREY))
    if cloud.moved is not None and cloud.moved[rows].any():
        ax.plot(*points[cloud.moved[rows]].T, ls="none", zorder=2.5, **_RING)
        keys.append(key("moved by scaling", INK, **_RING))
    return keys


def _class_labels(cloud: Cloud, width: int, separator: str) -> list[str]:
    names = [short(name, width) for name in cloud.classes]
    if not cloud.whole:
        return names
    rates = ("CR –" if np.isnan(rate) else f"CR {rate:.2f}" for rate in cloud.local_rates())
    return [separator.join(pair) for pair in zip(names, rates, strict=True)]


def _hide_axes(ax: Axes) -> None:
    ax.spines[:].set_visible(False)
    ax.set(xticks=[], yticks=[])


def _line_view(ax: Axes, cloud: Cloud, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    _hide_axes(ax)
    ax.spines.bottom.set_visible(True)
    ax.plot([0.5, 0.5], [-0.5, 2], **_BORDER)
    for x, side, name in zip(
        (0, 1), ("left", "right"), _class_labels(cloud, 11, "\n"), strict=True
    ):
        ax.text(x, 1.55, name, ha=side, va="bottom", size=7)
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.5, 2.3), xticks=[0, 0.5, 1])
    levels = cloud.truth[rows] + rng.uniform(-0.4, 0.4, len(rows))
    return np.column_stack([cloud.memberships[rows, 1], levels])


def _polygon_view(ax: Axes, cloud: Cloud, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    corners = _CORNERS[len(cloud.classes)]
    _hide_axes(ax)
    for edge in combinations(corners, 2):
        ax.plot(*np.transpose(edge), color=GREY, lw=0.7)
    # The class borders run from each face's centre to the midpoints of its edges, and to the
    # centre of the whole simplex.
    for face in combinations(corners, 3):
        for end in (*np.mean(list(combinations(face, 2)), axis=1), corners.mean(axis=0)):
            ax.plot(*np.transpose([np.mean(face, axis=0), end]), **_BORDER)
    below = (0, -0.08, "center", "top")
    places = [below, below, (0.08, 0.07, "center", "bottom"), (0, 0.09, "center", "bottom")]
    places = places if len(corners) == 4 else [below, below, places[3]]
    for (x, y), name, (dx, dy, ha, va) in zip(
        corners, _class_labels(cloud, 11, "\n"), places, strict=True
    ):
        ax.text(x + dx, y + dy, name, ha=ha, va=va, size=7)
    room = 0.17 + (0.13 if cloud.whole else 0)
    ax.set(xlim=(-0.74, 0.8), ylim=(corners[:, 1].min() - room, 0.87 + room), aspect="equal")
    values = cloud.memberships[rows].astype(float)
    radius = _JITTER * values.max(axis=1) ** 2 * np.sqrt(rng.random(len(rows)))
    angle = rng.uniform(0, 2 * np.pi, len(rows))
    return values @ corners + (radius * [np.cos(angle), np.sin(angle)]).T


def _lane_view(ax: Axes, cloud: Cloud, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sizes = np.bincount(cloud.assigned, minlength=len(cloud.classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_LANES])
    lane = np.full(len(sizes), np.nan)
    lane[shown] = np.arange(len(shown))
    ax.set_yticks(lane[shown], [short(cloud.classes[c], 10) for c in shown], parse_math=False)
    ax.set(xlim=(-0.04, 1.04), ylim=(len(shown) - 0.5, -0.5), xticks=[0, 0.5, 1])
    ax.hlines(lane[shown][1:] - 0.5, -0.04, 1.04, color=GREY, lw=0.25)
    if cloud.whole:
        ax.plot(cloud.local_rates(), lane, ls="none", zorder=4, **_RATE_MARK)
    assigned = cloud.assigned[rows]
    membership = cloud.memberships[rows, assigned if cloud.memberships.shape[1] > 1 else 0]
    return np.column_stack([membership, lane[assigned] + rng.uniform(-0.33, 0.33, len(rows))])
