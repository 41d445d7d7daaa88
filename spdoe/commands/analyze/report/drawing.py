"""The figures for one response of an experiment. They reuse the panels of screening reports."""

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
from spdoe.analysis.checks import POWERS
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.design.factors import Factor
from spdoe.design.polytope import Polytope
from spdoe.design.space import Space
from spdoe.plots.effects import (
    draw_half_normal,
    draw_pareto,
    draw_quantiles,
    draw_residuals,
    pareto_keys,
)
from spdoe.plots.means import draw_lines
from spdoe.plots.style import BLUE, GOLD, GREY, INK, key, legend, panels, series, short
from spdoe.plots.surface import draw_contours, draw_shading

MOST_BARS, MOST_LINES = 15, 8


def ranking(fit: Fitted) -> Figure:
    """Draw the Pareto chart and, for a plan without repeats, the half-normal plot."""
    model, lenths, name = fit.model, fit.model.lenths, short(fit.response.fitted_name, 30)
    count = min(MOST_BARS, len(model.terms))
    titles = ["Pareto chart", *(f"{x} contrasts" if x else "Half-normal plot" for x in lenths)]
    figure, axes = panels(
        titles, len(titles), max(0.5 + 0.13 * count, 1.9 if lenths else 0), even=True
    )
    effects = [replace(e, p_adjusted=model.tests[term].p) for term, e in model.effects.items()]
    unsigned = [term for term, at in model.plan.places.items() if len(at) > 1]
    goal = fit.response.goal
    sign = {"maximize": 1, "minimize": -1}.get(goal.direction, 0) if goal else 0
    sign *= -1 if fit.response.power < 0 else 1
    used = draw_pareto(axes[0], effects, model.coding.spell, count, sign, unsigned)
    axes[0].set_xlabel(f"Size of the effect on {name}")
    for ax, lenth in zip(axes[1:], lenths.values(), strict=True):
        points = sorted(
            (abs(value), abs(value) > lenth.margin, model.coding.spell(term) if term else "")
            for term, value in lenth.effects
        )
        named = min(max(sum(point[1] for point in points), 2), 7)
        draw_half_normal(ax, points, lenth.pse, named)
        ax.set(xlabel="Half-normal quantile", ylabel="Size of the contrast")
    keys = pareto_keys(name, used)
    if model.errors != "none":
        legend(figure, keys)
    return figure


def level_label(factor: Factor, coded: float, width: int = 14) -> str:
    value = factor.setting(coded)
    if not factor.numeric and max(map(len, factor.levels)) > width:
        # Drop the prefix and suffix that all levels share, since they do not tell the levels apart.
        head, tail = (
            _common_prefix_length([x[::direction] for x in factor.levels]) for direction in (1, -1)
        )
        value = (
            ("…" if head > 0 else "") + value[head : len(value) - tail] + ("…" if tail > 0 else "")
        )
    return short(f"{value:.4g}" if isinstance(value, float) else str(value), width)


def _common_prefix_length(texts: Sequence[str]) -> int:
    return next(
        (i for i, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1), 0
    )


def profiles(analysis: Analysis, fit: Fitted, shown: Sequence[int], at: np.ndarray) -> Figure:
    """Draw the prediction along each factor, with the other factors held at ``at``."""
    factors, region = analysis.factors, analysis.covered
    figure, axes = panels([factors[i].name for i in shown], 4, 1.35)
    for ax, i in zip(axes, shown, strict=True):
        factor, ends = factors[i], (region.low[i], region.high[i])
        x = np.linspace(*ends, 41) if factor.numeric else factor.codes
        points = np.tile(at, (len(x), 1))
        points[:, i] = x
        predicted = np.nan_to_num(fit.predict(points, flat=True), nan=np.nan, posinf=np.nan)
        if analysis.space:
            predicted[analysis.space.slack(points) < -1e-6] = np.nan
        mean, low, high = predicted.T[:3]
        if factor.numeric:
            ax.fill_between(x, low, high, color="#cfe6f5", lw=0)
            ax.plot(x, mean, color=BLUE)
            ticks = np.array([-1, factor.reachable(0), 1])
        else:
            ax.vlines(x, low, high, color=BLUE, lw=0.8)
            ax.plot(x, mean, "o", color=BLUE)
            ticks = x
            ax.margins(x=0.25)
        labels = [level_label(factor, tick, 12) for tick in ticks]
        slanted = sum(len(label) + 1 for label in labels) > 24
        ax.set_xticks(
            ticks, labels, rotation=40 if slanted else 0, ha="right" if slanted else "center"
        )
        if analysis.optimum:
            ax.axvline(at[i], color=INK, lw=0.8, ls="--", zorder=0)
    _one_scale(axes)
    figure.supylabel(short(fit.name, 34 if len(shown) > 4 else 14))
    return figure


def _one_scale(axes: Sequence[Axes]) -> None:
    limits = np.array([ax.get_ylim() for ax in axes])
    for ax in axes:
        ax.set_ylim(limits.min(), limits.max())


def interactions(fit: Fitted, pairs: Sequence[tuple[int, ...]]) -> Figure:
    """Draw the fitted means over two factors' levels, averaged over the other factors."""
    model, factors = fit.model, fit.model.coding.factors
    most = min(max(len(factors[i].levels) for pair in pairs for i in pair), MOST_LINES)
    figure, axes = panels([model.coding.spell(pair) for pair in pairs], 3, 1.5 + 0.125 * most)
    for ax, pair in zip(axes, pairs, strict=True):
        along, across = sorted(
            pair, key=lambda i: (not factors[i].numeric, -len(factors[i].levels))
        )
        ticks, lines = factors[along].codes, {}
        if (along, along) in model.terms and len(ticks) == 2:
            ticks = np.array([-1, factors[along].reachable(0), 1])
        for code in factors[across].codes[:MOST_LINES]:
            points = np.full((len(ticks), len(factors)), np.nan)
            points[:, along], points[:, across] = ticks, code
            label = f"{short(factors[across].name, 16)} {level_label(factors[across], code)}"
            lines[label] = [model.estimate(row) for row in model.rows(points)]
        labels = [level_label(factors[along], x, max(36 // len(ticks), 3)) for x in ticks]
        draw_lines(ax, lines, labels, factors[along].name)
    figure.supylabel(short(fit.response.fitted_name, 24))
    return figure


def contours(
    analysis: Analysis, chosen: Sequence[tuple[Fitted, tuple[int, int]]], at: np.ndarray
) -> Figure:
    figure, axes = panels([fit.name for fit, _ in chosen], 2 if len(chosen) == 4 else 3, 2.2)
    for ax, (fit, pair) in zip(axes, chosen, strict=True):

        def predict(points: np.ndarray, fit: Fitted = fit) -> np.ndarray:
            return np.ma.masked_invalid(fit.mean(points))

        draw_contours(ax, predict, analysis.meant, pair, at, analysis.factors)
        if analysis.space:
            _shade_forbidden(ax, analysis.space, pair, at)
        if analysis.optimum:
            mark_best(ax, at[list(pair)])
    keys = [key("runs", INK, "o", mfc="white")]
    if analysis.optimum:
        keys.append(key("best settings", GOLD, "*", ms=8, mec=INK, mew=0.5))
    legend(figure, keys)
    return figure


def mark_best(ax: Axes, place: np.ndarray) -> None:
    ax.plot(*place, "*", color=GOLD, mec=INK, mew=0.5, ms=11, clip_on=False, zorder=5)


def _shade_forbidden(ax: Axes, space: Space, pair: tuple[int, int], at: np.ndarray) -> None:
    """Grey out the settings of two factors that break a constraint, with the rest at ``at``."""
    limits = ax.get_xlim(), ax.get_ylim()
    x, y = np.meshgrid(*(np.linspace(*ends, 81) for ends in limits))
    points = np.tile(at, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    slack = space.slack(points).reshape(x.shape)
    if slack.min() < -1e-6:
        ax.contourf(x, y, slack, [slack.min() - 1, 0], colors=["#e3e5e8"], zorder=2.6)
        ax.contour(x, y, slack, [0], colors=INK, linewidths=0.9, zorder=2.7)
        for label in list(ax.texts):
            points[0, pair] = label.get_position()
            label.set_visible(space.slack(points[:1])[0] > 0.05)
        for runs in ax.lines:
            runs.set_zorder(3)
        ax.set(xlim=limits[0], ylim=limits[1])


def diagnostics(fit: Fitted) -> Figure:
    model, influence = fit.model, fit.influence
    known = ~np.isnan(influence.cook)
    scaled = model.residuals[known] / (model.noise[0] * np.sqrt(1 - model.leverage[known]))
    has_run_order = fit.order is not None
    order = fit.order if fit.order is not None else np.arange(1, len(known) + 1)
    titles = [
        "Residuals",
        "In run order" if has_run_order else "In the sheet's order",
        "Normal plot",
    ]
    figure, axes = panels([*titles, "Influence", *(["Box-Cox"] if fit.box_cox else [])], 3, 1.5)
    draw_residuals(axes[0], model.fitted[known], scaled)
    draw_residuals(axes[1], order[known], scaled)
    draw_quantiles(axes[2], scaled)
    axes[3].vlines(order[known], 0, influence.cook[known], color=BLUE, rasterized=len(order) > 100)
    axes[3].set_ylim(0, None)
    run = "Run" if has_run_order else "Position"
    labels = [
        (f"Fitted {short(fit.response.fitted_name, 22)}", "Standardised residual"),
        (run, "Standardised residual"),
        ("Normal quantile", "Standardised residual"),
        (run, "Cook's distance"),
        ("Power", "ln(residual SS)"),
    ]
    for ax, (x, y) in zip(axes, labels, strict=False):
        ax.set(xlabel=x, ylabel=y)
    if box := fit.box_cox:
        axes[4].axvspan(box.low, box.high, color="#cfe6f5", lw=0)
        axes[4].plot(POWERS, box.profile, color=BLUE)
        axes[4].axvline(fit.response.power, color=GREY, ls="--", lw=0.8)
        axes[4].set_xticks(range(-3, 4))
    return figure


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
