"""Memberships in the simplex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.plots.style import GREY, INK, key, legend, panels, series, short

#: As a share of the polygon's width.
_JITTER = 0.05
_OPEN: dict[str, Any] = {"mfc": "none", "ms": 2.4, "mew": 0.4, "rasterized": True}
_FILLED: dict[str, Any] = {"mec": INK, "ms": 2.7, "mew": 0.35, "rasterized": True}


@dataclass(frozen=True)
class Cloud:
    title: str
    note: str
    memberships: np.ndarray
    truth: np.ndarray
    assigned: np.ndarray


def view(classes: int, most: int) -> tuple[Callable[..., Figure], str]:
    """Return the drawing that suits so many classes, and how to read it."""
    if classes == 2:
        return line, "An end is certainty and the middle no idea. Marks are spread out vertically."
    if classes > most:
        return confidence, (
            "With so many classes, only the membership in the assigned class is shown. Marks are "
            "spread out vertically."
        )
    borders = (
        ", and the dashed lines are the borders between classes"
        if classes == 3
        else ". A mark is the memberships' mean of the corners, so only one near a corner is "
        "unambiguous"
    )
    return polygons, (
        f"A corner is certainty, the centre no idea{borders}. Marks are jittered a little, to show "
        "where they pile up."
    )


def polygons(clouds: Sequence[Cloud], classes: Sequence[str]) -> Figure:
    """Draw memberships among a corner for each class. With three, that is the simplex itself."""
    count = len(classes)
    figure, axes = panels([cloud.title for cloud in clouds], 4, 1.55 + 0.2 * (count > 3), even=True)
    angles = 2 * np.pi * (np.arange(count) - 0.5) / count - np.pi / 2
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    corners /= np.ptp(corners[:, 0])
    low, high = corners[:, 1].min(), corners[:, 1].max()
    for ax, cloud in zip(axes, clouds, strict=True):
        ax.fill(*corners.T, fill=False, edgecolor=GREY, lw=0.7)
        for middle in (corners + np.roll(corners, 1, axis=0)) / 2 if count == 3 else ():
            ax.plot([0, middle[0]], [0, middle[1]], color=GREY, lw=0.5, ls="--")
        _marks(ax, cloud.memberships @ corners + _jitter(len(cloud.truth)), cloud, count)
        for c, (x, y) in enumerate(corners):
            # More than four names would collide, so the legend gives them by number.
            name, out = (
                (short(classes[c], 10), [0, np.sign(y)]) if count < 5 else (c + 1, 2 * corners[c])
            )
            ax.text(
                x + 0.13 * out[0], y + 0.13 * out[1], str(name), ha="center", va="center", size=7
            )
        ax.text(0, low - 0.33, cloud.note, ha="center", va="center", size=7)
        ax.set(xlim=(-0.68, 0.68), ylim=(low - 0.44, high + 0.19), aspect="equal")
        ax.set_axis_off()
    _legend(figure, classes, numbered=count > 4)
    return figure


def line(clouds: Sequence[Cloud], classes: Sequence[str]) -> Figure:
    """Draw two classes' memberships along the line between them, a lane for each true class."""
    figure, axes = _lanes(clouds)
    for ax, cloud in zip(axes, clouds, strict=True):
        ax.axvline(0.5, color=GREY, lw=0.5, ls="--")
        _marks(ax, np.column_stack([cloud.memberships[:, 1], _spread(cloud.truth)]), cloud, 2)
    figure.supxlabel(f"Scaled membership in {short(classes[1], 40)}")
    _legend(figure, classes, numbered=False)
    return figure


def confidence(clouds: Sequence[Cloud], classes: Sequence[str]) -> Figure:
    """Draw the one membership given for each row, a lane for the right and one for the wrong."""
    figure, axes = _lanes(clouds)
    (blue, circle), (orange, square) = series(2)
    for ax, cloud in zip(axes, clouds, strict=True):
        right = cloud.truth == cloud.assigned
        points = np.column_stack([cloud.memberships[:, 0], _spread(right)])
        ax.plot(*points[right].T, circle, mec=blue, **_OPEN)
        ax.plot(*points[~right].T, square, mfc=orange, **_FILLED)
    figure.supxlabel(f"Scaled membership in the assigned class, of {len(classes):,}")
    keys = [
        key("assigned rightly", blue, circle, mfc="none"),
        key("wrongly", INK, square, mfc=orange),
    ]
    legend(figure, keys)
    return figure


def _lanes(clouds: Sequence[Cloud]) -> tuple[Figure, list[Axes]]:
    figure, axes = panels([cloud.title for cloud in clouds], 4, 1.45, even=True)
    for ax, cloud in zip(axes, clouds, strict=True):
        ax.set(xlim=(-0.04, 1.04), ylim=(-0.5, 1.5), xticks=[0, 0.5, 1], yticks=[])
        ax.set_xlabel(cloud.note, size=7)
        ax.spines.left.set_visible(False)
    return figure, axes


def _spread(lanes: np.ndarray) -> np.ndarray:
    return lanes + np.random.default_rng(0).uniform(-0.4, 0.4, len(lanes))


def _marks(ax: Axes, points: np.ndarray, cloud: Cloud, classes: int) -> None:
    wrong = cloud.truth != cloud.assigned
    for c, (colour, marker) in enumerate(series(classes)):
        ax.plot(*points[(cloud.truth == c) & ~wrong].T, marker, mec=colour, **_OPEN)
        ax.plot(*points[(cloud.truth == c) & wrong].T, marker, mfc=colour, zorder=3, **_FILLED)


def _legend(figure: Figure, classes: Sequence[str], *, numbered: bool) -> None:
    keys = [
        key((f"{c + 1}: " if numbered else "truly ") + short(name, 14), *look, mfc="none")
        for c, (name, look) in enumerate(zip(classes, series(len(classes)), strict=True))
    ]
    legend(figure, [*keys, key("filled: assigned wrongly", INK, "o", mfc=GREY)])


def _jitter(count: int) -> np.ndarray:
    """Spread rows over a small disc, so that equal memberships show as a pile and not one mark."""
    radius, angle = np.random.default_rng(0).random((2, count)) * [[1], [2 * np.pi]]
    return _JITTER * np.sqrt(radius)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
