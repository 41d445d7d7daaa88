"""ROC, precision-recall and cost curves, from the rows of thresholds.csv."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.plots.style import GREY, INK, key, legend, panels, series, short

_LINE_STYLES = ("-", "--", "-.", (0, (4, 1, 1, 1, 1, 1)))
_CHANCE_LINE: dict[str, Any] = {"color": GREY, "lw": 0.7, "ls": ":"}


def positive_class(table: pd.DataFrame, cutoff: float, cost: str) -> Figure:
    figure, (roc, precision, costs) = panels(
        ["ROC", "Precision and recall", "Against the threshold"], 3, 2.2
    )
    _ranking_curves(roc, precision, table, table)
    for rows, style in _rows_and_styles(table, table):
        # Between two thresholds, the rows are assigned as at the higher one.
        costs.plot(rows.threshold, rows.cost, drawstyle="steps-post", **style)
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
