"""ROC, precision-recall and cost curves, from the rows of thresholds.csv."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spdoe.plots.style import GREY, INK, key, legend, panels, series, short

_LINES = ("-", "--", "-.", (0, (4, 1, 1, 1, 1, 1)))
_GUESSING: dict[str, Any] = {"color": GREY, "lw": 0.7, "ls": ":"}


def positive_class(table: pd.DataFrame, cutoff: float, cost: str) -> Figure:
    figure, (roc, precision, costs) = panels(
        ["ROC", "Precision and recall", "Against the threshold"], 3, 2.2
    )
    _ranking_curves(roc, precision, table, table)
    for rows, look in _each(table, table):
        # Between two thresholds, the rows are assigned as at the higher one.
        costs.plot(rows.threshold, rows.cost, drawstyle="steps-post", **look)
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


def _ranking_curves(roc: Axes, precision: Axes, own: pd.DataFrame, table: pd.DataFrame) -> None:
    for rows, look in _each(own, table):
        roc.plot(np.r_[0, rows.false_positive_rate], np.r_[0, rows.recall], **look)
        heights = np.r_[rows.precision.iloc[0], rows.precision]
        precision.plot(np.r_[0, rows.recall], heights, drawstyle="steps-pre", **look)
    roc.plot([0, 1], [0, 1], **_GUESSING)
    precision.axhline(own.precision.iloc[-1], **_GUESSING)
    square: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
    roc.set(xlabel="False positive rate", ylabel="Recall", **square)
    precision.set(xlabel="Recall", ylabel="Precision", **square)


def _looks(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    labels = list(table.classifier.unique())
    colours = (colour for colour, _ in series(len(labels)))
    return {
        label: {"color": colour, "ls": _LINES[n % len(_LINES)], "lw": 1}
        for n, (label, colour) in enumerate(zip(labels, colours, strict=True))
    }


def _each(own: pd.DataFrame, table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    looks = _looks(table)
    return ((rows, looks[str(label)]) for label, rows in own.groupby("classifier", sort=False))


def _legend(figure: Figure, table: pd.DataFrame) -> None:
    looks = _looks(table).items()
    legend(
        figure, [key(short(label, 24), look["color"], "", ls=look["ls"]) for label, look in looks]
    )
