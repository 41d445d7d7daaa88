"""The figures of an analysis: what each shows, and how it is drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle, islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from scipy.spatial import ConvexHull

from spdoe.analysis.counts import Counts
from spdoe.analysis.effects import Effect
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded
from spdoe.analysis.shape import trace
from spdoe.analysis.split_plot import SplitPlot
from spdoe.commands.analyze.analysis import Analysis, in_units
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.design.factors import Factor
from spdoe.design.space import Polytope, Space
from spdoe.design.terms import is_square
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.plots.effects import (
    draw_half_normal,
    draw_quantiles,
    draw_residuals,
)
from spdoe.plots.means import draw_lines
from spdoe.plots.style import BLUE, GOLD, GREY, INK, key, legend, panels, series, share_scale, short
from spdoe.plots.surface import draw_contours, draw_shading
from spdoe.report.blocks import Picture
from spdoe.report.prose import prose

_MOST_BARS, _MOST_LINES, _MOST_MEANS = 10, 8, 20
#: Where a ternary plot's corners lie on the page, and the steps of a grid of predictions.
_CORNERS, _STEPS = np.array([[0.5, 3**0.5 / 2], [0, 0], [1, 0]]), 81


def overview(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    """Yield a response's main figure or, for several with goals, their contours."""
    pairs = [(aim, _pairs(analysis, aim)) for aim in analysis.aims[:3]]
    means = analysis.means[fit.name]
    if analysis.coding.components:
        yield _blend_picture(analysis, fit)
    elif len(analysis.factors) == len(means) == 1 and 2 < len(means[0].means) <= _MOST_MEANS:
        factor = analysis.factors[0]
        rows = [
            Row(Bounded(*np.nan_to_num(in_units(fit, e), nan=np.nan, posinf=np.nan)))
            for e in means[0].means
        ]
        chart = Chart(
            [_level_label(factor, x, 40) for x in factor.codes], rows, short(fit.name, 60)
        )
        yield Picture(
            chart.draw,
            f"{fit.name} by {factor.name}",
            "Means with 95% intervals.",
            height=chart.height,
        )
    elif len(pairs) > 1 and all(found for _, found in pairs):
        chosen = [(aim, found[0]) for aim, found in pairs]
        yield _contour_picture(analysis, chosen, "Contours of the responses")
    else:
        yield from islice(effects(fit), 1)


def effect_chart(fit: Fitted) -> Chart:
    """Chart the largest effects. That of several categories is a range, and has no direction."""
    model, goal, shown = fit.model, fit.response.goal, findings.ranked(fit)[:_MOST_BARS]
    sign = {"maximize": 1, "minimize": -1}.get(goal.direction, 0) if goal else 0
    ranges = {term for term, columns in model.plan.places.items() if len(columns) > 1}

    def row(effect: Effect) -> Row:
        tone: Tone = "neutral" if model.tests[effect.term].p < LEVEL else "unclear"
        if tone == "neutral" and sign and len(effect.term) == 1 and effect.term not in ranges:
            tone = "better" if sign * effect.value > 0 else "worse"
        note = findings.value_of(effect, signed=effect.term not in ranges)
        if np.isfinite(effect.low):
            note += f" ({findings.interval_of(effect, signed=effect.term not in ranges)})"
        return Row(effect, tone, note)

    labels = [model.coding.spell(e.term) + " (range)" * (e.term in ranges) for e in shown]
    axis = f"Effect on {short(fit.response.fitted_name, 40)}"
    axis += {1: ", higher is better", -1: ", lower is better"}.get(sign, "")
    return Chart(labels, list(map(row, shown)), axis, bars=True)


def effects(fit: Fitted) -> Iterator[Picture]:
    """Yield the chart of the effects and, for a plan without repeats, the half-normal plot."""
    model = fit.model
    if not model.terms or model.coding.components:
        return
    chart = effect_chart(fit)
    caption = prose(
        "analyze.effects",
        tested=model.errors != "none",
        tones={row.tone for row in chart.rows if isinstance(row, Row)},
        ranges=any(label.endswith("(range)") for label in chart.labels),
        rest=len(model.effects) - _MOST_BARS,
    )
    yield Picture(chart.draw, f"Effects on {fit.name}", caption, height=chart.height)
    if model.lenths:
        caption = "Noise follows the dashed line, and filled points pass Lenth's margin."
        yield Picture(partial(_half_normal, fit), "Half-normal plot", caption)


def surface(analysis: Analysis, fit: Fitted) -> Iterator[Picture]:
    """Yield the figures of the prediction: over blends, along factors, and over pairs of them."""
    if analysis.coding.components:
        yield _blend_picture(analysis, fit)
    if shown := sorted(_by_influence(fit)[:8]):
        caption = "The prediction and its 95% interval. " if fit.model.errors != "none" else ""
        caption += "Dashes mark the best settings. " * bool(analysis.optimum)
        caption += _held_words(analysis, [fit], 1)
        yield Picture(
            partial(_profiles, analysis, fit, shown), "One factor at a time", caption.strip()
        )
    pairs = [e.term for e in findings.significant(fit) if len(set(e.term)) == len(e.term) == 2]
    pairs = [pair for pair in pairs if not fit.model.coding.blended(pair)]
    curved = any(map(is_square, fit.model.terms))  # contours then show two numeric factors better
    if pairs := [p for p in pairs if not (curved and analysis.covered.numeric[list(p)].all())][:3]:
        caption = "The largest significant ones, as fitted means with 95% intervals."
        if any(len(analysis.factors[i].levels) > _MOST_LINES for pair in pairs for i in pair):
            caption += f" At most {_MOST_LINES} lines are drawn."
        yield Picture(partial(_interactions, fit, pairs), "Interactions", caption)
    if chosen := [(fit, pair) for pair in _pairs(analysis, fit)]:
        yield _contour_picture(analysis, chosen, "Contours")


def diagnostics(fit: Fitted) -> Iterator[Picture]:
    binary = isinstance(fit.model, Counts) and fit.model.binary
    if np.isfinite(fit.influence.cook).any() and not binary:
        kind = "Deviance residuals" if fit.response.counted else "Residuals"
        kind += " within whole plots" * isinstance(fit.model, SplitPlot)
        caption = f"{kind} should show no pattern, and follow the line of the normal plot."
        yield Picture(partial(_residuals, fit), "Checks", caption)


def _by_influence(fit: Fitted) -> list[int]:
    """Return the model's factors other than mixture components, the most influential first."""
    involved = fit.model.coding.involved([effect.term for effect in findings.ranked(fit)])
    return [i for i in involved if i not in fit.model.coding.components]


def _pairs(analysis: Analysis, fit: Fitted) -> list[tuple[int, int]]:
    """Return the pairs of the leading numeric factors whose runs cover an area."""
    numeric = [i for i in _by_influence(fit) if analysis.factors[i].numeric][:3]
    pairs = [(min(pair), max(pair)) for pair in combinations(numeric, 2)]
    return [p for p in pairs if np.linalg.matrix_rank(np.diff(analysis.meant[:, p], axis=0)) == 2]


def _held(analysis: Analysis) -> np.ndarray:
    """Return the coded settings of the factors that a figure does not vary."""
    return analysis.optimum.coded if analysis.optimum else analysis.held


def _held_words(analysis: Analysis, fits: Sequence[Fitted], varied: int) -> str:
    others = len(analysis.factors) > varied
    return prose("analyze.held", others=others, best=analysis.optimum, fits=fits)


def _contour_picture(
    analysis: Analysis, chosen: Sequence[tuple[Fitted, tuple[int, int]]], title: str
) -> Picture:
    caption = "The prediction within the outline of the runs; darker is lower. "
    if analysis.space and analysis.space.constraints:
        caption += "The grey area breaks a constraint. "
    caption += _held_words(analysis, [fit for fit, _ in chosen], 2)
    return Picture(partial(_contours, analysis, chosen), title, caption.strip())


def _blend_picture(analysis: Analysis, fit: Fitted) -> Picture:
    """Show a mixture's trace plot and, from three components on, its ternary contours."""
    components, sizes = analysis.coding.components, analysis.component_effects[fit.name]
    shown = sorted(sorted(components, key=lambda i: -abs(sizes[i].value))[:3])
    at, others = _held(analysis), _held_words(analysis, [], 3)
    if len(components) > 3 and not _has_room(analysis, shown, at):
        at, others = analysis.held, "The other components are at the centre blend."
    caption = "Each trace changes one component, while the others keep their proportions."
    if len(components) > 2:
        caption += f" The contours cover the allowed blends; darker is lower. {others}"
    draw = partial(_blends, analysis, fit, shown, at)
    return Picture(draw, f"Blends and {fit.name}", caption.strip())


def _half_normal(fit: Fitted) -> Figure:
    lenths, spell = fit.model.lenths, fit.model.coding.spell
    figure, axes = panels(
        [f"{name} contrasts" if name else "" for name in lenths], 2, 1.9, centred=True
    )
    for ax, lenth in zip(axes, lenths.values(), strict=True):
        points = sorted(
            (abs(x), abs(x) > lenth.margin, spell(t) if t else "") for t, x in lenth.effects
        )
        draw_half_normal(ax, points, lenth.pse, min(max(sum(point[1] for point in points), 2), 7))
        ax.set(xlabel="Half-normal quantile", ylabel="Size of the contrast")
    return figure


def _level_label(factor: Factor, coded: float, width: int = 14) -> str:
    """Shorten a setting, first by the prefix and suffix that all the categories share."""
    value = factor.setting(coded)
    if not factor.numeric and max(map(len, factor.levels)) > width:
        head, tail = (_shared([x[::way] for x in factor.levels]) for way in (1, -1))
        value = "…" * bool(head) + value[head : len(value) - tail] + "…" * bool(tail)
    return short(f"{value:.4g}" if isinstance(value, float) else str(value), width)


def _shared(texts: Sequence[str]) -> int:
    """Count the letters with which all the texts begin."""
    return next((i for i, x in enumerate(zip(*texts, strict=False)) if len(set(x)) > 1), 0)


def _profiles(analysis: Analysis, fit: Fitted, shown: Sequence[int]) -> Figure:
    """Draw the prediction along each factor. Dashes mark its best setting."""
    factors, region, at = analysis.factors, analysis.covered, _held(analysis)
    figure, axes = panels([factors[i].name for i in shown], 4, 1.35, centred=True)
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
        labels = [_level_label(factor, tick, 12) for tick in ticks]
        slanted = sum(len(label) + 1 for label in labels) > 24
        ax.set_xticks(
            ticks, labels, rotation=40 if slanted else 0, ha="right" if slanted else "center"
        )
        if analysis.optimum:
            ax.axvline(at[i], color=INK, lw=0.8, ls="--", zorder=0)
    share_scale(axes, "y")
    for ax in axes:
        if (place := ax.get_subplotspec()) and place.is_first_col():
            ax.set_ylabel(short(fit.name, 20))
    return figure


def _interactions(fit: Fitted, pairs: Sequence[tuple[int, ...]]) -> Figure:
    """Draw the fitted means over two factors' levels, averaged over the other factors."""
    model, factors = fit.model, fit.model.coding.factors
    most = min(max(len(factors[i].levels) for pair in pairs for i in pair), _MOST_LINES)
    titles = [model.coding.spell(pair) for pair in pairs]
    figure, axes = panels(titles, 3, 1.5 + 0.125 * most, centred=True)
    for ax, pair in zip(axes, pairs, strict=True):
        along, across = sorted(
            pair, key=lambda i: (not factors[i].numeric, -len(factors[i].levels))
        )
        ticks, lines = factors[along].codes, {}
        if (along, along) in model.terms and len(ticks) == 2:
            ticks = np.array([-1, factors[along].reachable(0), 1])
        for code in factors[across].codes[:_MOST_LINES]:
            points = np.full((len(ticks), len(factors)), np.nan)
            points[:, along], points[:, across] = ticks, code
            label = f"{short(factors[across].name, 16)} {_level_label(factors[across], code)}"
            lines[label] = [model.estimate(row) for row in model.rows(points)]
        labels = [_level_label(factors[along], x, max(36 // len(ticks), 3)) for x in ticks]
        draw_lines(ax, lines, labels, factors[along].name)
    axes[0].set_ylabel(short(fit.response.fitted_name, 24))
    return figure


def _contours(analysis: Analysis, chosen: Sequence[tuple[Fitted, tuple[int, int]]]) -> Figure:
    at, titles = _held(analysis), [fit.name for fit, _ in chosen]
    figure, axes = panels(titles, 3, 2.2, centred=True)
    for ax, (fit, pair) in zip(axes, chosen, strict=True):

        def predict(points: np.ndarray, fit: Fitted = fit) -> np.ndarray:
            return np.ma.masked_invalid(fit.mean(points))

        draw_contours(ax, predict, analysis.meant, pair, at, analysis.factors)
        if analysis.space:
            _shade_forbidden(ax, analysis.space, pair, at)
        if analysis.optimum:
            _mark_best(ax, at[list(pair)])
    keys = [key("runs", INK, "o", mfc="white")]
    if analysis.optimum:
        keys.append(key("best settings", GOLD, "*", ms=8, mec=INK, mew=0.5))
    legend(figure, keys)
    return figure


def _mark_best(ax: Axes, place: np.ndarray) -> None:
    ax.plot(*place, "*", color=GOLD, mec=INK, mew=0.5, ms=11, clip_on=False, zorder=5)


def _shade_forbidden(ax: Axes, space: Space, pair: tuple[int, int], at: np.ndarray) -> None:
    """Grey out the settings of two factors that break a constraint, with the rest at ``at``."""
    limits = ax.get_xlim(), ax.get_ylim()
    x, y = np.meshgrid(*(np.linspace(*ends, _STEPS) for ends in limits))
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


def _residuals(fit: Fitted) -> Figure:
    model, known = fit.model, ~np.isnan(fit.influence.cook)
    scaled = model.residuals[known] / (model.noise[0] * np.sqrt(1 - model.leverage[known]))
    order, name = (np.array(fit.rows), "Row") if fit.order is None else (fit.order, "Run order")
    figure, axes = panels(["Against the fit", "In order", "Normal plot"], 3, 1.5)
    draw_residuals(axes[0], model.fitted[known], scaled)
    draw_residuals(axes[1], order[known], scaled)
    draw_quantiles(axes[2], scaled)
    labels = f"Fitted {short(fit.response.fitted_name, 22)}", name, "Normal quantile"
    for ax, label in zip(axes, labels, strict=True):
        ax.set(xlabel=label, ylabel="Standardised residual")
    return figure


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


def _has_room(analysis: Analysis, shown: Sequence[int], at: np.ndarray) -> bool:
    """Tell whether three components can vary while the other factors are held."""
    return len(shown) == 3 and _section(analysis, shown, at).inner_point is not None


def _blends(analysis: Analysis, fit: Fitted, shown: Sequence[int], at: np.ndarray) -> Figure:
    ternary = _has_room(analysis, shown, at)
    titles = ["Trace plot", "Contours"] if ternary else ["Trace plot"]
    figure, axes = panels(titles, 2, 2.3 + (0.8 if ternary else 0), centred=True)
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
        _mark_best(ax, to_page(middle + half * at[shown]))
    for j, (corner, lift) in enumerate(zip(_CORNERS, (1, -1, -1), strict=True)):
        name = short(analysis.factors[shown[j]].name, 18)
        text = (
            f"{name} = {minimums[j] + free_amount:.3g}\n(least {round(minimums[j], 9) + 0.0:.3g})"
        )
        ax.annotate(text, corner, (0, 5 * lift), textcoords="offset points", ha="center",
                    va="bottom" if lift > 0 else "top", fontsize=7)  # fmt: skip
    ax.set(xlim=(-0.2, 1.2), ylim=(-0.15, 1.02), aspect="equal")
    ax.set_axis_off()
