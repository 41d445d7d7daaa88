"""Figures of a tuning race: the points that each stage evaluated, and their scores."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spdoe.commands.tune.analysis import Tuning
from spdoe.commands.tune.report.drawing import MARKS, Pair, natural_axis
from spdoe.plots.style import INK, key, legend, panels, short

_MARK_STYLES = {
    "run on fewer rows or folds": MARKS["plan"] | {"marker": "o", "ms": 3.6},
    "best of its stage": MARKS["follow-up"] | {"ms": 5.5},
    "finalist": MARKS["best"] | {"mfc": "white", "ms": 8},
    "best": MARKS["best"],
    "failed": MARKS["failed"],
}


def race(result: Tuning, pair: Sequence[Pair]) -> Figure:
    """Draw a column per stage, with the stage's points above and their scores below.

    Without a ``pair`` of numeric parameters, the upper panels show the first parameter against the
    number of the evaluation.
    """
    study, count = result.study, len(result.stages)
    titles = [f"{heat.train_rows:,} rows" for heat in study.heats]
    titles.append(f"Final, {study.folds} folds")
    figure, axes = panels([*titles, *[""] * count], count, 1.45)
    used: set[str] = set()
    for stage, above, below in zip(result.stages, axes[:count], axes[count:], strict=True):
        roles, order = _roles(stage, final=stage is result), 1 + np.arange(len(stage.losses))
        used |= roles.keys()
        across, up = pair[0] if pair else (None, 0)
        x = stage.first + order if across is None else stage.points[:, across]
        _marks(above, roles, x, stage.points[:, up])
        above.set_ylim(-1.08, 1.08)
        natural_axis(above.yaxis, study.parameters[up])
        if across is not None:
            above.set_xlim(-1.08, 1.08)
            natural_axis(above.xaxis, study.parameters[across])
        worst = np.fmax.reduce(stage.losses, initial=-np.inf)
        losses = np.nan_to_num(stage.losses, nan=worst if np.isfinite(worst) else np.nan)
        _marks(below, roles, stage.first + order, study.as_value(losses))
        below.set_xlabel("Evaluation")
        for ax in (below, *([] if pair else [above])):
            ax.set_xlim(stage.first + 0.3, stage.first + len(order) + 0.7)
            ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    if result.best is not None:
        # Widen the final stage's axis by the noise, so that tiny differences do not look large.
        ends = np.nanmin(result.losses) - result.noise, np.nanmax(result.losses) + result.noise
        axes[-1].set_ylim(*sorted(map(study.as_value, ends)))
    axes[count].set_ylabel(short(study.lead.name, 20))
    for ax in axes[1:count]:
        ax.set(ylabel="", yticklabels=[])
    legend(
        figure, [key(role, INK, **style) for role, style in _MARK_STYLES.items() if role in used]
    )
    return figure


def _roles(stage: Tuning, *, final: bool) -> dict[str, np.ndarray]:
    failed, best = np.isnan(stage.losses), np.arange(len(stage.losses)) == stage.best
    names = list(_MARK_STYLES)[2:] if final else [*list(_MARK_STYLES)[:2], "failed"]
    masks = zip(names, (~failed & ~best, best, failed), strict=True)
    return {name: mask for name, mask in masks if mask.any()}


def _marks(ax: Axes, roles: dict[str, np.ndarray], x: np.ndarray, y: np.ndarray) -> None:
    for role, mask in roles.items():
        ax.plot(x[mask], y[mask], ls="none", clip_on=False, **_MARK_STYLES[role])
