"""Count a column's values in the reference and in a batch, without giving away any rare one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spdoe.inputs.predictors import FEWEST_SHOWN

#: About the number of bars, and the share of the reference that may lie beyond each end.
_BARS, _TAIL = 10, 0.02


@dataclass(frozen=True)
class Tally:
    labels: tuple[str, ...]
    #: The share of the rows under each label. It is 0 if only a few rows are.
    reference: tuple[float, ...]
    batch: tuple[float, ...]


def tally(reference: np.ndarray, batch: np.ndarray, categories: Sequence[str] | None) -> Tally:
    """``categories`` has the text that each code stands for, if the column holds text."""
    both = [column[~np.isnan(column)] for column in (reference, batch)]
    if categories is None and len(np.unique(both[0])) > _BARS and len(edges := _edges(both[0])):
        spelled = list(map(_spelled, edges))
        inner = (f"{low} to {high}" for low, high in pairwise(spelled))
        labels = [f"under {spelled[0]}", *inner, f"{spelled[-1]} or more"]
        counts = [np.bincount(np.digitize(values, edges), None, len(labels)) for values in both]
    else:
        shown = _common(both)
        labels = [categories[int(value)] if categories else _spelled(value) for value in shown]
        counts = [np.array([np.sum(values == value) for value in shown]) for values in both]
        counts = [np.r_[n, len(values) - n.sum()] for n, values in zip(counts, both, strict=True)]
        labels.append("(others)")
    shares = np.zeros((2, len(labels) + 1))
    for row, own, column in zip(shares, counts, (reference, batch), strict=True):
        own = np.r_[own, np.isnan(column).sum()]
        row[:] = np.where(own < FEWEST_SHOWN, 0, own) / len(column)
    used = shares.any(axis=0)
    names = np.array([*labels, "(missing)"], object)[used]
    return Tally(tuple(names), *(tuple(row[used].round(4).tolist()) for row in shares))


def _edges(values: np.ndarray) -> np.ndarray:
    """Return round numbers at equal steps, which lie well within the range of some values."""
    ordered = np.sort(values[np.isfinite(values)])
    beyond = max(FEWEST_SHOWN, int(_TAIL * len(ordered)))
    if len(ordered) <= 2 * beyond or (low := ordered[beyond]) == (high := ordered[-beyond - 1]):
        return np.array([])
    unit = 10 ** np.floor(np.log10((high - low) / _BARS))
    step = next(k * unit for k in (1, 2, 5, 10, 20) if k * unit * _BARS >= high - low)
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)


def _common(both: Sequence[np.ndarray]) -> list[float]:
    """Return, in order, the values that have the largest share of either table."""
    largest: dict[float, float] = {}
    for values in both:
        distinct, counts = np.unique(values, return_counts=True)
        common = counts >= FEWEST_SHOWN
        for value, count in zip(distinct[common], counts[common], strict=True):
            largest[value] = max(largest.get(value, 0), count / len(values))
    return sorted(sorted(largest, key=lambda value: -largest[value])[:_BARS])


def _spelled(number: float) -> str:
    return f"{number + 0:.10g}".replace("-", "−")
