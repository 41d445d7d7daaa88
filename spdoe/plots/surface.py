"""Contours of a fitted response surface."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.spatial import ConvexHull

from spdoe.analysis.effects import ResponseModel
from spdoe.design.factors import Factor
from spdoe.plots.style import GREY, INK, panels, shades, short

_STEPS, _FLAT = 41, 1e-9
#: The shading is cut this far outside the plan, so that it reaches the outline everywhere.
_MARGIN = 0.1


def contours(
    models: Mapping[str, ResponseModel],
    coded: np.ndarray,
    pair: tuple[int, int],
    held: np.ndarray,
    factors: Sequence[Factor],
    shown: Sequence[str],
) -> Figure:
    """Draw the ``shown`` models over two factors, on a colour scale that covers all ``models``.

    ``coded`` holds the plan's runs. Nothing is drawn outside their convex hull.
    """
    points, outside = _grid(coded, pair, held)
    values = [model.predict(points[outside <= _MARGIN]) for model in models.values()]
    levels = np.asarray(MaxNLocator(12).tick_values(np.min(values), np.max(values)))
    figure, axes = panels(shown, 3, 2.2)
    for ax, label in zip(axes, shown, strict=True):
        draw_contours(ax, models[label].predict, coded, pair, held, factors, levels)
    if np.ptp(values) > _FLAT:
        scale = ScalarMappable(BoundaryNorm(levels, shades().N), shades())
        figure.colorbar(scale, ax=axes, aspect=25, format="%g")
    return figure


def _grid(
    coded: np.ndarray, pair: tuple[int, int], held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points of a square grid, and how far each lies outside the runs' convex hull."""
    runs = coded[:, pair]
    x, y = np.meshgrid(*np.linspace(runs.min(axis=0), runs.max(axis=0), _STEPS).T)
    points, sides = np.tile(held, (x.size, 1)), ConvexHull(runs).equations
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    return points, (points[:, pair] @ sides[:, :2].T + sides[:, 2]).max(axis=1)


def draw_contours(
    ax: Axes,
    predict: Callable[[np.ndarray], np.ndarray],
    coded: np.ndarray,
    pair: tuple[int, int],
    held: np.ndarray,
    factors: Sequence[Factor],
    levels: np.ndarray | int = 7,
) -> None:
    runs, (points, outside) = coded[:, pair], _grid(coded, pair, held)
    x, y = points[:, pair].T.reshape(2, _STEPS, _STEPS)
    fitted = predict(points).reshape(x.shape)

    outline = Polygon(runs[ConvexHull(runs).vertices], fill=False, edgecolor=GREY, lw=0.6)
    ax.add_patch(outline)
    draw_shading(ax, x, y, fitted, outside.reshape(x.shape) / _MARGIN, outline, levels)
    ax.plot(*runs.T, "o", mfc="white", mec=INK, ms=3.5, clip_on=False)
    for axis, i, values in zip((ax.xaxis, ax.yaxis), pair, runs.T, strict=True):
        ticks = np.unique(values)
        ticks = ticks if len(ticks) <= 5 else ticks[np.linspace(0, len(ticks) - 1, 5, dtype=int)]
        if np.diff(ticks).min() < 0.08 * np.ptp(ticks):
            ticks = np.linspace(ticks[0], ticks[-1], 3)
        labels = [factors[i].setting(tick) for tick in ticks]
        axis.set_ticks(ticks, [f"{v:.4g}" if isinstance(v, float) else str(v) for v in labels])
        axis.set_minor_locator(NullLocator())
        axis.set_label_text(short(factors[i].name, 24) + (" (log scale)" if factors[i].log else ""))
    if sum(len(label.get_text()) + 1 for label in ax.get_xticklabels()) > 16:
        ax.tick_params(axis="x", labelrotation=45)
    ax.use_sticky_edges = False
    ax.margins(0.04)


def draw_shading(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    fitted: np.ndarray,
    beyond: np.ndarray,
    outline: Polygon,
    levels: np.ndarray | int,
) -> None:
    """Draw labelled contours within an outline.

    ``beyond`` is each point's distance outside the outline, in a unit that is at least one grid
    step long.
    """
    near = np.ma.masked_where(beyond > 1, fitted)
    if np.ptp(near) > _FLAT:
        filled = ax.contourf(x, y, near, levels, cmap=shades())
        filled.set_clip_path(outline)
        inside = np.ma.masked_where(beyond > 0, fitted)
        lines = ax.contour(x, y, inside, filled.levels, colors=INK, linewidths=0.5)
        ax.clabel(lines, fontsize=6.5, fmt="%g", inline_spacing=2)
