"""Influence plots, reliability diagrams and confusion matrices, each on one axes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from spdoe.analysis.inference import bin_means, rank_bins
from spdoe.analysis.rates import wilson
from spdoe.plots.style import GREY, INK, key, series, shades, short

MOST_LANES = 6
_MAX_POINTS, _LANE_SPACING = 300, 1.25
_MAX_CLASSES_WITH_COUNTS, _MAX_CLASS_LABELS = 12, 25


def influence(
    ax: Axes, memberships: np.ndarray, assigned: np.ndarray, x: np.ndarray, classes: Sequence[str]
) -> list[Line2D]:
    """Draw memberships against the rank of the predictor ``x``, and return the legend's entries.

    Each class has a horizontal strip, or lane. A last lane shows the predictor's value.
    """
    known, rng = np.flatnonzero(~np.isnan(x)), np.random.default_rng(0)
    known = known[np.lexsort((rng.random(len(known)), x[known]))]
    values, assigned, x = memberships[known], assigned[known], x[known]
    ranks, bins = np.arange(1, len(x) + 1), rank_bins(x, len(x))
    drawn = rng.permutation(len(x)) < _MAX_POINTS
    means, middles = bin_means(values, bins), bin_means(ranks[:, None], bins)
    shown = np.sort(np.argsort(-means.var(axis=0), kind="stable")[:MOST_LANES])
    baselines = _LANE_SPACING * np.arange(len(shown), -1, -1)
    for c, baseline, (colour, _) in zip(shown, baselines, series(len(shown)), strict=False):
        for is_assigned, style in ((False, {"marker": "."}), (True, {"marker": "x", "mew": 0.5})):
            rows, tint = drawn & ((assigned == c) == is_assigned), colour if is_assigned else GREY
            heights = baseline + values[rows, c]
            ax.plot(
                ranks[rows],
                heights,
                ls="none",
                color=tint,
                ms=2.7 if is_assigned else 1.2,
                rasterized=True,
                **style,
            )
        ax.plot(middles, baseline + means[:, c], color=INK, lw=1.1)
    along = np.linspace(0, len(x) - 1, 200).astype(int)
    ax.plot(ranks[along], (x[along] - x[0]) / (np.ptp(x) or 1), color=GREY, lw=1)
    ends = " to ".join(f"{float(f'{end:.3g}'):g}" for end in x[[0, -1]])
    ax.text(0.02 * len(x), 0.8, ends, size=6.5, va="center")
    for baseline in baselines:
        ax.axhspan(baseline, baseline + 1, color="#f0f2f5", lw=0, zorder=0)
    ax.set_yticks(
        baselines + 0.5, [*(short(classes[c], 10) for c in shown), "value"], parse_math=False
    )
    ax.tick_params(axis="y", length=0)
    ax.spines.left.set_visible(False)
    ax.set(xlim=(0, len(x) + 1), ylim=(-0.1, baselines[0] + 1.1), xlabel="Rank")
    return [
        key("assigned to that class", INK, "x", mew=0.6),
        key("not assigned to it", GREY, "."),
        key("mean", INK, "", ls="-"),
    ]


def reliability(ax: Axes, bins: np.ndarray, series_index: int, label: str | None) -> None:
    """Draw the bins that `membership.crossfit.reliability` returns.

    ``series_index`` chooses the colour and the marker.
    """
    (claimed, observed, sizes), (colour, marker) = bins, series(series_index + 1)[-1]
    ends = [wilson(share, size) for share, size in zip(observed, sizes, strict=True)]
    low, high = [end.low for end in ends], [end.high for end in ends]
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.6, ls="--")
    ax.vlines(claimed, low, high, color=colour, lw=0.6, alpha=0.6)
    ax.plot(claimed, observed, color=colour, marker=marker, lw=0.8, ms=2.8, label=label)
    ticks = [0, 0.5, 1]
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), xticks=ticks, yticks=ticks, aspect="equal")


def reliability_labels(classes: Sequence[str]) -> tuple[str, str]:
    if len(classes) == 2:
        name = short(classes[1], 24)
        return f"Membership in {name}", f"Share truly {name}"
    return "Membership in the class assigned", "Share assigned correctly"


def confusion(ax: Axes, truth: np.ndarray, assigned: np.ndarray, classes: Sequence[str]) -> None:
    """Draw the counts, shaded by their share of the true class."""
    count = len(classes)
    cells = np.bincount(truth.astype(int) * count + assigned, minlength=count**2).reshape(count, -1)
    shares = cells / cells.sum(axis=1, keepdims=True).clip(1)
    ax.imshow(np.sqrt(shares), cmap=shades().reversed(), vmin=0, vmax=1, interpolation="nearest")
    size = min(7.5, 130 / (count * len(str(cells.max()))))
    if count <= _MAX_CLASSES_WITH_COUNTS:
        for i, j in zip(*np.nonzero(cells), strict=True):
            ax.text(
                j, i, str(cells[i, j]), ha="center", va="center", size=max(size, 4.5), color=INK
            )
    at = range(0, count, -(-count // _MAX_CLASS_LABELS))
    names = [short(classes[c], 10) for c in at]
    slanted = sum(map(len, names)) + len(names) > 20 and max(map(len, names)) > 2
    ax.set_yticks(at, names, parse_math=False)
    ax.set_xticks(at, names, rotation=90 if slanted else 0, parse_math=False)
    ax.spines[:].set_visible(True)
    ax.tick_params(length=0)
