"""Memberships in the simplex."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from spdoe.plots.style import GREY, INK, key, legend, panels, series, short

#: As a share of the triangle's side.
JITTER = 0.05


@dataclass(frozen=True)
class Cloud:
    title: str
    note: str
    memberships: np.ndarray
    truth: np.ndarray
    assigned: np.ndarray


def triangles(clouds: Sequence[Cloud], classes: Sequence[str]) -> Figure:
    """Draw three classes' memberships: a corner is certainty, the centre is no idea."""
    figure, axes = panels([cloud.title for cloud in clouds], 4, 1.55, even=True)
    corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
    looks = series(len(classes))
    for ax, cloud in zip(axes, clouds, strict=True):
        ax.fill(*corners.T, fill=False, edgecolor=GREY, lw=0.7)
        for middle in (corners + np.roll(corners, 1, axis=0)) / 2:
            ax.plot(*np.column_stack([middle, corners.mean(axis=0)]), color=GREY, lw=0.5, ls="--")
        points = cloud.memberships @ corners + _jitter(len(cloud.truth))
        wrong = cloud.truth != cloud.assigned
        for c, (colour, marker) in enumerate(looks):
            right = points[(cloud.truth == c) & ~wrong]
            ax.plot(*right.T, marker, mec=colour, mfc="none", ms=2.4, mew=0.4, rasterized=True)
        for c, (colour, marker) in enumerate(looks):
            missed = points[(cloud.truth == c) & wrong]
            ax.plot(*missed.T, marker, mec=INK, mfc=colour, ms=2.7, mew=0.35, rasterized=True)
        for (x, y), name in zip(corners, classes, strict=True):
            ax.text(
                x, y + (0.13 if y else -0.14), short(name, 10), ha="center", va="center", size=7
            )
        ax.text(0.5, -0.33, cloud.note, ha="center", va="center", size=7)
        ax.set(xlim=(-0.1, 1.1), ylim=(-0.44, 1.05), aspect="equal")
        ax.set_axis_off()
    keys = [
        key(f"true class {short(name, 14)}", colour, marker, mfc="none")
        for name, (colour, marker) in zip(classes, looks, strict=True)
    ]
    legend(figure, [*keys, key("filled: assigned wrongly", INK, "o", mfc=GREY)])
    return figure


def _jitter(count: int) -> np.ndarray:
    """Spread rows over a small disc, so that equal memberships show as a pile and not one mark."""
    radius, angle = np.random.default_rng(0).random((2, count)) * [[1], [2 * np.pi]]
    return JITTER * np.sqrt(radius)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
