"""Checks of a response model's assumptions."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from spdoe.analysis.effects import ResponseModel
from spdoe.plots.style import BLUE, GREY, ORANGE, key, legend, panels

_MOST_POINTS = 3000


def against_fitted(models: Mapping[str, ResponseModel], response: str) -> Figure:
    figure, axes = panels(list(models), 4, 1.45)
    for ax, model in zip(axes, models.values(), strict=True):
        fitted = model.predict(model.coded)
        residuals = model.observed - fitted[:, None]
        step = 1 + residuals.size // _MOST_POINTS
        x = np.repeat(fitted, residuals.shape[1])
        ax.axhline(0, color=GREY, lw=0.7)
        ax.plot(
            x[::step],
            residuals.ravel()[::step],
            "o",
            color=BLUE,
            ms=2.4 if len(x) > 40 else 3.6,
            mew=0,
            alpha=0.7,
            rasterized=True,
        )
        if residuals.shape[1] > 1:
            ax.plot(
                fitted, residuals.mean(axis=1), "_", color=ORANGE, ms=8, mew=1.3, rasterized=True
            )
        ax.locator_params(axis="x", nbins=3)
    if any(model.observed.shape[1] > 1 for model in models.values()):
        legend(
            figure, [key("one fit", BLUE, "o"), key("mean of a run", ORANGE, "_", ms=8, mew=1.3)]
        )
    figure.supxlabel(f"Fitted {response}")
    figure.supylabel("Residual")
    return figure


def normal_quantiles(samples: Mapping[str, np.ndarray], label: str) -> Figure:
    """Draw standardised values against the normal's quantiles."""
    figure, axes = panels(list(samples), 4, 1.45)
    for ax, values in zip(axes, samples.values(), strict=True):
        expected = ndtri((np.arange(len(values)) + 0.5) / len(values))
        kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS), dtype=int)
        ax.axline((0, 0), slope=1, color=GREY, lw=0.7)
        ax.plot(
            expected[kept], np.sort(values)[kept], "o", color=BLUE, ms=2.2, mew=0, rasterized=True
        )
    figure.supxlabel("Normal quantile")
    figure.supylabel(label)
    return figure
