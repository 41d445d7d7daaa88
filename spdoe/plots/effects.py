"""Plots of a model's effects and residuals."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import ndtri

from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.design.terms import Term
from spdoe.plots.style import (
    BETTER,
    BLUE,
    GREY,
    INK,
    NEUTRAL,
    PURPLE,
    UNCLEAR,
    WORSE,
    key,
    legend,
    panels,
    series,
    share_scale,
    short,
)

#: A function that returns the label of a term.
Spell = Callable[[Term], str]
MOST_RANKED = 10
#: The style of each kind of bar, by its legend label. {} stands for the response's name.
_BAR_STYLES: dict[str, dict[str, Any]] = {
    "makes {} worse": {"facecolor": WORSE, "edgecolor": WORSE},
    "makes {} better": {"facecolor": BETTER, "edgecolor": BLUE, "hatch": "//////"},
    "lowers {}": {"facecolor": NEUTRAL, "edgecolor": NEUTRAL},
    "raises {}": {"facecolor": "white", "edgecolor": NEUTRAL, "hatch": "//////"},
    "interaction, curvature or categories": {
        "facecolor": PURPLE,
        "edgecolor": PURPLE,
        "alpha": 0.6,
    },
    "not significant": {"facecolor": UNCLEAR, "edgecolor": UNCLEAR},
}


def intervals(
    models: Mapping[str, Mapping[str, ResponseModel]],
    responses: Sequence[str],
    terms: Sequence[Term],
    spell: Spell,
) -> Figure:
    """Draw a panel per classifier, a row per term and a marker per response."""
    max_responses = max(map(len, models.values()))
    height = 0.5 + len(terms) * (0.1 + 0.045 * min(max_responses, 3))
    figure, axes = panels(list(models), 4, height)
    styles = dict(zip(responses, series(len(responses)), strict=True))
    spread = 0.8 if max_responses > 1 else 0
    offsets = (np.arange(len(responses)) - (len(responses) - 1) / 2) * spread / len(responses)
    for ax, by_response in zip(axes, models.values(), strict=True):
        for row in range(0, len(terms), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f0f2f5", lw=0)
        ax.axvline(0, color=GREY, lw=0.7)
        for response, model in by_response.items():
            colour, marker = styles[response]
            shown = [model.effects[term] for term in terms if term in model.effects]
            rows = [terms.index(e.term) + offsets[responses.index(response)] for e in shown]
            ax.hlines(rows, [e.low for e in shown], [e.high for e in shown], color=colour, lw=1)
            fills = [colour if e.significant else "white" for e in shown]
            values = [e.value for e in shown]
            ax.scatter(values, rows, 11, fills, marker=marker, edgecolors=colour, lw=0.7, zorder=3)
        ax.set_yticks(range(len(terms)), [short(spell(term), 34) for term in terms])
        ax.label_outer()
        ax.tick_params(labelbottom=True)
        ax.set_ylim(len(terms) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=3)
    if len({tuple(by_response) for by_response in models.values()}) == 1:
        share_scale(axes, "x")
    keys = [key(response, *style) for response, style in styles.items()]
    legend(figure, [*keys, key("open: not significant", INK, "o", mfc="white")])
    figure.supxlabel("Effect, with its 95% interval")
    return figure


def pareto(models: Mapping[str, ResponseModel], response: str, spell: Spell, sign: int) -> Figure:
    """Draw each classifier's largest effects as bars, by absolute size."""
    count = min(MOST_RANKED, max(len(model.effects) for model in models.values()))
    longest = max(len(spell(term)) for model in models.values() for term in model.effects)
    figure, axes = panels(list(models), 4 if longest <= 11 else 2, 0.5 + 0.13 * count)
    used: set[str] = set()
    for ax, model in zip(axes, models.values(), strict=True):
        used |= draw_pareto(ax, list(model.effects.values()), spell, count, sign)
    share_scale(axes, "x")
    legend(figure, pareto_keys(response, used))
    figure.supxlabel(f"Size of the effect on {response}, with its 95% interval")
    return figure


def draw_pareto(
    ax: Axes,
    effects: Sequence[Effect],
    spell: Spell,
    count: int,
    sign: int,
    unsigned: Sequence[Term] = (),
) -> set[str]:
    """Draw the ``count`` largest effects as bars, and return the legend labels of their styles.

    ``sign`` is 1 if more of the response is better, -1 if less is, and 0 if neither is. The terms
    in ``unsigned`` are drawn without a direction, as interactions are.
    """
    ranked, used = _by_size(effects)[::-1][:count], set()
    worse, better, lowers, raises, without_direction, unclear = _BAR_STYLES
    for row, effect in enumerate(ranked):
        if not effect.significant:
            style = unclear
        elif effect.term in unsigned or len(effect.term) > 1:
            style = without_direction
        elif sign:
            style = better if sign * effect.value > 0 else worse
        else:
            style = raises if effect.value > 0 else lowers
        used.add(style)
        ax.barh(row, abs(effect.value), 0.7, lw=0.6, **_BAR_STYLES[style])
    ends = np.array([[abs(e.value) - e.margin, abs(e.value) + e.margin] for e in ranked])
    ax.hlines(range(len(ranked)), *ends.clip(0).T, color=INK, lw=0.7)
    ax.set_yticks(range(len(ranked)), [short(spell(e.term), 34) for e in ranked])
    ax.set(ylim=(count - 0.4, -0.6), xlim=(0, None))
    ax.locator_params(axis="x", nbins=3)
    return used


def pareto_keys(response: str, used: Container[str]) -> list[Patch]:
    styles = ((label, style) for label, style in _BAR_STYLES.items() if label in used)
    return [Patch(label=label.format(response), lw=0.6, **style) for label, style in styles]


def half_normal(models: Mapping[str, ResponseModel], response: str, spell: Spell) -> Figure:
    """Draw absolute effects against the sizes that noise alone would give."""
    figure, axes = panels(list(models), 3, 1.7)
    for ax, model in zip(axes, models.values(), strict=True):
        ranked = _by_size(model.effects.values())
        points = [(abs(e.value), e.significant, spell(e.term)) for e in ranked]
        draw_half_normal(ax, points, ranked[0].se, 3)
    share_scale(axes, "y")
    keys = [key("significant", BLUE, "o"), key("not significant", BLUE, "o", mfc="white")]
    legend(figure, [*keys, key("noise, by Lenth's estimate", GREY, "", ls="--")])
    figure.supxlabel("Half-normal quantile")
    figure.supylabel(f"Size of the effect on {response}")
    return figure


def draw_half_normal(
    ax: Axes, points: Sequence[tuple[float, bool, str]], se: float, named: int
) -> None:
    """Draw a half-normal plot, and label the ``named`` largest effects.

    Each of the ``points`` is an effect's size, whether it is significant, and its label. They must
    be in ascending order of size.
    """
    sizes, significant, labels = zip(*points, strict=True)
    expected = ndtri(0.5 + (np.arange(len(sizes)) + 0.5) / (2 * len(sizes)))
    fills = [BLUE if filled else "white" for filled in significant]
    ax.scatter(expected, sizes, 14, fills, edgecolors=BLUE, lw=0.8, zorder=3)
    ax.plot([0, expected[-1]], [0, expected[-1] * se], color=GREY, ls="--")
    label_y = np.inf
    for x, size, label in list(zip(expected, sizes, labels, strict=True))[::-1][:named]:
        # A label moves down until it is clear of the one above.
        label_y = min(size, label_y - 0.065 * sizes[-1])
        ax.annotate(short(label, 24), (x - 0.04, label_y), ha="right", va="center", size=7)
    ax.margins(0.06, 0.12)


def _by_size(effects: Iterable[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: abs(effect.value))


_MAX_POINTS = 3000


def against_fitted(models: Mapping[str, ResponseModel], response: str) -> Figure:
    figure, axes = panels(list(models), 4, 1.45)
    for ax, model in zip(axes, models.values(), strict=True):
        fitted = model.predict(model.coded)
        residuals = model.observed - fitted[:, None]
        draw_residuals(ax, np.repeat(fitted, residuals.shape[1]), residuals.ravel())
        if residuals.shape[1] > 1:
            ax.plot(
                fitted,
                residuals.mean(axis=1),
                "_",
                color=INK,
                ms=8,
                mew=1.3,
                rasterized=len(fitted) > 100,
            )
    if any(model.observed.shape[1] > 1 for model in models.values()):
        legend(figure, [key("one fit", BLUE, "o"), key("mean of a run", INK, "_", ms=8, mew=1.3)])
    figure.supxlabel(f"Fitted {response}")
    figure.supylabel("Residual")
    return figure


def normal_quantiles(samples: Mapping[str, np.ndarray], label: str) -> Figure:
    """Draw standardised values against the normal's quantiles."""
    figure, axes = panels(list(samples), 4, 1.45)
    for ax, values in zip(axes, samples.values(), strict=True):
        draw_quantiles(ax, values)
    figure.supxlabel("Normal quantile")
    figure.supylabel(label)
    return figure


def draw_residuals(ax: Axes, x: np.ndarray, residuals: np.ndarray) -> None:
    step = 1 + len(x) // _MAX_POINTS
    ax.axhline(0, color=GREY, lw=0.7)
    _dots(ax, x[::step], residuals[::step], alpha=0.7)
    ax.locator_params(axis="x", nbins=3, steps=[1, 2, 5])


def draw_quantiles(ax: Axes, values: np.ndarray) -> None:
    expected = ndtri((np.arange(len(values)) + 0.5) / len(values))
    kept = np.linspace(0, len(values) - 1, min(len(values), _MAX_POINTS), dtype=int)
    ax.axline((0, 0), slope=1, color=GREY, lw=0.7)
    _dots(ax, expected[kept], np.sort(values)[kept], alpha=1)


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, alpha: float) -> None:
    size = 2.3 if len(x) > 40 else 3.6
    ax.plot(x, y, "o", color=BLUE, ms=size, mew=0, alpha=alpha, rasterized=len(x) > 500)
