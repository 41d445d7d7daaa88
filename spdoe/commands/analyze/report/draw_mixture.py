"""A mixture's response, as a trace plot of each component and a ternary plot of three."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from scipy.spatial import ConvexHull

from spdoe.analysis.blends import trace
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fitted import Fitted
from spdoe.commands.analyze.report.drawing import mark_best
from spdoe.design.polytope import Polytope
from spdoe.plots.style import GOLD, GREY, INK, key, legend, panels, series, short
from spdoe.plots.surface import draw_shading

#: Where the triangle's three corners lie on the page.
_CORNERS = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]])
_STEPS = 81


def _section(analysis: Analysis, shown: Sequence[int], at: np.ndarray) -> Polytope:
    """Return the feasible region of three components, with every other factor held at ``at``."""
    space = analysis.space
    assert space is not None
    whole, free = space.region, np.isin(space.tied, shown)
    held, moving = at[space.tied][~free], np.abs(whole.sides[:, free]).sum(axis=1) > 0
    return replace(
        whole,
        sides=whole.sides[moving][:, free],
        limits=(whole.limits - whole.sides[:, ~free] @ held)[moving],
        plane=whole.plane[:, free],
        level=whole.level - whole.plane[:, ~free] @ held,
    )


def has_room(analysis: Analysis, shown: Sequence[int], at: np.ndarray) -> bool:
    """Tell whether three components can vary while the other factors are held."""
    return len(shown) == 3 and _section(analysis, shown, at).inner_point is not None


def blends(analysis: Analysis, fit: Fitted, shown: Sequence[int], at: np.ndarray) -> Figure:
    ternary = has_room(analysis, shown, at)
    titles = ["Trace plot", "Contours"] if ternary else ["Trace plot"]
    figure, axes = panels(titles, 2, 2.3 + (0.8 if ternary else 0))
    if ternary and (grid := axes[0].get_gridspec()):
        grid.set_width_ratios([2, 3])
    keys = _traces(axes[0], analysis, fit)
    if ternary:
        _ternary(axes[1], analysis, fit, list(shown), at)
        keys.append(key("runs", INK, "o", mfc="white"))
        if analysis.optimum and at is analysis.optimum.coded:
            keys.append(key("best blend", GOLD, "*", ms=8, mec=INK, mew=0.5))
    legend(figure, keys)
    return figure


def _traces(ax: Axes, analysis: Analysis, fit: Fitted) -> list[Line2D]:
    components, centre = analysis.coding.components, analysis.held
    styles = zip(components, series(len(components)), cycle(("-", "--", "-.", ":")), strict=False)
    for i, (colour, marker), style in styles:
        factor, points = analysis.factors[i], trace(fit.model, i, centre, 41)
        ax.plot(
            factor.natural(points[:, i]) - factor.natural(centre[i]), fit.mean(points),
            color=colour, ls=style, marker=marker, markevery=[0, -1], label=short(factor.name, 20),
        )  # fmt: skip
    lines = list(ax.lines)
    ax.axvline(0, color=GREY, lw=0.6, zorder=0)
    ax.set(xlabel="Change from the centre blend", ylabel=short(fit.name, 34))
    return lines


def _ternary(ax: Axes, analysis: Analysis, fit: Fitted, shown: list[int], at: np.ndarray) -> None:
    """Draw the contours in the smallest upright triangle that holds the feasible region."""
    assert analysis.space is not None
    middle, half = (part[shown] for part in analysis.space.scales)
    amounts = middle + half * _section(analysis, shown, at).vertices
    minimums = amounts.min(axis=0)
    free_amount = amounts[0].sum() - minimums.sum()

    def to_page(natural: np.ndarray) -> np.ndarray:
        return (natural - minimums) / free_amount @ _CORNERS

    corners = to_page(amounts)
    hull = ConvexHull(corners)
    outline = Polygon(corners[hull.vertices], fill=False, edgecolor=INK, lw=0.7, zorder=2)
    ax.add_patch(Polygon(_CORNERS, facecolor="#f1f2f4", edgecolor=GREY, lw=0.6, zorder=0))
    ax.add_patch(outline)
    x, y = np.meshgrid(*np.linspace(corners.min(axis=0), corners.max(axis=0), _STEPS).T)
    grid = np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])
    weights = np.linalg.solve(np.vstack([_CORNERS.T, np.ones(3)]), grid.T).T
    points = np.tile(at, (x.size, 1))
    points[:, shown] = (minimums + free_amount * weights - middle) / half
    fitted = np.ma.masked_invalid(fit.mean(points)).reshape(x.shape)
    beyond = (grid @ hull.equations.T).max(axis=1).reshape(x.shape)
    draw_shading(
        ax, x, y, fitted, beyond / (2 * np.ptp(corners, axis=0).max() / _STEPS), outline, 7
    )

    runs = middle + half * analysis.coded[:, shown]
    in_plane = np.abs(runs.sum(axis=1) - amounts[0].sum()) < 0.02 * free_amount
    spots = to_page(runs[in_plane & (runs >= minimums - 0.02 * free_amount).all(axis=1)])
    ax.plot(*spots.T, "o", mfc="white", mec=INK, ms=3.5, clip_on=False, zorder=4)
    if analysis.optimum and at is analysis.optimum.coded:
        mark_best(ax, to_page(middle + half * at[shown]))
    for j, (corner, lift) in enumerate(zip(_CORNERS, (1, -1, -1), strict=True)):
        name = short(analysis.factors[shown[j]].name, 18)
        text = (
            f"{name} = {minimums[j] + free_amount:.3g}\n(least {round(minimums[j], 9) + 0.0:.3g})"
        )
        ax.annotate(text, corner, (0, 5 * lift), textcoords="offset points", ha="center",
                    va="bottom" if lift > 0 else "top", fontsize=7)  # fmt: skip
    ax.set(xlim=(-0.2, 1.2), ylim=(-0.15, 1.02), aspect="equal")
    ax.set_axis_off()
