"""Figures of a parameter search: the fitted surface, the search's path and its progress."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogLocator, MaxNLocator

from spdoe.commands.tune.analysis import Landscape, Profile
from spdoe.commands.tune.study import Parameter
from spdoe.plots.chart import Chart, Row
from spdoe.plots.style import BLUE, GOLD, GREY, INK, ORANGE, key, legend, panels, shades, short

Pair = tuple[int, int]
Heights = Callable[[np.ndarray], np.ndarray]

MARKS: dict[str, dict[str, Any]] = {
    "plan": {"marker": "s", "mfc": "white", "mec": INK, "ms": 4.2, "mew": 0.7},
    "follow-up": {"marker": "o", "mfc": INK, "mec": "white", "ms": 4, "mew": 0.4},
    "failed": {"marker": "x", "mec": ORANGE, "ms": 5, "mew": 1.2},
    "best": {"marker": "*", "mfc": GOLD, "mec": INK, "ms": 10, "mew": 0.6},
}
_WITHIN_NOISE: dict[str, Any] = {"facecolor": "#fdf0c2", "edgecolor": "#c9a227", "lw": 0.7}
_RUN_ORDER_LINE: dict[str, Any] = {"color": INK, "lw": 0.5, "ls": ":"}
_MAX_JOINED_POINTS = 45


def overview(surface: Landscape, pair: Sequence[Pair]) -> Figure:
    figure, (left, right) = panels(
        [f"{_measure_name(surface)} over the ranges searched", "The best so far"], 2, 2.6
    )
    if pair:
        _surface(left, surface, pair[0])
    else:
        _profile(left, surface, surface.profiles[0])
    _progress(right, surface)
    _legend(figure, surface, _path_keys(surface))
    return figure


def outcome(
    labels: Sequence[str], rows: Sequence[Row], axis: str, surface: Landscape, pair: Sequence[Pair]
) -> Figure:
    """Draw the tuned and the untuned value, and beside them where the best point lies."""
    figure, (left, right) = panels(
        ["Tuned and untuned", f"{_measure_name(surface)} in the search"], 2, 1.75
    )
    Chart(labels, rows, axis).draw_on(left)
    if pair:
        _surface(right, surface, pair[0], path=False)
    else:
        _profile(right, surface, surface.profiles[0])
    _legend(figure, surface, [Patch(label="within noise", **_WITHIN_NOISE)])
    return figure


def pairs(surface: Landscape, chosen: Sequence[Pair]) -> Figure:
    figure, axes = panels([""] * len(chosen), 3, 2.1)
    for ax, pair in zip(axes, chosen, strict=True):
        _surface(ax, surface, pair)
    _legend(figure, surface, _path_keys(surface))
    return figure


def profiles(surface: Landscape) -> Figure:
    shown = surface.profiles[:12]
    figure, axes = panels([""] * len(shown), 3, 1.9)
    for ax, profile in zip(axes, shown, strict=True):
        _profile(ax, surface, profile)
    _legend(
        figure,
        surface,
        [key("surface", BLUE, "", ls="-"), Patch(label="within noise", **_WITHIN_NOISE)],
    )
    return figure


def quadratic(surface: Landscape, pair: Sequence[Pair]) -> Figure:
    model, result = surface.quadratic, surface.result
    assert model is not None
    figure, (left, right) = panels(
        [f"Fitted {result.study.lead.name}", "Observed against fitted"], 2, 2.6
    )

    def heights(points: np.ndarray) -> np.ndarray:
        return model.fit.predict(surface.space.features(points)[0]).mean(axis=1)

    if pair:
        _contours(left, surface, pair[0], heights, result.losses[model.used])
        _marks(left, surface, *result.points[:, pair[0]].T, only=model.used)
    else:
        i = surface.space.curved[0]
        line = np.tile(surface.best, (81, 1))
        line[:, i] = np.linspace(-1, 1, 81)
        left.plot(line[:, i], heights(line), color=BLUE)
        _marks(left, surface, result.points[:, i], result.losses, only=model.used)
        natural_axis(left.xaxis, result.study.parameters[i])
    fitted = heights(result.points)
    right.axline((fitted[model.used[0]],) * 2, slope=1, color=GREY, lw=0.7)
    _marks(right, surface, fitted, result.losses, only=model.used)
    right.set(
        xlabel=f"Fitted {result.study.lead.name}", ylabel=f"Observed {result.study.lead.name}"
    )
    for axis in (right.xaxis, right.yaxis, *([] if pair else [left.yaxis])):
        _label_with_measure(axis, surface)
    _legend(figure, surface, [], model.used)
    return figure


def _shows_run_order(surface: Landscape) -> bool:
    """Tell whether to join the follow-up points by a line, in the order in which they were run.

    The line is readable only if there are few points and they lie in one plane.
    """
    follow_ups = len(surface.result.losses) - surface.result.study.planned
    return (
        len(surface.best) == len(surface.space.curved) == 2 and 0 < follow_ups <= _MAX_JOINED_POINTS
    )


def _path_keys(surface: Landscape) -> list[Any]:
    order = (
        [Line2D([], [], label="order run", **_RUN_ORDER_LINE)] if _shows_run_order(surface) else []
    )
    return [
        *order,
        key("best so far", BLUE, "", ls="-"),
        Patch(label="within noise", **_WITHIN_NOISE),
    ]


def _roles(surface: Landscape, only: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return a mask of the points for each kind of mark in `MARKS` that occurs."""
    result, order = surface.result, np.arange(len(surface.result.losses))
    failed, plan = np.isnan(result.losses), order < result.study.planned
    masks = plan & ~failed, ~plan & ~failed, failed, order == result.best
    shown = True if only is None else np.isin(order, only)
    return {role: m & shown for role, m in zip(MARKS, masks, strict=True) if (m & shown).any()}


def _marks(
    ax: Axes, surface: Landscape, x: np.ndarray, y: np.ndarray, *, only: np.ndarray | None = None
) -> None:
    for role, mask in _roles(surface, only).items():
        ax.plot(x[mask], y[mask], ls="none", clip_on=False, zorder=4, **MARKS[role])
    ax.set_title(ax.get_title("left"), pad=8)  # leaves room for a mark on the upper edge


def _legend(
    figure: Figure, surface: Landscape, extra_keys: list[Any], only: np.ndarray | None = None
) -> None:
    names = {"best": "best of this stage"} if surface.result.study.heats else {}
    keys = (key(names.get(role, role), INK, **MARKS[role]) for role in _roles(surface, only))
    legend(figure, [*keys, *extra_keys])


def _surface(ax: Axes, surface: Landscape, pair: Pair, *, path: bool = True) -> None:
    result = surface.result
    x, y, z = _contours(ax, surface, pair, surface.predict, result.losses)
    if z.min() < surface.threshold:
        # Shade the region within noise of the best, underneath the contour lines and their labels.
        levels = [z.min() - 1, surface.threshold]
        ax.contourf(x, y, z, levels, colors=_WITHIN_NOISE["facecolor"], zorder=1.5)
    if path:
        _path(ax, surface, pair)
    _marks(ax, surface, *result.points[:, pair].T)


def _path(ax: Axes, surface: Landscape, pair: Pair) -> None:
    result = surface.result
    points, lowest = result.points[:, pair], np.fmin.accumulate(result.losses)
    # The path starts from the plan's best point, and has a step for each improvement on it.
    improvements = np.flatnonzero(np.diff(np.nan_to_num(lowest, nan=1e300), prepend=1e300) < 0)
    path = points[improvements[max(np.sum(improvements < result.study.planned) - 1, 0) :]]
    if _shows_run_order(surface):
        ax.plot(*np.vstack([path[:1], points[result.study.planned :]]).T, **_RUN_ORDER_LINE)
    for start, end in pairwise(path):
        arrow = {"arrowstyle": "-|>", "color": BLUE, "lw": 1.1, "mutation_scale": 7}
        ax.annotate("", tuple(end), tuple(start), arrowprops=arrow, zorder=3, annotation_clip=False)


def _contours(
    ax: Axes, surface: Landscape, pair: Pair, heights: Heights, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.meshgrid(*[np.linspace(-1, 1, 61)] * 2)
    points = np.tile(surface.best, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    z = heights(points).reshape(x.shape)
    # The contour levels are denser near the best loss, and stop not far above the observed losses.
    low = max(z.min(), surface.lowest_possible)
    high = min(z.max(), 2 * np.nanmax(observed) - np.nanmin(observed))
    if high - low > 1e-6:
        steps = low + (high - low) * np.array([0.03, 0.08, 0.17, 0.32, 0.55, 0.85])
        digits = 1 - int(np.floor(np.log10(high - low)))
        levels = np.unique(
            [
                round(v, digits + 1 if n < 2 and high - low < 3 / 10 ** (digits - 1) else digits)
                for n, v in enumerate(steps)
            ]
        )
        colours = shades()(np.linspace(1, 0, len(levels) + 1))
        ax.contourf(x, y, z, [-1e30, *levels, 1e30], colors=colours)
        lines = ax.contour(x, y, z, levels, colors=INK, linewidths=0.4)
        halo = [withStroke(linewidth=1.8, foreground="white")]
        for label in ax.clabel(
            lines, fontsize=6.5, fmt=partial(_format_loss, surface), inline_spacing=2
        ):
            label.set(path_effects=halo, zorder=3.5)
    ax.set(xlim=(-1, 1), ylim=(-1, 1))
    ax.spines[:].set_visible(True)
    for axis, i in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        natural_axis(axis, surface.result.study.parameters[i])
    return x, y, z


def _profile(ax: Axes, surface: Landscape, profile: Profile) -> None:
    result, i = surface.result, profile.position
    style: dict[str, Any] = (
        {} if i in surface.space.curved else {"ls": "none", "marker": "_", "ms": 22, "mew": 1.6}
    )
    ax.plot(profile.coded, profile.losses, color=BLUE, **style)
    _draw_losses(ax, surface, result.points[:, i], surface.threshold)
    ax.set_xlim(np.array([-1, 1]) * (1.4 if style else 1.04))
    natural_axis(ax.xaxis, result.study.parameters[i])


def _progress(ax: Axes, surface: Landscape) -> None:
    errors = surface.result.losses
    order = np.arange(1, len(errors) + 1)
    ax.step(order, np.fmin.accumulate(errors), where="post", color=BLUE)
    _draw_losses(ax, surface, order, surface.result.threshold)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel("Evaluation")


def _draw_losses(ax: Axes, surface: Landscape, x: np.ndarray, threshold: float) -> None:
    """Draw the losses, on a log scale if the largest would flatten the rest.

    Failed evaluations are drawn above all the others.
    """
    result = surface.result
    lowest, highest = np.nanmin(result.losses), np.nanmax(result.losses)
    ax.axhspan(lowest, threshold, zorder=0, **_WITHIN_NOISE)
    _marks(
        ax,
        surface,
        x,
        np.nan_to_num(result.losses, nan=max(highest, result.threshold) + result.noise),
    )
    steep = lowest > 0 and highest > 4 * lowest
    ax.set_ylabel(_measure_name(surface) + (" (log scale)" if steep else ""))
    if steep:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    _label_with_measure(ax.yaxis, surface)


def _measure_name(surface: Landscape) -> str:
    name = surface.result.study.lead.name
    return "Error" if name == "error" else short(name, 20)


def _format_loss(surface: Landscape, loss: float) -> str:
    return f"{round(surface.result.study.as_value(loss), 10):g}".replace("-", "−")


def _label_with_measure(axis: Axis, surface: Landscape) -> None:
    """Label an axis of losses with the measure's own values, in increasing order."""
    if surface.result.study.lead.greater_is_better:
        axis.set_major_formatter(lambda loss, _: _format_loss(surface, loss))
        axis.set_inverted(True)


def natural_axis(axis: Axis, parameter: Parameter) -> None:
    """Label a coded axis in the parameter's own units."""
    factor, dimension = parameter.factor, parameter.dimension()
    if parameter.listed:
        count = int(dimension.size)
        coded = np.linspace(-1, 1, count)[:: -(-count // 8)].tolist()
        values = [dimension.value(x) for x in coded]
    else:
        low, high = factor.levels
        locator: Any = MaxNLocator(4, integer=factor.integer, steps=[1, 2, 5, 10])
        if factor.log and high > 5 * low:
            locator = LogLocator(
                subs=(1,) if high > 300 * low else (1, 3) if high > 40 * low else (1, 2, 5),
                numticks=7,
            )
        values = [float(f"{v:.10g}") for v in locator.tick_values(low, high)]
        values = [v for v in values if low <= v <= high] or [low, high]
        coded = [factor.code(v) for v in values]
    labels = [f"{v:g}" if isinstance(v, float) else short(str(v), 12) for v in values]
    slanted = axis.axis_name == "x" and sum(map(len, labels)) > 26  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if slanted else {}
    axis.set_ticks(coded, labels, **slant)
    axis.set_label_text(short(factor.name, 28) + (" (log scale)" if factor.log else ""))
