"""Figures of a parameter search: the fitted surface, and the search's progress."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogLocator, MaxNLocator

from spdoe.commands.tune.analysis import Landscape, Profile, Tuning
from spdoe.commands.tune.report.findings import measure_name
from spdoe.commands.tune.study import Parameter
from spdoe.plots.chart import Chart
from spdoe.plots.style import BLUE, GOLD, INK, ORANGE, key, legend, panels, shades, short

Pair = tuple[int, int]

_MARKS: dict[str, dict[str, Any]] = {
    "plan": {"marker": "s", "mfc": "white", "mec": INK, "ms": 4.2, "mew": 0.7},
    "follow-up": {"marker": "o", "mfc": INK, "mec": "white", "ms": 4, "mew": 0.4},
    "failed": {"marker": "x", "mec": ORANGE, "ms": 5, "mew": 1.2},
    "best": {"marker": "*", "mfc": GOLD, "mec": INK, "ms": 10, "mew": 0.6},
}
_BEST_SO_FAR = "best so far"
_WITHIN_NOISE: dict[str, Any] = {"facecolor": "#fdf0c2", "edgecolor": "#c9a227", "lw": 0.7}


def outcome(chart: Chart, surface: Landscape, chosen: Sequence[Pair]) -> Figure:
    """Draw the tuned and the untuned value, and beside them where the best point lies."""
    titles = ["Tuned and untuned", f"{_measure_name(surface.result)} in the search"]
    figure, (left, right) = panels(titles, 2, 1.75)
    figure.set_layout_engine("constrained", wspace=0.08)
    chart.draw_on(left)
    if chosen:
        _contours(right, surface, chosen[0])
    else:
        _profile(right, surface, surface.profiles[0])
    return _with_legend(figure, [surface.result])


def pairs(surface: Landscape, chosen: Sequence[Pair]) -> Figure:
    figure, axes = panels([""] * len(chosen), 3, 2.1, centred=True)
    for ax, pair in zip(axes, chosen, strict=True):
        _contours(ax, surface, pair)
    return _with_legend(figure, [surface.result])


def profiles(surface: Landscape) -> Figure:
    shown = surface.profiles[:12]
    figure, axes = panels([""] * len(shown), 3, 1.9, centred=True)
    for ax, profile in zip(axes, shown, strict=True):
        _profile(ax, surface, profile)
    return _with_legend(figure, [surface.result], "surface")


def progress(result: Tuning) -> Figure:
    """Draw the losses in the order of their evaluation, with a panel for each stage of a race."""
    titles = [f"{heat.train_rows:,} rows" for heat in result.study.heats]
    titles.append("Final" if titles else "")
    figure, axes = panels(titles, len(titles), 1.9, even=True)
    for ax, stage in zip(axes, result.stages, strict=True):
        if stage.best is not None:
            order = stage.first + 1 + np.arange(len(stage.losses))
            ax.step(order, np.fmin.accumulate(stage.losses), where="post", color=BLUE)
            _losses(ax, stage, order, stage.threshold)
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        ax.set_xlabel("Evaluation")
    return _with_legend(figure, result.stages, _BEST_SO_FAR)


def _roles(stage: Tuning) -> dict[str, np.ndarray]:
    """Return a mask of the points for each kind of mark that occurs."""
    failed, best = np.isnan(stage.losses), np.arange(len(stage.losses)) == stage.best
    masks = stage.in_plan & ~failed, ~stage.in_plan & ~failed, failed, best
    return {role: mask for role, mask in zip(_MARKS, masks, strict=True) if mask.any()}


def _marks(ax: Axes, stage: Tuning, x: np.ndarray, y: np.ndarray) -> None:
    for role, mask in _roles(stage).items():
        ax.plot(x[mask], y[mask], ls="none", clip_on=False, zorder=4, **_MARKS[role])
    ax.set_title(ax.get_title("left"), pad=8)  # leaves room for a mark on the upper edge


def _with_legend(figure: Figure, stages: Sequence[Tuning], line: str = "") -> Figure:
    """Add a legend of the marks that occur. ``line`` is the name of the blue line, if any."""
    names = {"best": "best of its stage"} if stages[0].study.heats else {}
    roles = dict.fromkeys(role for stage in stages for role in _roles(stage))
    keys: list[Any] = [key(names.get(role, role), INK, **_MARKS[role]) for role in roles]
    keys += [key(line, BLUE, "", ls="-")] if line else []
    # The surface is higher at the best point than the value that was found there.
    best = "the best" if line == _BEST_SO_FAR else "the surface at the best"
    legend(figure, [*keys, Patch(label=f"within noise of {best}", **_WITHIN_NOISE)])
    return figure


def _contours(ax: Axes, surface: Landscape, pair: Pair) -> None:
    stage = surface.result
    x, y = np.meshgrid(*[np.linspace(-1, 1, 61)] * 2)
    points = np.tile(surface.best, (x.size, 1))
    points[:, pair] = np.column_stack([x.ravel(), y.ravel()])
    z = surface.predict(points).reshape(x.shape)
    if (depth := np.ptp(z)) > 1e-6:
        # The contour levels are denser near the best loss, where they need one more digit.
        steps = z.min() + depth * np.array([0.03, 0.08, 0.17, 0.32, 0.55, 0.85])
        digits = 1 - int(np.floor(np.log10(depth)))
        fine = digits + int(depth < 3 / 10 ** (digits - 1))
        levels = np.unique(np.r_[steps[:2].round(fine), steps[2:].round(digits)])
        colours = shades()(np.linspace(1, 0, len(levels) + 1))
        ax.contourf(x, y, z, [-1e30, *levels, 1e30], colors=colours)
        lines = ax.contour(x, y, z, levels, colors=INK, linewidths=0.4)
        halo = [withStroke(linewidth=1.8, foreground="white")]
        for label in ax.clabel(lines, fontsize=6.5, fmt=partial(_shown, stage), inline_spacing=2):
            label.set(path_effects=halo, zorder=3.5)
    if z.min() < surface.threshold:
        # Shade the region within noise of the best, underneath the contour lines and their labels.
        good = [z.min() - 1, surface.threshold]
        ax.contourf(x, y, z, good, colors=_WITHIN_NOISE["facecolor"], zorder=1.5)
    ax.set(xlim=(-1, 1), ylim=(-1, 1))
    ax.spines[:].set_visible(True)
    for axis, i in zip((ax.xaxis, ax.yaxis), pair, strict=True):
        _natural_axis(axis, stage.study.parameters[i])
    _marks(ax, stage, *stage.points[:, pair].T)


def _profile(ax: Axes, surface: Landscape, profile: Profile) -> None:
    stage, i = surface.result, profile.position
    curved = i in surface.space.curved
    style: dict[str, Any] = {} if curved else {"ls": "none", "marker": "_", "ms": 22, "mew": 1.6}
    ax.plot(profile.coded, profile.losses, color=BLUE, **style)
    _losses(ax, stage, stage.points[:, i], surface.threshold)
    ax.set_xlim(np.array([-1, 1]) * (1.04 if curved else 1.4))
    _natural_axis(ax.xaxis, stage.study.parameters[i])


def _losses(ax: Axes, stage: Tuning, x: np.ndarray, threshold: float) -> None:
    """Draw the losses, on a log scale if the largest would flatten the rest.

    Failed evaluations are drawn beyond all the others.
    """
    lowest, highest = np.nanmin(stage.losses), np.nanmax(stage.losses)
    ax.axhspan(lowest, threshold, zorder=0, **_WITHIN_NOISE)
    _marks(ax, stage, x, np.nan_to_num(stage.losses, nan=max(highest, threshold) + stage.noise))
    steep = lowest > 0 and highest > 4 * lowest
    ax.set_ylabel(_measure_name(stage) + (" (log scale)" if steep else ""))
    if steep:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.minorticks_off()
    ax.yaxis.set_major_formatter(lambda loss, _: _shown(stage, loss))
    ax.yaxis.set_inverted(stage.study.lead.greater_is_better)


def _measure_name(stage: Tuning) -> str:
    return short(measure_name(stage.study.lead), 24)


def _shown(stage: Tuning, loss: float) -> str:
    """Format a loss as the value of the leading measure."""
    return f"{round(stage.study.as_value(loss), 10):g}".replace("-", "−")


def _natural_axis(axis: Axis, parameter: Parameter) -> None:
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
