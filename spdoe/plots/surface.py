"""Contours of a fitted response surface."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import NullLocator
from scipy.spatial import ConvexHull

from spdoe.analysis.effects import ResponseModel
from spdoe.design.factors import Factor
from spdoe.plots.style import GREY, INK, panels, shades, short


def contours(
    chosen: Mapping[str, tuple[ResponseModel, tuple[int, int]]], factors: Sequence[Factor]
) -> Figure:
    """Draw each fit over two factors, the others at their centre, only where the plan has been."""
    figure, axes = panels(list(chosen), 3, 2.2)
    for ax, (model, pair) in zip(axes, chosen.values(), strict=True):
        draw_contours(ax, model.predict, model.coded, pair, np.zeros(len(factors)), factors)
    return figure


def draw_contours(
    ax: Axes,
    predict: Callable[[np.ndarray], np.ndarray],
    coded: np.ndarray,
    pair: tuple[int, int],
    held: np.ndarray,
    factors: Sequence[Factor],
) -> None:
    runs = coded[:, pair]
    x, y = np.meshgrid(*np.linspace(runs.min(axis=0), runs.max(axis=0), 41).T)
    points = np.tile(held, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    fitted = predict(points).reshape(x.shape)

    hull = ConvexHull(runs)
    outline = Polygon(runs[hull.vertices], fill=False, edgecolor=GREY, lw=0.6)
    ax.add_patch(outline)
    # Lines are cut a little outside the plan so that their labels fall inside the panel.
    outside = (points[:, pair] @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1)
    near = np.ma.masked_where(outside.reshape(x.shape) > 0.1, fitted)
    if np.ptp(near) > 1e-9:
        filled = ax.contourf(x, y, near, 7, cmap=shades())
        filled.set_clip_path(outline)
        inside = np.ma.masked_where(outside.reshape(x.shape) > 0, fitted)
        lines = ax.contour(x, y, inside, filled.levels, colors=INK, linewidths=0.5)
        ax.clabel(lines, fontsize=6.5, fmt="%g", inline_spacing=2)
    ax.plot(*runs.T, "o", mfc="white", mec=INK, ms=3.5, clip_on=False)
    for axis, i, values in zip((ax.xaxis, ax.yaxis), pair, runs.T, strict=True):
        ticks = np.unique(values)
        ticks = ticks if len(ticks) <= 5 else ticks[np.linspace(0, len(ticks) - 1, 5, dtype=int)]
        labels = [factors[i].setting(tick) for tick in ticks]
        axis.set_ticks(ticks, [f"{v:.4g}" if isinstance(v, float) else str(v) for v in labels])
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(short(factors[i].name, 24) + (" (log scale)" if factors[i].log else ""))
    ax.tick_params(axis="x", labelrotation=45)
    ax.use_sticky_edges = False
    ax.margins(0.04)
