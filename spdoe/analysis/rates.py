"""Intervals for shares of test rows, and for the difference of two on the same rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, chdtrc, ndtri, stdtrit
from statsmodels.stats.proportion import proportion_confint

from spdoe.analysis.inference import LEVEL, Estimate

_Z = ndtri(1 - LEVEL / 2)


@dataclass(frozen=True)
class Bounded:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def rate(marked: np.ndarray, groups: np.ndarray | None) -> Bounded:
    """Return the share of marked rows with Wilson's interval, on fewer rows if groups are alike."""
    return wilson(float(marked.mean()), len(marked) / _design_effect(marked.astype(float), groups))


def rate_from(estimate: Estimate, rows: int, groups: int, in_one: int) -> Bounded:
    """Return Wilson's interval on as many rows as the estimate is worth, at most all.

    Few splits give a wide t interval, yet they are worth at least the rows tested ``in_one``.
    """
    value, units = estimate.value, groups or rows
    if not estimate.se > 0:
        return wilson(value, units)
    worth = value * (1 - value) / estimate.se**2
    least = min(worth, in_one * units / rows)
    return wilson(value, min(rows, max(worth * (_Z * estimate.se / estimate.margin) ** 2, least)))


def wilson(share: float, rows: float) -> Bounded:
    low, high = proportion_confint(share * rows, rows, LEVEL, "wilson") if rows else (0, 1)
    return Bounded(share, min(float(low), share), max(float(high), share))


def mcnemar(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None) -> float:
    """Return McNemar's exact p value or, with groups, that of their summed differences."""
    gaps = first.astype(int) - second
    if not gaps.sum():
        return 1.0
    if groups is None:
        return float(
            min(2 * bdtr(min(np.sum(gaps > 0), np.sum(gaps < 0)), np.sum(gaps != 0), 0.5), 1)
        )
    sums = np.bincount(groups, gaps)
    return float(chdtrc(1, (abs(gaps.sum()) - 1) ** 2 / np.square(sums).sum()))


def difference(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None) -> Bounded:
    """Return the first share less the second, with Bonett and Price's (2012) interval."""
    gaps = first.astype(float) - second
    rows = len(gaps) / _design_effect(gaps, groups)
    up, down = ((np.mean(side) * rows + 1) / (rows + 2) for side in (gaps > 0, gaps < 0))
    margin = _Z * np.sqrt((up + down - (up - down) ** 2) / (rows + 2)) if rows else 1
    low, high = np.clip([up - down - margin, up - down + margin], -1, 1)
    return Bounded(float(gaps.mean()), float(low), float(high))


def _design_effect(values: np.ndarray, groups: np.ndarray | None) -> float:
    """Return how much groups raise a mean's variance, allowing for their being few."""
    if groups is None:
        return 1.0
    numbers = np.unique(groups, return_inverse=True)[1]
    count, centred = numbers.max() + 1, values - values.mean()
    if count < 2:
        return np.inf
    between = np.square(np.bincount(numbers, centred)).sum() * count / (count - 1)
    # Equal values cannot show how alike a group's rows are, so each group counts as one row.
    ratio = between / np.square(centred).sum() if centred.any() else len(values) / count
    return max(ratio * (stdtrit(count - 1, 1 - LEVEL / 2) / _Z) ** 2, 1.0)
