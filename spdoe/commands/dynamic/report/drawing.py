"""States over time, and errors cycle by cycle."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from spdoe.plots.style import (
    GREY,
    INK,
    ORANGE,
    key,
    legend,
    page_wide,
    panels,
    series,
    shades,
    short,
)


def timeline(
    states: Sequence[str],
    truth: np.ndarray,
    tracks: Mapping[str, tuple[np.ndarray, np.ndarray | None]],
    starts: Mapping[int, str],
) -> Figure:
    """Draw a strip for each decision rule, with the true states and the wrong predictions.

    Each of the ``tracks`` has a rule's predicted states and, if it gives any, its probabilities,
    which shade the background. ``starts`` names each segment of the series, by its first row.
    """
    height = 0.32 + min(0.17 * len(states), 2.6)
    figure = page_wide(0.65 + height * len(tracks))
    axes = figure.subplots(len(tracks), sharex=True, squeeze=False)[:, 0]
    x, size = np.arange(len(truth)), min(4.5, max(520 / len(truth), 2.2))
    labelled_states = range(0, len(states), -(-len(states) // 22))
    for ax, (title, (predicted, probabilities)) in zip(axes, tracks.items(), strict=True):
        if probabilities is not None:
            blues = shades().reversed()
            ax.imshow(probabilities.T, blues, vmin=0, vmax=1, aspect="auto", interpolation="none")
        ax.plot(x, truth, drawstyle="steps-mid", color=INK, lw=0.8)
        wrong = predicted != truth
        ax.plot(x[wrong], predicted[wrong], "x", color=ORANGE, ms=size, mew=0.9)
        ax.vlines(
            np.array(list(starts)[1:]) - 0.5, -0.5, len(states) - 0.5, color=GREY, lw=0.6, ls=":"
        )
        ax.set_yticks(labelled_states, [short(states[i], 24) for i in labelled_states])
        ax.set(xlim=(-0.5, len(x) - 0.5), ylim=(-0.5, len(states) - 0.5))
        ax.set_title(short(title, 80))
    # A segment is named if there is room for its name, taking the axis to hold 105 characters.
    ticks, free_from = {}, 0.0
    for start, label in starts.items():
        end = start + len(x) * (len(label[:20]) + 2) / 105
        if free_from <= start and end <= len(x):
            ticks[start - 0.5], free_from = short(label, 20), end
    axes[-1].set_xticks(list(ticks), list(ticks.values()), ha="left")
    keys = [key("true state", INK, "", ls="-"), key("wrong prediction", ORANGE, "x")]
    legend(
        figure, [*keys, Patch(color=shades()(0.0), label="the darker, the more probable the state")]
    )
    return figure


def by_unit(rates: Mapping[str, Mapping[str, np.ndarray]], unit: str) -> Figure:
    """Draw a panel per classifier, with each rule's error in each cycle, sequence or block."""
    figure, axes = panels(list(rates), min(len(rates), 3), 1.5, even=len(rates) == 1)
    names = list(dict.fromkeys(name for rules in rates.values() for name in rules))
    styles = dict(zip(names, series(len(names))[::-1], strict=True))
    for ax, rules in zip(axes, rates.values(), strict=True):
        values = 100 * np.array(list(rules.values()))
        x, many = np.arange(1, values.shape[1] + 1), values.shape[1] > 40
        if not many:
            ax.vlines(x, values.min(axis=0), values.max(axis=0), color=GREY, lw=0.7)
        for name, row in zip(rules, values, strict=True):
            colour, marker = styles[name]
            size = 1.5 if many else 3.8
            ax.plot(x, row, marker, color=colour, ms=size, rasterized=many, clip_on=False)
        ax.set_ylim(0, 100)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    legend(figure, [key(name, *style) for name, style in styles.items()])
    figure.supxlabel(unit.capitalize())
    figure.supylabel("Error, per cent")
    return figure
