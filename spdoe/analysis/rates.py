"""Intervals for measures of one set of test rows, and bootstrap and rejection error rates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc, ndtri, stdtrit

from spdoe.analysis.inference import LEVEL, Estimate

_Z = ndtri(1 - LEVEL / 2)
_FEW_FOR_AUC, _MOST_COLUMNS = 30, 20


@dataclass(frozen=True)
class Bounded:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def clipped(estimate: Estimate, limits: tuple[float, float], excess: float = 0.0) -> Bounded:
    """Return a t interval, with its low end lowered by ``excess``, clipped to a measure's limits.

    If the standard error is 0 the ends are NaN, since a sample without variation does not show that
    the population has none.
    """
    if not estimate.se > 1e-12:
        return Bounded(estimate.value, np.nan, np.nan)
    return Bounded(
        estimate.value, *np.clip([estimate.low - excess, estimate.high], *limits).tolist()
    )


@dataclass(frozen=True)
class RowEstimate:
    """A measure's value, with the influence of each independent row or set of rows on it."""

    value: float
    influence: np.ndarray
    df: float
    #: If the measure is a proportion, the number of rows in its denominator; otherwise NaN.
    trials: float = np.nan
    grouped: bool = False
    #: How much chance alone may have added to the value.
    excess: float = 0.0

    @property
    def estimate(self) -> Estimate:
        if not self.df > 0:
            return Estimate(self.value, np.nan, 0)
        variance = np.square(self.influence).sum() * (1 + 1 / self.df)
        return Estimate(self.value, float(np.sqrt(variance)), self.df)

    @property
    def pseudo_values(self) -> np.ndarray:
        """Values that scatter around the estimate as measures of independent samples would."""
        return self.value + len(self.influence) * self.influence

    def bounded(self, limits: tuple[float, float]) -> Bounded:
        if np.isnan(self.trials) or np.isnan(self.value):
            return clipped(self.estimate, limits, self.excess)
        if not self.grouped:
            return wilson(self.value, self.trials)
        return rate_from(self.estimate, self.trials, min(len(self.influence), self.trials), 0)

    def minus(self, other: "RowEstimate", *, counted: bool) -> tuple[Bounded, float]:
        """Return the paired difference and its p value.

        A measure that is ``counted`` over single rows moves in steps, so its test gets a continuity
        correction.
        """
        if np.isnan(self.value - other.value):
            return Bounded(np.nan, np.nan, np.nan), np.nan
        gaps = self.influence - other.influence
        gap = RowEstimate(round(self.value - other.value, 12), gaps, self.df).estimate
        # The rows where the two differ dominate these sums, so the ratio is one such row's step.
        step = np.abs(gaps**3).sum() / np.square(gaps).sum() if counted and gaps.any() else 0.0
        p = Estimate(max(abs(gap.value) - step, 0), gap.se, gap.df).p
        interval = clipped(gap, (-np.inf, np.inf))
        if np.isnan(self.trials + other.trials) or not (gaps.any() or gap.value):
            return interval, p
        # A proportion of few rows can have a standard error of 0, as when two of two are right. The
        # interval is therefore widened to at least Newcombe's.
        below, above = _margin_below(self, other), _margin_below(other, self)
        towards_zero = below if gap.value > 0 else above
        p = max(p, Estimate(gap.value, towards_zero / _Z, np.inf).p)
        low, high = (
            np.fmin(interval.low, gap.value - below),
            np.fmax(interval.high, gap.value + above),
        )
        return Bounded(gap.value, float(low), float(high)), p


def spread_of_parts(influence: np.ndarray, groups: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Return standard errors and degrees of freedom, from the parts' influence on the last axis.

    If a few parts account for most of the variance, as when a fault changes few predictions, the
    variance is itself uncertain. Satterthwaite's degrees of freedom allow for that. They are also
    limited to those of so many ``groups``, whose mean then has to be estimated too.
    """
    squares, count = np.square(influence), influence.shape[-1]
    total = squares.sum(axis=-1)
    if count < 2:
        return total * np.nan, total * 0
    unevenness = count * squares.var(axis=-1)
    df = np.divide(2 * total**2, unevenness, np.full_like(total, np.inf), where=unevenness > 0)
    se, df = np.sqrt(total * count / (count - 1)), np.minimum(df, count - 1)
    if groups < count:
        factor = np.sqrt(groups / (groups - 1)) if groups > 1 else np.nan
        se, df = np.where(groups - 1 < df, se * factor, se), np.minimum(df, groups - 1)
    return se, df


def from_parts(value: float, influence: np.ndarray, groups: float = np.inf) -> Estimate:
    """Estimate a quantity from the influence of each independent part of the rows."""
    return Estimate(value, *map(float, spread_of_parts(influence, groups)))


def auc_trials(rarest: float, classes: int) -> float:
    """Return the trials of a proportion as precise as the AUC, if one of two classes has few rows.

    Few rows often tie or rank alike, and DeLong's variance then collapses. By Hanley and McNeil's
    (1982) formula, the AUC of m rows against many is about as precise as a share of 2m rows.
    """
    return 2.0 * rarest if classes == 2 and rarest < _FEW_FOR_AUC else np.nan


def groups_of_rarest(truth: np.ndarray, groups: np.ndarray | None) -> float:
    """Return the fewest groups that hold a class, by Kish's effective count, or inf without groups.

    A measure that weighs the classes rests on only so many independent cases.
    """
    if groups is None or not len(truth):
        return np.inf
    sizes = (np.unique(groups[truth == c], return_counts=True)[1] for c in np.unique(truth))
    return float(min(round(n.sum() ** 2 / np.square(n).sum()) for n in sizes))


def rows_of_rarest(truth: np.ndarray, groups: np.ndarray, values: np.ndarray) -> float:
    """Return the fewest independent rows that a class's rows are worth.

    That depends on how alike the rows of a group are in the columns of ``values``.
    """

    def worth(rows: np.ndarray) -> float:
        ranks = pd.DataFrame(values[rows, :_MOST_COLUMNS]).rank(na_option="top").to_numpy()
        return rows.sum() / np.median([_design_effect(x, groups[rows]) for x in ranks.T])

    fewest = min(worth(truth == c) for c in np.unique(truth))
    return max(float(fewest), groups_of_rarest(truth, groups))


def resting_on(estimate: Estimate, groups: float) -> Estimate:
    """Limit the degrees of freedom to those of so many groups, whose mean they also estimate."""
    if groups - 1 >= estimate.df:
        return estimate
    factor = np.sqrt(groups / (groups - 1)) if groups > 1 else np.nan
    return replace(estimate, se=float(estimate.se * factor), df=groups - 1)


def _margin_below(first: RowEstimate, second: RowEstimate) -> float:
    """Return how far below its value a difference of shares may lie, by Newcombe's method."""
    fall = first.value - first.bounded((0, 1)).low
    rise = second.bounded((0, 1)).high - second.value
    norms = np.linalg.norm(first.influence) * np.linalg.norm(second.influence)
    correlation = first.influence @ second.influence / norms if norms > 1e-12 else 0.0
    return float(np.sqrt(max(fall**2 + rise**2 - 2 * correlation * fall * rise, 0)))


def rate(marked: np.ndarray, groups: np.ndarray | None) -> Bounded:
    """Return the share of marked rows with Wilson's interval, allowing for the design effect."""
    return wilson(float(marked.mean()), len(marked) / _design_effect(marked.astype(float), groups))


def rate_from(estimate: Estimate, rows: float, groups: float, in_one: float) -> Bounded:
    """Return Wilson's interval for the estimate's effective sample size, which is at most ``rows``.

    The effective size is reduced when the standard error has few degrees of freedom, as with few
    splits. That reduction stops at ``in_one``, the number of rows tested in one split, or at the
    corresponding number of groups.
    """
    value, units = estimate.value, groups or rows
    if not estimate.se > 0:
        return wilson(value, units)
    effective_rows = value * (1 - value) / estimate.se**2
    least = min(effective_rows, in_one * units / rows)
    return wilson(
        value, min(rows, max(effective_rows * (_Z * estimate.se / estimate.margin) ** 2, least))
    )


def wilson(share: float, rows: float) -> Bounded:
    # Importing statsmodels' version takes 0.5 s, and loads polars if that is installed.
    centre = share * rows + _Z**2 / 2
    half = _Z * np.sqrt(share * (1 - share) * rows + _Z**2 / 4)
    low, high = np.clip(np.array([centre - half, centre + half]) / (rows + _Z**2), 0, 1)
    return Bounded(share, min(float(low), share), max(float(high), share))


def mcnemar(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None) -> float:
    """Return McNemar's exact p value or, with groups, a χ² version on the groups' sums."""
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
    """Return the factor by which grouping inflates a mean's variance, enlarged for few groups."""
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


#: The share of distinct rows in a large bootstrap sample.
_DISTINCT_SHARE = 0.632
#: Thresholds of overfitting, as fractions of the gap from the apparent to the no-information error.
_MILD, _SEVERE = 0.25, 0.5


@dataclass(frozen=True)
class Bootstrap:
    apparent: float
    #: The mean of each bootstrap fit's error on all rows less that on its own sample.
    optimism: float
    #: The error rate on the rows that were left out of each bootstrap sample.
    out_of_bag: float
    #: The error if the assignments were independent of the true classes.
    no_information: float

    @property
    def corrected(self) -> float:
        return self.apparent + self.optimism

    @property
    def weighted(self) -> float:
        """Efron's (1983) .632 estimate."""
        return (1 - _DISTINCT_SHARE) * self.apparent + _DISTINCT_SHARE * self.out_of_bag

    def optimistic(self, estimate: float, tested: float) -> bool:
        """Tell whether overfitting makes an estimate that uses the apparent error too low.

        If the overfitting is mild, the estimate must also be below ``tested``, the error on test
        rows.
        """
        gap, room = self.out_of_bag - self.apparent, max(self.no_information - self.apparent, 0)
        mild = gap > min(_MILD * room, self.apparent) and estimate < tested
        return mild or gap > _SEVERE * room


def after_rejection(wrong: np.ndarray, doubt: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the error rate that remains after rejecting each share of the most doubtful rows.

    Where rows tie in doubt, the result is the expected value for a random choice among them.
    """
    level = np.unique(doubt, return_inverse=True)[1]
    kept, errors = (np.r_[0, np.cumsum(np.bincount(level, w))] for w in (None, wrong))
    wanted = (1 - shares) * len(wrong)
    return np.interp(wanted, kept, errors) / wanted
