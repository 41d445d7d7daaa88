"""Plots of a plan's quality: correlations between terms, power and prediction error."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from spdoe.plots.style import BLUE, GREY, INK, key, legend, page_wide, panels, series, short

_MAX_LABELS = 48


def correlations(columns: np.ndarray, labels: Sequence[str], fitted: int) -> Figure:
    """Draw absolute correlations between columns. The first ``fitted`` are in the model."""
    size, columns = len(labels), columns - columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0).clip(1e-12)
    matrix = columns.T @ columns
    names = [short(label, 26) for label in labels] if size <= _MAX_LABELS else []
    height = min(0.9 + 0.16 * size, 4.6) + 0.045 * max(map(len, names), default=0)
    figure = page_wide(height, "compressed")
    ax = figure.add_subplot()
    image = ax.imshow(np.abs(matrix), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    font_size = 7 if size <= 30 else 5.5
    ax.set_xticks(range(len(names)), names, rotation=90, size=font_size)
    ax.set_yticks(range(len(names)), names, size=font_size)
    ax.spines[:].set_visible(True)
    if fitted < size:
        ax.axhline(fitted - 0.5, color=INK, lw=0.6)
        ax.axvline(fitted - 0.5, color=INK, lw=0.6)
    figure.colorbar(image, ax=ax, label="Absolute correlation", aspect=30)
    return figure


def power(effects: np.ndarray, curves: dict[str, np.ndarray], stated: float, axis: str) -> Figure:
    """Draw the chance of finding an effect against its size, for each kind of term."""
    figure, (ax,) = panels([""], 1, 1.65, even=True)
    styles = list(zip(series(len(curves)), cycle(("-", "--", ":", "-.")), strict=False))
    for chances, ((colour, _), style) in zip(curves.values(), styles, strict=True):
        ax.plot(effects, chances, color=colour, ls=style, lw=1.4)
    ax.axhline(0.8, color=GREY, lw=0.6)
    ax.axvline(stated, color=GREY, lw=0.6)
    ax.set(xlabel=axis, ylabel="Chance of finding it", xlim=(0, effects[-1]), ylim=(0, 1.02))
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(nbins=6)
    pairs = zip(curves, styles, strict=True)
    legend(figure, [key(name, colour, "", ls=style) for name, ((colour, _), style) in pairs])
    return figure


def precision(errors: np.ndarray) -> Figure:
    """Draw the fraction-of-design-space curve."""
    figure, (ax,) = panels(["Fraction of design space"], 1, 1.65, even=True)
    shares = np.linspace(0, 1, 201)
    ax.plot(shares, np.quantile(errors, shares), color=BLUE)
    ax.set(xlabel="Share of the region", ylabel="Standard error / noise", xlim=(0, 1))
    ax.set_ylim(0, 1.08 * errors[-1])
    return figure
