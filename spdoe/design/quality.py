"""What a plan can be expected to find, with one error or with the two of a split plot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, islice, product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import fdtri, ncfdtr

from spdoe.design.coding import Coding
from spdoe.design.exchange import moments
from spdoe.design.terms import Term, is_square

#: Settings slightly off their levels mix the two errors. A share below this is ignored.
_NEGLIGIBLE_SHARE = 0.02


@dataclass(frozen=True)
class Variances:
    """Estimates of variances, and the coefficients' covariance that follows from them.

    A variance that cannot be estimated is NaN, and so is whatever depends on it.
    """

    values: np.ndarray
    #: The covariance of the estimates in ``values``.
    doubt: np.ndarray
    #: For each variance, the derivative of the coefficients' covariance with respect to it.
    slopes: np.ndarray
    #: For each variance, its weight in the variance of one new run.
    in_a_run: np.ndarray
    #: For mean squares, their df. The smallest is a floor for Satterthwaite's df, which can be far
    #: too low when one mean square is subtracted from another.
    df: np.ndarray | None = None

    def _used(self, sizes: np.ndarray) -> np.ndarray:
        """Mark the variances whose weight matters. A NaN variance of small weight is ignored."""
        return sizes > np.where(np.isnan(self.values), _NEGLIGIBLE_SHARE, 1e-9) * sizes.max()

    def of(self, weights: np.ndarray, *, new_run: bool = False) -> tuple[float, float]:
        """Return the variance of a weighted sum of coefficients, and Satterthwaite's df."""
        slope = self.slopes @ weights @ weights + new_run * self.in_a_run
        used = self._used(np.abs(slope))
        variance = float(slope[used] @ self.values[used])
        spread = float(slope[used] @ self.doubt[np.ix_(used, used)] @ slope[used])
        if not (variance > 0 and spread > 0):
            return (0.0 if not used.any() else np.nan), np.nan
        return variance, max(
            2 * variance**2 / spread, 0 if self.df is None else self.df[used].min()
        )

    def of_several(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the covariance of several weighted sums, and the df of their joint F test.

        The df is that of Fai and Cornelius (1996).
        """
        parts = rows @ self.slopes @ rows.T
        used = self._used(np.abs(parts).max(axis=(1, 2)))
        covariance = np.tensordot(self.values[used], parts[used], 1)
        if not np.isfinite(covariance).all():
            return covariance, np.nan
        dfs = np.array([self.of(axis @ rows)[1] for axis in np.linalg.eigh(covariance)[1].T])
        if not np.ptp(dfs) > 1e-8:
            return covariance, float(dfs.mean())
        if dfs.min() <= 2:
            return covariance, float(dfs.min())
        mean = np.sum(dfs / (dfs - 2))
        return covariance, float(2 * mean / (mean - len(dfs)))


@dataclass(frozen=True)
class Strata:
    """A model's matrix on runs that lie in whole plots, which are numbered from 0.

    A ``ratio`` is the variance between whole plots divided by that within them.
    """

    matrix: np.ndarray
    plots: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.plots)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of each whole plot."""
        runs = np.arange(len(self.plots))
        return csr_array((np.ones(len(runs)), (self.plots, runs))) @ values

    @cached_property
    def _plain(self) -> np.ndarray:
        return np.linalg.inv(self.matrix.T @ self.matrix)

    @cached_property
    def between(self) -> tuple[np.ndarray, np.ndarray]:
        """The residual contrasts between whole plots.

        The first array has the multiple of the whole-plot variance in each contrast's variance. The
        second has a column of weights on the whole plots for each contrast.
        """
        totals = self.sums(self.matrix)
        loads, contrasts = np.linalg.eigh(np.diag(self.sizes) - totals @ self._plain @ totals.T)
        kept = loads > _NEGLIGIBLE_SHARE * self.sizes.mean()
        return loads[kept], contrasts[:, kept]

    @property
    def df(self) -> tuple[int, int]:
        """The degrees of freedom of the subplot error and of the whole-plot error."""
        between = len(self.between[0])
        return self.matrix.shape[0] - self.matrix.shape[1] - between, between

    @property
    def _load(self) -> float:
        """The multiple of the whole-plot variance in the whole-plot error's mean square."""
        loads = self.between[0]
        return float(loads.mean() if len(loads) else self.sizes.mean())

    def whitened(self, values: np.ndarray, ratio: float) -> np.ndarray:
        """Return columns whose errors are independent, and have the subplot variance."""
        shares = (1 - (1 + self.sizes * ratio) ** -0.5) / self.sizes
        return values - (shares * self.sums(values).T).T[self.plots]

    def information(
        self, variances: np.ndarray, squares: tuple[float, np.ndarray] | None
    ) -> np.ndarray:
        """Return the information in the restricted likelihood about the two variances.

        ``squares`` holds the subplot error's sum of squares and each squared contrast between whole
        plots. With it the result is the observed information, and without it the expected.
        """
        (within, _), loads = self.df, np.r_[0, self.between[0]]
        rows, counts = np.column_stack([np.ones(len(loads)), loads]), np.r_[within, loads[1:] > 0]
        means = rows @ variances
        seen = counts * means if squares is None else np.r_[squares[0], squares[1]]
        return rows.T * (seen / means**3 - counts / means**2 / 2) @ rows

    def jointly(
        self, variances: np.ndarray, squares: tuple[float, np.ndarray] | None = None
    ) -> Variances:
        """Return the `Variances` of generalised least squares with both variance components."""
        ratio = variances[1] / variances[0]
        white = self.whitened(self.matrix, ratio)
        pulls = self.whitened(white, ratio) @ np.linalg.inv(white.T @ white)
        totals = self.sums(pulls)
        doubt = np.linalg.inv(self.information(variances, squares))
        return Variances(
            variances, doubt, np.array([pulls.T @ pulls, totals.T @ totals]), np.ones(2)
        )

    def apart(self, mean_squares: np.ndarray, df: np.ndarray) -> Variances:
        """Return the `Variances` of ordinary least squares with a mean square for each error."""
        size, totals = self._load, self.sums(self.matrix @ self._plain)
        whole = totals.T @ totals / size
        doubt = np.diag(2 * mean_squares**2 / np.where(df > 0, df, np.nan))
        slopes = np.array([self._plain - whole, whole])
        return Variances(mean_squares, doubt, slopes, np.array([1 - 1 / size, 1 / size]), df)

    def pooled(self, mean_square: float) -> Variances:
        """Return the `Variances` of ordinary least squares with one pooled error."""
        doubt = np.array([[2 * mean_square**2 / sum(self.df)]])
        return Variances(np.array([mean_square]), doubt, self._plain[None], np.ones(1))

    def expected(self, ratio: float) -> Variances:
        """Return the `Variances` expected before any run, for a subplot variance of 1."""
        if min(self.df):
            return self.jointly(np.array([1.0, ratio]))
        return self.apart(np.array([1, 1 + self._load * ratio]), np.array(self.df))

    def is_whole(self, columns: np.ndarray) -> bool:
        """Tell whether the columns are constant in each whole plot, up to small deviations."""
        means = (self.sums(columns).T / self.sizes).T[self.plots]
        return bool(
            np.square(columns - means).sum()
            <= _NEGLIGIBLE_SHARE * np.square(columns - columns.mean(axis=0)).sum()
        )


_POINTS, _MOST_PATTERNS = 4096, 500


def power(noncentrality: float, df: int, error_df: float, level: float) -> float:
    """Return the probability that an F test rejects."""
    if not error_df > 0:
        return np.nan
    miss = ncfdtr(df, error_df, noncentrality, fdtri(df, error_df, 1 - level))
    return float(1 - np.nan_to_num(miss))  # ncfdtr gives NaN where the power is nearly 1


@dataclass(frozen=True)
class Quality:
    """A plan under a model that it can estimate, for noise of standard deviation 1."""

    coding: Coding
    coded: np.ndarray
    terms: Sequence[Term]
    #: For a split plot: each run's whole plot, and the variance between whole plots.
    plots: np.ndarray | None = None
    ratio: float = 1.0

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.coding.matrix(self.coded, [*self.terms, *self.coding.block_terms])

    @cached_property
    def covariance(self) -> np.ndarray:
        rows = self.strata.whitened(self.matrix, self.ratio) if self.strata else self.matrix
        return np.linalg.inv(rows.T @ rows)

    @cached_property
    def strata(self) -> Strata | None:
        return None if self.plots is None else Strata(self.matrix, self.plots)

    @cached_property
    def _variances(self) -> Variances:
        assert self.strata is not None
        return self.strata.expected(self.ratio)

    def in_whole_plots(self, term: Term) -> bool:
        """Tell whether a term only varies between whole plots."""
        return bool(
            self.strata and self.strata.is_whole(self.coding.matrix(self.coded, [term])[:, 1:])
        )

    def df_for(self, term: Term) -> float:
        """Return the degrees of freedom of the error that a term is tested against."""
        if self.strata is None:
            return self.error_df
        return float(np.nan_to_num(self._variances.of_several(self.hypotheses[term])[1]))

    @property
    def error_df(self) -> int:
        return self.matrix.shape[0] - self.matrix.shape[1]

    @property
    def pure_df(self) -> int:
        """The df of runs repeated within a block or, if there are none, in other blocks."""
        within = len(self.coded) - len(np.unique(self.coded, axis=0))
        if within or not self.coding.block:
            return within
        settings, cells = np.unique(self.coded[:, :-1], axis=0, return_inverse=True)
        shifts = (self.coded[:, [-1]] == self.coding.block.codes).astype(float)
        rest = shifts - pd.DataFrame(shifts).groupby(cells).transform("mean").to_numpy()
        return len(cells) - len(settings) - int(np.linalg.matrix_rank(rest, tol=1e-9))

    @cached_property
    def places(self) -> dict[Term, np.ndarray]:
        """Each term's positions among the coefficients."""
        ends = np.cumsum([1, *(len(self.coding.split([term])) for term in self.terms)])
        return {term: np.arange(ends[i], ends[i + 1]) for i, term in enumerate(self.terms)}

    @cached_property
    def hypotheses(self) -> dict[Term, np.ndarray]:
        """For each term and the block, the weighted sums of coefficients that its test sets to 0.

        Usually these are the term's own coefficients. A product of mixture components is evaluated
        where the other components are absent, which matches Scheffé's coefficient.
        """
        coding, every = self.coding, [*self.terms, *self.coding.block_terms]
        columns, absent = [(), *coding.split(every)], {}
        if coding.space:
            middle, half = coding.space.scales
            starts = {i: coding.spans[i].start for i in coding.components}
            absent = {c: -middle[i] / half[i] - coding.origin[c] for i, c in starts.items()}
        rows, hypotheses = np.eye(len(columns)), {}
        for j, column in enumerate(columns):
            for k, other in enumerate(columns if len(absent.keys() & column) > 1 else ()):
                rest = list((Counter(other) - Counter(column)).elements())
                if rest and len(other) == len(column) + len(rest) and set(rest) <= absent.keys():
                    rows[j, k] = np.prod([absent[c] for c in rest])
        start = 1
        for term in every:
            hypotheses[term] = rows[start : (start := start + len(coding.split([term])))]
        return hypotheses

    @cached_property
    def vif(self) -> dict[Term, float]:
        """Fox and Monette's generalised VIF to the power 1/df. For one df it is the usual VIF."""
        if self.strata:
            return replace(self, plots=None).vif
        centred = self.matrix - self.matrix.mean(axis=0)
        return {
            term: _mean_eigenvalue(centred[:, at].T @ centred[:, at] @ self._covariance_of(term))
            for term, at in self.places.items()
        }

    def signal(self, term: Term) -> float:
        """Return the noncentrality of a term's test for an effect of 1.

        An effect is the range of the term's contribution within the factors' levels. With three or
        more categories the worst case is used: the two that are hardest to tell apart differ by the
        effect, and the others lie midway.
        """
        rows = self.hypotheses[term]
        precision = np.linalg.inv(rows @ self.covariance @ rows.T)
        blended, patterns_by_factor = self.coding.blended(term), []
        for i in dict.fromkeys(term):
            if i in blended:
                patterns_by_factor.append(
                    self._blending() if len(blended) == 1 else [np.full(1, 1.0)]
                )
                continue
            width = len(self.coding.spans[i])
            unit = np.eye(width + 1)[:, :width]
            patterns_by_factor.append(
                [unit[a] - unit[b] for a, b in combinations(range(width + 1), 2)]
            )
        patterns = (
            reduce(np.kron, parts) for parts in islice(product(*patterns_by_factor), _MOST_PATTERNS)
        )
        span = self.coding.span_of(term) if len(blended) > 1 else 1 if is_square(term) else 2
        return min(float(b @ precision @ b) for b in patterns) / span**2

    def _blending(self) -> list[np.ndarray]:
        """Return, for each component, the slopes of a response that rises by 2 over its range."""
        space = self.coding.space
        assert space is not None
        half = space.scales[1][space.components]
        widths = np.ptp(space.widened(space.region.vertices), axis=0)[space.components]
        return list(np.vstack([np.eye(len(half) - 1), -half[:-1] / half[-1]]) * 2 / widths[:, None])

    def power(self, term: Term, effect: float, level: float) -> float:
        return power(
            self.signal(term) * effect**2, len(self.places[term]), self.df_for(term), level
        )

    def detectable(self, term: Term, wanted: float, level: float) -> float:
        """Return the effect that is found with the wanted power."""
        df, error_df = len(self.places[term]), self.df_for(term)
        if not power(1e9, df, error_df, level) > wanted:
            return np.nan
        needed = brentq(lambda x: power(x, df, error_df, level) - wanted, 0, 1e9)
        return float(np.sqrt(needed / self.signal(term)))

    @cached_property
    def d_efficiency(self) -> float:
        """det(X'X / n)^(1/p) once the blocks are allowed for, with categories scaled as ±1 is.

        It is NaN for a mixture or a split plot, for which 1 is not the best that can be reached.
        """
        if self.coding.components or self.strata:
            return np.nan
        balanced = 0.0
        for term in self.terms:
            widths = [len(self.coding.spans[i]) for i in term]
            # In a balanced plan, w columns of w + 1 categories have det(X'X / n) = (w + 1)^(1 - w).
            balanced += sum((1 - w) * np.log(w + 1) * np.prod(widths) / w for w in widths)
        size = len(self._for_prediction)
        log_determinant = -np.linalg.slogdet(self._for_prediction * len(self.coded))[1]
        return float(np.exp((log_determinant - balanced) / size))

    @cached_property
    def mean_variance(self) -> float:
        """The variance of a predicted mean, averaged over the region."""
        return float(np.sum(self._for_prediction * moments(self.coding, self.terms)))

    @cached_property
    def errors_in_the_box(self) -> np.ndarray:
        """The sorted standard errors of the predicted mean at random points of the region."""
        rng = np.random.default_rng(0)
        points = np.column_stack(
            [
                rng.uniform(-1, 1, _POINTS) if f.numeric else rng.choice(f.codes, _POINTS)
                for f in self.coding.factors
            ]
        )
        if space := self.coding.space:
            points[:, space.tied] = space.region.sample(_POINTS, rng)
        rows = self.coding.matrix(points, self.terms)
        return np.sort(np.sqrt(np.einsum("ij,ij->i", rows @ self._for_prediction, rows)))

    @property
    def _for_prediction(self) -> np.ndarray:
        size = 1 + len(self.coding.split(self.terms))
        return self.covariance[:size, :size]

    def _covariance_of(self, term: Term) -> np.ndarray:
        return self.covariance[np.ix_(self.places[term], self.places[term])]


def _mean_eigenvalue(matrix: np.ndarray) -> float:
    return float(np.exp(np.linalg.slogdet(matrix)[1] / len(matrix)))
