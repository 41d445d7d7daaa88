"""A factor's adjusted means, and Tukey's comparisons between them."""

import numpy as np
from matplotlib.figure import Figure

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.means import Means
from spdoe.commands.analyze.analysis import in_units
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report.drawing import level_label
from spdoe.plots.style import BLUE, GREY, panels, short

MOST_PAIRS = 15


def comparisons(fit: Fitted, means: Means) -> Figure:
    factor, pairs, goal = (
        fit.model.coding.factors[means.factor],
        means.comparisons,
        fit.response.goal,
    )
    names = [level_label(factor, code, 16) for code in factor.codes]
    mean, low, high = np.nan_to_num(
        [in_units(fit, e) for e in means.means], nan=np.nan, posinf=np.nan
    ).T
    if len(pairs) > MOST_PAIRS:
        best = mean.argmin() if goal and goal.direction == "minimize" else mean.argmax()
        pairs = [pair for pair in pairs if best in (pair.first, pair.second)]
    figure, (left, right) = panels(
        ["Adjusted means", "Differences"], 2, 0.35 + 0.14 * max(len(names), len(pairs))
    )
    left.hlines(range(len(names)), low, high, color=BLUE, lw=0.9)
    left.plot(mean, range(len(names)), "o", color=BLUE)
    right.axvline(0, color=GREY, lw=0.6)
    for row, pair in enumerate(pairs):
        colour = BLUE if pair.p < LEVEL else GREY
        right.hlines(
            row, pair.difference - pair.margin, pair.difference + pair.margin, color=colour, lw=0.9
        )
        right.plot(
            pair.difference, row, "o", color=colour, mfc=colour if pair.p < LEVEL else "white"
        )
    pair_labels = [f"{names[pair.first]} − {names[pair.second]}" for pair in pairs]
    for ax, ticks, label in (
        (left, names, fit.name),
        (right, pair_labels, f"Difference in {fit.response.fitted_name}"),
    ):
        ax.set_yticks(range(len(ticks)), ticks)
        ax.set(ylim=(len(ticks) - 0.5, -0.5), xlabel=short(label, 44))
    return figure
