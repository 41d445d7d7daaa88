"""Intervals, tests and their adjustment, and the association of memberships with predictors."""

from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain, combinations, islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtr, stdtrit

from spdoe.design.terms import Term, model_terms, new_directions

LEVEL = 0.05
#: A value below this fraction of the responses' size is rounding error, not an effect.
ROUNDING = 1e-9
#: The weights of a difference between two values, and of a curvature.
CHANGE, SQUARE = (1, -1), (1, -2, 1)
UNLIMITED = (-np.inf, np.inf)
_MOST_CONTRASTS, _MOST_TRIED = 255, 5000


@dataclass(frozen=True)
class Estimate:
    """An estimate with its standard error, 95% t interval and two-sided p value against 0."""

    value: float
    se: float
    df: float
    _: KW_ONLY
    #: How much of the value may be a systematic error. The interval and the test allow for it.
    bias: float = 0.0
    #: The lowest and the highest value that is possible. The interval stays between them.
    limits: tuple[float, float] = UNLIMITED

    @property
    def margin(self) -> float:
        return float(stdtrit(self.df, 1 - LEVEL / 2) * self.se + self.bias)

    @property
    def low(self) -> float:
        return float(np.clip(self.value - self.margin, *self.limits))

    @property
    def high(self) -> float:
        return float(np.clip(self.value + self.margin, *self.limits))

    @property
    def p(self) -> float:
        size = max(abs(self.value) - self.bias, 0)
        return float(size == 0 if self.se == 0 else 2 * stdtr(self.df, -size / self.se))

    def within(self, limits: tuple[float, float], weights: ArrayLike = 1) -> Self:
        """Bound the estimate of a weighted sum of quantities that each lie within ``limits``.

        The default is one such quantity. For a change in it, the weights are `CHANGE`. A value
        beyond the limits shows that they do not hold, and they are then ignored.
        """
        ends = np.sort(np.outer(np.extract(weights, weights), limits)).sum(axis=0).round(12)
        low, high = ends.tolist()
        holds = low - ROUNDING <= self.value <= high + ROUNDING
        return replace(self, limits=(low, high)) if holds else self

    def fitted_within(self, limits: tuple[float, float]) -> Self:
        """Bound a fitted value, which unlike a measured one can overshoot the limits."""
        return replace(self, value=float(np.clip(self.value, *limits)), limits=limits)

    def times(self, factor: float) -> "Estimate":
        size = abs(factor)
        scaled = Estimate(factor * self.value + 0.0, size * self.se, self.df, bias=size * self.bias)
        return scaled.within(self.limits, factor)

    def among(self, tests: int) -> Self:
        """Widen the interval for simultaneous coverage of ``tests`` estimates (Bonferroni)."""
        wide, usual = (stdtrit(self.df, 1 - LEVEL / 2 / count) for count in (max(tests, 1), 1))
        return replace(self, se=float(self.se * wide / usual))


def holm(p: np.ndarray) -> np.ndarray:
    """Apply Holm's adjustment to the p values that are not NaN."""
    # statsmodels' version runs the garbage collector on every call, which costs 0.1 s.
    adjusted = np.array(p, dtype=float)
    order = np.argsort(adjusted)[: np.sum(~np.isnan(adjusted))]
    steps = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
    return adjusted


def pseudo_standard_error(contrasts: np.ndarray) -> float:
    """Lenth's (1989) robust scale of contrasts, most of which are taken to be noise."""
    sizes = np.abs(contrasts)
    small = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return 1.5 * float(np.median(small)) if len(small) else 0.0


def all_contrasts(coded: np.ndarray, terms: list[Term]) -> list[tuple[Term, np.ndarray]]:
    """Return a unit contrast for each term, and then for further interactions, lowest order first.

    The further contrasts use up the remaining degrees of freedom of an unreplicated plan.
    """
    k = coded.shape[1]
    higher = (term for order in range(3, k + 1) for term in combinations(range(k), order))
    tried = chain(terms, islice(chain(model_terms("quadratic", k), higher), _MOST_TRIED))
    return list(islice(new_directions(coded, tried), max(len(terms), _MOST_CONTRASTS)))


def lenth(coded: np.ndarray, terms: list[Term], y: np.ndarray) -> tuple[float, float]:
    """Return the error's standard deviation and its degrees of freedom, from unreplicated runs."""
    contrasts = np.array([direction @ y for _, direction in all_contrasts(coded, terms)])
    # A factor to which the classifier is invariant has contrasts of exactly 0. Counting many of
    # those as noise would make every other contrast look significant.
    nonzero = np.abs(contrasts) > ROUNDING * np.abs(y).max()
    if not nonzero.any():
        return (0.0 if len(contrasts) else np.nan), len(contrasts) / 3
    if nonzero.mean() < 0.75:
        contrasts = contrasts[nonzero]
    return pseudo_standard_error(contrasts), len(contrasts) / 3


_BINS, _LEAST_IN_A_BIN = 10, 8
#: A smaller share of the memberships' variance is ignored, even if it is significant.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Influence:
    position: int
    #: The share of the memberships' variance that lies between bins of the predictor's ranks.
    share: float
    p_adjusted: float
    #: For each class, its mean membership above the predictor's median less that below.
    rises: np.ndarray

    @property
    def telling(self) -> bool:
        return self.p_adjusted < LEVEL and self.share >= _NEGLIGIBLE


def influences(
    memberships: np.ndarray, X: np.ndarray, groups: np.ndarray | None = None
) -> list[Influence]:
    """Return the influence of each column of X, the largest first. NaN in X is a missing value."""
    units = np.arange(len(X)) if groups is None else groups
    known = ((x, ~np.isnan(x)) for x in X.T)
    results = [_association(memberships[k], x[k], len(np.unique(units[k]))) for x, k in known]
    adjusted = holm(np.array([p for _, p, _ in results]))
    by_column = [
        Influence(j, s, float(adjusted[j]), rises) for j, (s, _, rises) in enumerate(results)
    ]
    return sorted(by_column, key=lambda influence: -influence.share)


def binned(x: np.ndarray, count: int) -> np.ndarray:
    """Return each value's bin, from 0. Bins are of about equal size, and ties share a bin."""
    _, inverse, sizes = np.unique(x, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2) / len(x)
    return np.unique((middles * count).astype(int), return_inverse=True)[1][inverse]


def bin_means(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Return the mean of each column of ``values`` in each bin, with a row per bin."""
    return np.array([np.bincount(bins, column) / np.bincount(bins) for column in values.T]).T


def rank_bins(x: np.ndarray, units: int) -> np.ndarray:
    return binned(x, int(np.clip(units // _LEAST_IN_A_BIN, 2, _BINS)))


def _association(
    memberships: np.ndarray, x: np.ndarray, rows: int
) -> tuple[float, float, np.ndarray]:
    """Return the share of variance, the p value and the rises for one predictor.

    ``rows`` is the sample size of the F test: the number of groups, if the rows are grouped.
    """
    nothing = 0.0, 1.0, np.zeros(memberships.shape[1])
    if rows < 4 or not np.ptp(x):
        return nothing
    bins, centred = rank_bins(x, rows), memberships - memberships.mean(axis=0)
    total, df = np.square(centred).sum(), bins.max()
    if total < 1e-12 * rows:
        return nothing
    between = np.bincount(bins) @ np.square(bin_means(centred, bins)).sum(axis=1)
    within = max(total - between, 1e-300) / (rows - df - 1)
    # The test uses the degrees of freedom of one class. All classes together have more, so it is
    # conservative.
    p = fdtrc(df, rows - df - 1, between / df / within)
    low, high = bin_means(memberships, binned(x, 2))
    return float(max(1 - within * (rows - 1) / total, 0)), float(p), high - low
