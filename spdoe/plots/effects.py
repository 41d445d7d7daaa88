"""Plots of a model's effects and residuals."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import ndtri

from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.design.terms import Term
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.plots.chart import Row
from spdoe.plots.style import (
    BETTER,
    BLUE,
    GREY,
    INK,
    NEUTRAL,
    ORANGE,
    PURPLE,
    UNCLEAR,
    WORSE,
    key,
    legend,
    page_wide,
    panels,
    series,
    share_scale,
    short,
)

#: A function that returns the label of a term.
Spell = Callable[[Term], str]
MOST_RANKED = 10
#: A longer line of a label in `Harms` is shortened.
LONGEST_LABEL = 44
#: The height of a bar's row in inches, and the number of clear bars from which one may be cut.
_ROW_HEIGHT, _MANY_CLEAR = 0.118, 6
_FILLS = {"worse": WORSE, "better": BETTER, "unclear": UNCLEAR}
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


def to_harm(measure: MeasureInfo) -> int:
    """Return the factor that makes a harm positive. It is 1 for a measure without a direction."""
    return -measure.sign or 1


def harm_axis(*measures: MeasureInfo, named: bool = True) -> str:
    """Label an axis of changes that have been multiplied by `to_harm`."""
    signs, names = {measure.sign for measure in measures}, [m.spoken for m in measures]
    what = f" in {short(names[0], 60)}" if named and len(names) == 1 else ""
    if signs == {0}:
        return f"Change{what}"
    return f"{'Loss' if signs == {1} else 'Rise' if signs == {-1} else 'Harm'}{what} (worse →)"


class Group(NamedTuple):
    label: str
    #: Each bar, with the name that is written at its end.
    bars: Sequence[tuple[str, Row]]


@dataclass(frozen=True)
class Harms:
    """A chart of harms on one scale, in groups of bars. Each bar has its value at its end."""

    groups: Sequence[Group]
    axis: str
    #: The harm that matters.
    limit: float | None = None

    @property
    def _edges(self) -> np.ndarray:
        """The borders between the groups, in rows. A label needs the room of two."""
        return np.cumsum([0, *(max(len(group.bars), 2) + 0.5 for group in self.groups)])

    @property
    def height(self) -> float:
        return 0.55 + _ROW_HEIGHT * float(self._edges[-1])

    @property
    def cut_at(self) -> float | None:
        """Where the longest bar is broken off, if it would leave many clear ones too short."""
        bars = [(bar.estimate, bar.tone) for g in self.groups for _, bar in g.bars if bar.estimate]
        if sum(tone != "unclear" for _, tone in bars) < _MANY_CLEAR:
            return None
        top, *others = sorted((estimate for estimate, _ in bars), key=lambda e: -e.value)
        end = 1.2 * max(*(e.high for e in others), self.limit or 0, top.value / 4)
        return end if top.low > 1.25 * end > 0 else None

    def draw(self) -> Figure:
        figure, edges, cut = page_wide(self.height), self._edges, self.cut_at
        ax, centres = figure.add_subplot(), (edges[:-1] + edges[1:]) / 2
        for top, bottom in list(pairwise(edges))[::2]:
            ax.axhspan(top, bottom, color="#f5f6f8", lw=0, zorder=0)
        low, texts = 0.0, [(self.limit or 0.0, 0)]
        for centre, group in zip(centres, self.groups, strict=True):
            for n, (name, bar) in enumerate(group.bars):
                text = f"{short(name, 20)}  {bar.note}".strip()
                y, thickness = centre + n - (len(group.bars) - 1) / 2, 0.8 if name else 1.5
                ends = _draw_harm(ax, y, thickness, bar, text, cut)
                low = min(low, *ends)
                texts.append((max(ends), len(text)))
        ax.axvline(0, color=INK, lw=0.6)
        if self.limit:
            ax.axvline(self.limit, color=ORANGE, ls="--", lw=0.9, zorder=1.5)
        # Each character of a text takes a share of the axis.
        span = max((end - low) / (0.97 - 0.012 * length) for end, length in texts) or 1
        ax.set_xlim(low - 0.02 * span, low + span)
        ax.set(ylim=(edges[-1], 0), xlabel=self.axis)
        ax.locator_params(axis="x", nbins=6)
        if cut:  # the scale does not hold beyond the break
            ax.set_xticks([x for x in ax.get_xticks() if ax.get_xlim()[0] <= x < 0.9 * cut])
        ax.xaxis.set_major_formatter(lambda x, _: f"{round(x, 10) + 0:g}".replace("-", "−"))
        lines = (group.label.split("\n") for group in self.groups)
        labels = ["\n".join(short(line, LONGEST_LABEL) for line in each) for each in lines]
        ax.set_yticks(centres, labels, size=7.5, linespacing=1.05)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        return figure


def _draw_harm(
    ax: Axes, y: float, thickness: float, bar: Row, text: str, cut: float | None
) -> list[float]:
    """Draw a bar with its text, and return the ends of what it covers."""
    ends = [0.0]
    if (harm := bar.estimate) and cut and harm.value > cut:
        ax.barh(y, cut, thickness, color=_FILLS[bar.tone])
        for x in (0.92 * cut, 0.94 * cut):
            ax.plot([x, x + 0.015 * cut], [y + thickness / 2, y - thickness / 2], "w", lw=1.5)
        ends.append(cut)
    elif harm:
        ax.barh(y, harm.value, thickness, color=_FILLS[bar.tone])
        ax.plot([harm.low, harm.high], [y, y], color=INK, lw=0.8)
        ends += [x for x in (harm.value, harm.low, harm.high) if np.isfinite(x)]
    colour = ORANGE if harm is None else "#646d79" if bar.tone == "unclear" else INK
    place = (max(ends), y), (3, 0), "data", "offset points"
    ax.annotate(text, *place, color=colour, size=7, va="center")
    return ends


def intervals(
    models: Mapping[str, Mapping[str, ResponseModel]],
    measures: Sequence[MeasureInfo],
    terms: Sequence[Term],
    spell: Spell,
) -> Figure:
    """Draw a panel per classifier, a row per term and a marker per measure, with harm to the right.

    Each panel has its own scale, so that one large effect does not hide the others' intervals.
    """
    by_name, most = {m.name: m for m in measures}, max(map(len, models.values()))
    figure, axes = panels(list(models), 4, 0.5 + len(terms) * (0.1 + 0.03 * min(most, 3)))
    styles = dict(zip(by_name, series(len(by_name)), strict=True))
    spread = (np.arange(len(by_name)) - (len(by_name) - 1) / 2) * 0.8 * (most > 1) / len(by_name)
    offsets = dict(zip(by_name, spread, strict=True))
    alike = most == len(measures)
    for ax, by_response in zip(axes, models.values(), strict=True):
        for row in range(0, len(terms), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f0f2f5", lw=0)
        ax.axvline(0, color=GREY, lw=0.7)
        for response, model in by_response.items():
            colour, marker = styles[response]
            shown = [model.effects[term] for term in terms if term in model.effects]
            rows = [terms.index(e.term) + offsets[response] for e in shown]
            harms = [effect.times(to_harm(by_name[response])) for effect in shown]
            ax.hlines(rows, [e.low for e in harms], [e.high for e in harms], color=colour, lw=1)
            fills = [colour if e.significant else "white" for e in shown]
            values = [e.value for e in harms]
            ax.scatter(values, rows, 11, fills, marker=marker, edgecolors=colour, lw=0.7, zorder=3)
        ax.set_yticks(range(len(terms)), [short(spell(term), 40) for term in terms])
        ax.label_outer()
        ax.tick_params(labelbottom=True)
        ax.set_ylim(len(terms) - 0.5, -0.5)
        ax.locator_params(axis="x", nbins=3)
        if not alike:
            ax.set_xlabel(harm_axis(*map(by_name.__getitem__, by_response), named=False))
    keys = [key(short(by_name[name].spoken, 44), *style) for name, style in styles.items()]
    legend(figure, [*keys * (most > 1), key("open: not significant", INK, "o", mfc="white")])
    figure.supxlabel(f"{harm_axis(*measures) if alike else 'Effect'}, with its 95% interval")
    return figure


def pareto(models: Mapping[str, ResponseModel], response: str, spell: Spell, sign: int) -> Figure:
    """Draw each classifier's largest effects as bars, by absolute size."""
    count = min(MOST_RANKED, max(len(model.effects) for model in models.values()))
    longest = max(len(spell(term)) for model in models.values() for term in model.effects)
    figure, axes = panels(list(models), 4 if longest <= 18 else 2, 0.4 + 0.12 * count)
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
