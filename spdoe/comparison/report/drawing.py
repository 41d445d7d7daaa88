"""The figures of a comparison, each with a panel per classifier, class, predictor or measure."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.comparison.analysis import Judged
from spdoe.membership.crossfit import BETA, BETA_CROSSFIT, DIRICHLET, RAW
from spdoe.plots import memberships
from spdoe.plots.style import BLUE, GREY, INK, key, legend, panels, series, short

SCALING_NAMES = {
    RAW: "raw",
    BETA: "beta",
    BETA_CROSSFIT: "beta, cross-fitted",
    DIRICHLET: "Dirichlet, cross-fitted",
}
#: The scalings that a reliability diagram can judge fairly.
_SCALINGS = RAW, BETA_CROSSFIT, DIRICHLET


def _labelled_panels(
    titles: Sequence[str], columns: int, height: float, labels: Sequence[str]
) -> tuple[Figure, list[Axes]]:
    """Return panels that share their axis labels. A single panel takes the figure's full width."""
    is_single = len(titles) == 1
    figure, axes = panels(titles, 1 if is_single else columns, height, even=is_single)
    if len(axes) > 2:
        figure.supxlabel(labels[0])
        figure.supylabel(labels[1])
    else:
        for ax in axes:
            ax.set(xlabel=labels[0], ylabel=labels[1])
    return figure, axes


def reliability(ranked: Sequence[Judged]) -> Figure:
    columns = 4 if len(ranked) > 6 else 3
    labels = memberships.reliability_labels(ranked[0].candidate.classes)
    figure, axes = _labelled_panels([j.label for j in ranked], columns, 6.9 / columns, labels)
    lowest = 1.0
    for ax, judged in zip(axes, ranked, strict=True):
        for index, scaling in enumerate(_SCALINGS):
            bins = np.array(judged.records[0].measures[scaling]["bins"])
            memberships.reliability(ax, bins, index, None)
            lowest = min(lowest, ax.collections[-1].get_datalim(ax.transData).y0, *bins[0])
    # The membership in the assigned class is never small, which would leave most of a panel empty.
    if (start := min(np.floor(5 * lowest) / 5, 0.8)) > 0:
        ends, ticks = np.array([start, 1]), [start, (start + 1) / 2, 1]
        ends += 0.04 * (1 - start) * np.array([-1, 1])
        for ax in axes:
            ax.set(xticks=ticks, yticks=ticks, xlim=ends, ylim=ends)
    names = zip((SCALING_NAMES[scaling] for scaling in _SCALINGS), series(3), strict=True)
    legend(figure, [key(name, *style, ls="-") for name, style in names])
    return figure


def confusion_columns(classes: int) -> int:
    return 4 if classes <= 4 else 3 if classes <= 10 else 2


def confusion(ranked: Sequence[Judged]) -> Figure:
    columns = confusion_columns(len(ranked[0].candidate.classes))
    labels = "Assigned class", "True class"
    figure, axes = _labelled_panels(
        [judged.label for judged in ranked], columns, 6.7 / columns, labels
    )
    for ax, judged in zip(axes, ranked, strict=True):
        rows = judged.rows
        memberships.confusion(ax, rows["truth"], rows["assigned"], judged.candidate.classes)
    return figure


def influence(judged: Judged, positions: Sequence[int]) -> Figure:
    rows, classes, sample = judged.rows, judged.candidate.classes, judged.rows["sample"]
    lanes = min(len(classes), memberships.MOST_LANES) + 1
    titles = [judged.study.predictors[j] for j in positions]
    figure, axes = panels(titles, 3, 0.5 + 0.4 * lanes, centred=True)
    for ax, j in zip(axes, positions, strict=True):
        shown = rows["scaled"][sample], rows["assigned"][sample], rows["X"][:, j]
        keys = memberships.influence(ax, *shown, classes)
    legend(figure, keys)
    return figure


def curves(table: pd.DataFrame) -> Figure:
    """Draw one kind of curve, from the rows of curves.csv."""
    by_classifier = list(table.groupby("classifier", sort=False))
    figure, axes = panels([str(label) for label, _ in by_classifier], 4, 1.6)
    top = 1.05 * np.nanmax(table[["ci_high", "apparent"]].to_numpy(), initial=0.01)
    for ax, (_, rows) in zip(axes, by_classifier, strict=True):
        steps = np.arange(len(rows))
        ax.fill_between(steps, rows.ci_low, rows.ci_high, color=BLUE, alpha=0.18, lw=0)
        ax.plot(steps, rows.error, "o-", color=BLUE, ms=2.5)
        ax.plot(steps, rows.apparent, color=INK, ls="--", lw=0.9, marker=".", ms=2)
        labels = [f"{x:g}" for x in rows.x]
        every = -(-len(labels) * (max(map(len, labels)) + 1) // 24)
        ax.set_xticks(steps, [text if n % every == 0 else "" for n, text in enumerate(labels)])
        ax.set(
            xlabel=short(rows.along.iloc[0], 24),
            ylim=(-0.02 * top, top),
            xlim=(-0.4, len(rows) - 0.6),
        )
    figure.supylabel("Error")
    legend(figure, [key("on test rows", BLUE, "o", ls="-"), key("apparent", INK, "", ls="--")])
    return figure


def rejection(table: pd.DataFrame) -> Figure:
    by_classifier = list(table.groupby("classifier", sort=False))
    labels = "Share of rows rejected", "Error on the rest"
    figure, axes = _labelled_panels([str(label) for label, _ in by_classifier], 4, 1.45, labels)
    kinds = dict(zip(table.curve.unique(), ((BLUE, "-"), (INK, "--")), strict=False))
    top = 1.08 * max(table.error.max(), 0.01)
    for ax, (_, rows) in zip(axes, by_classifier, strict=True):
        ax.axhline(rows.error.iloc[0], color=GREY, lw=0.7, ls=":")
        for kind, line in rows.groupby("curve", sort=False):
            ax.plot(line.x, line.error, color=kinds[kind][0], ls=kinds[kind][1])
        ax.set(ylim=(-0.02 * top, top), xticks=[0, 0.25, 0.5])
    keys = [key(kind, colour, "", ls=line) for kind, (colour, line) in kinds.items()]
    legend(figure, [*keys, key("at random", GREY, "", ls=":")])
    return figure


_LINE_STYLES = ("-", "--", "-.", (0, (4, 1, 1, 1, 1, 1)))
_CHANCE_LINE: dict[str, Any] = {"color": GREY, "lw": 0.7, "ls": ":"}


def positive_class(table: pd.DataFrame, cutoff: float | None, cost: str) -> Figure:
    figure, (roc, precision, costs) = panels(
        ["ROC", "Precision and recall", "Against the threshold"], 3, 2.2
    )
    _ranking_curves(roc, precision, table, table)
    for rows, style in _rows_and_styles(table, table):
        # Between two thresholds, the rows are assigned as at the higher one.
        costs.plot(rows.threshold, rows.cost, drawstyle="steps-post", **style)
    if cutoff is not None:
        costs.axvline(cutoff, color=INK, lw=0.7, ls="--")
    costs.set(xlabel="Threshold", ylabel=cost, xlim=(-0.02, 1.02))
    _legend(figure, table)
    return figure


def by_class(table: pd.DataFrame, classes: Sequence[str]) -> Figure:
    titles = [f"{short(name, 11)}: {kind}" for name in classes for kind in ("ROC", "PR")]
    figure, axes = panels(titles, 4, 1.65, even=True)
    for name, roc, precision in zip(classes, axes[::2], axes[1::2], strict=True):
        _ranking_curves(roc, precision, table[table["class"] == name], table)
    _legend(figure, table)
    return figure


def _ranking_curves(
    roc: Axes, precision: Axes, class_rows: pd.DataFrame, table: pd.DataFrame
) -> None:
    for rows, style in _rows_and_styles(class_rows, table):
        roc.plot(np.r_[0, rows.false_positive_rate], np.r_[0, rows.recall], **style)
        heights = np.r_[rows.precision.iloc[0], rows.precision]
        precision.plot(np.r_[0, rows.recall], heights, drawstyle="steps-pre", **style)
    roc.plot([0, 1], [0, 1], **_CHANCE_LINE)
    precision.axhline(class_rows.precision.iloc[-1], **_CHANCE_LINE)
    square: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
    roc.set(xlabel="False positive rate", ylabel="Recall", **square)
    precision.set(xlabel="Recall", ylabel="Precision", **square)


def _styles(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    labels = list(table.classifier.unique())
    colours = (colour for colour, _ in series(len(labels)))
    return {
        label: {"color": colour, "ls": _LINE_STYLES[n % len(_LINE_STYLES)], "lw": 1}
        for n, (label, colour) in enumerate(zip(labels, colours, strict=True))
    }


def _rows_and_styles(
    class_rows: pd.DataFrame, table: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    styles = _styles(table)
    return (
        (rows, styles[str(label)]) for label, rows in class_rows.groupby("classifier", sort=False)
    )


def _legend(figure: Figure, table: pd.DataFrame) -> None:
    styles = _styles(table).items()
    legend(
        figure,
        [key(short(label, 24), style["color"], "", ls=style["ls"]) for label, style in styles],
    )
