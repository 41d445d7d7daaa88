"""One response of an ordinary experiment: least squares, or Lenth's (1989) method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri, stdtrit

from spdoe.analysis.effects import Effect
from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.inference import (
    LEVEL,
    ROUNDING,
    Estimate,
    all_contrasts,
    holm,
    pseudo_standard_error,
)
from spdoe.design.coding import Coding
from spdoe.design.quality import Quality
from spdoe.design.terms import Term, columns, model_matrix

FEWEST_CONTRASTS = 7


@dataclass(frozen=True)
class Lenth:
    #: Each contrast's term and its size as an effect. The term is None if no single term matches.
    effects: list[tuple[Term | None, float]]
    runs: int

    @property
    def pse(self) -> float:
        return pseudo_standard_error(np.array([value for _, value in self.effects]))

    @property
    def df(self) -> float:
        return len(self.effects) / 3

    @property
    def sigma(self) -> float:
        return self.pse * np.sqrt(self.runs) / 2

    @property
    def margin(self) -> float:
        return float(stdtrit(self.df, 1 - LEVEL / 2) * self.pse)

    @property
    def simultaneous_margin(self) -> float:
        level = (1 + (1 - LEVEL) ** (1 / len(self.effects))) / 2
        return float(stdtrit(self.df, level) * self.pse)

    def beyond(self, margin: float) -> list[Term]:
        return [term for term, value in self.effects if term and abs(value) > margin]


def lenth_of(
    coding: Coding, coded: np.ndarray, terms: Sequence[Term], y: np.ndarray
) -> Lenth | None:
    """Return None unless every factor has two levels and no run is repeated."""
    return from_contrasts(contrasts_of(coding, coded, terms), y)


def contrasts_of(
    coding: Coding, coded: np.ndarray, terms: Sequence[Term]
) -> list[tuple[Term | None, np.ndarray]]:
    """Return the terms and unit contrasts of an unreplicated two-level plan; [] for other plans."""
    meant, k = coding.nominal(coded), len(coding.factors)
    if len(np.unique(meant[:, :k], axis=0)) < len(coded) or (np.abs(meant[:, :k]) != 1).any():
        return []
    if any(len(span) > 1 for span in coding.spans[:k]) or coding.components:
        return []
    if len(coding.block_terms) > bool(coding.block):  # a drift overlaps every contrast
        return []
    wide, blocks = coding.expand(coded), coding.split(coding.block_terms)
    # Choose further contrasts from the nominal plan. In the actual settings, small deviations would
    # make aliased terms look estimable.
    order = [term for term, _ in all_contrasts(coding.expand(meant), [*blocks, *terms])]
    contrasts: list[tuple[Term | None, np.ndarray]] = []
    for term, direction in all_contrasts(wide, order):
        if term not in blocks:
            alignment = direction @ columns(wide, [term])[:, 0] / np.sqrt(len(coded))
            named = term in terms or (alignment > 0.85 and max(term) < k)
            contrasts.append((term if named else None, direction))
    return contrasts


def from_contrasts(contrasts: list[tuple[Term | None, np.ndarray]], y: np.ndarray) -> Lenth | None:
    """Return None if the contrasts are too few, or most of them are exactly 0."""
    if len(contrasts) < FEWEST_CONTRASTS:
        return None
    scaled = 2 * (y - y.mean()) / np.sqrt(len(y))
    lenth = Lenth([(term, direction @ scaled) for term, direction in contrasts], len(y))
    return lenth if lenth.pse > ROUNDING * np.ptp(y) else None


@dataclass(frozen=True)
class Source:
    """A line of an analysis of variance. It is tested if it has an error mean square."""

    ss: float
    df: int
    error: float = np.nan
    error_df: float = 0

    @property
    def ms(self) -> float:
        return self.ss / self.df if self.df else np.nan

    @property
    def f(self) -> float:
        return self.ms / self.error if self.error > 0 else np.nan

    @property
    def p(self) -> float:
        if self.error_df == np.inf:
            return float(chdtrc(self.df, self.df * self.f))
        return float(fdtrc(self.df, self.error_df, self.f))


@dataclass(frozen=True)
class Regression:
    """A linear model with one normal error. Subclasses relax that assumption.

    The terms refer to factors, not columns, and exclude the block. The caller must ensure that the
    runs can estimate them.
    """

    coding: Coding
    coded: np.ndarray
    terms: tuple[Term, ...]
    y: np.ndarray

    def with_terms(self, terms: Sequence[Term]) -> Self:
        return replace(self, terms=tuple(terms))

    @property
    def every_term(self) -> list[Term]:
        return [*self.terms, *self.coding.block_terms]

    @cached_property
    def plan(self) -> Quality:
        return Quality(self.coding, self.coded, self.terms)

    @cached_property
    def meant(self) -> np.ndarray:
        return self.coding.nominal(self.coded)

    @cached_property
    def fit(self) -> Fit:
        wide, terms = self.coding.expand(self.coded), self.coding.split(self.every_term)
        fit = least_squares(wide, terms, self.y - self.y.mean())
        fit.coefficients[0] += self.y.mean()
        fit.coefficients[np.abs(fit.coefficients) < self.rounding] = 0
        return fit

    @cached_property
    def rounding(self) -> float:
        """The size, in the response's units, below which a value is floating-point error."""
        return float(1e-11 * np.ptp(self.y) + 1e-14 * np.abs(self.y).max())

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.plan.matrix @ self.fit.coefficients[:, 0]

    @cached_property
    def residuals(self) -> np.ndarray:
        rest = self.y - self.fitted
        return rest if np.abs(rest).max() > 100 * self.rounding else np.zeros_like(rest)

    @cached_property
    def leverage(self) -> np.ndarray:
        rows = self.plan.matrix
        return np.einsum("ij,ij->i", rows @ self.fit.covariance, rows).round(12)

    @property
    def residual(self) -> Source:
        return Source(float(self.residuals @ self.residuals), self.plan.error_df)

    @property
    def total(self) -> Source:
        return Source(float(len(self.y) * self.y.var()), len(self.y) - 1)

    @cached_property
    def lenth(self) -> Lenth | None:
        return lenth_of(self.coding, self.coded, self.terms, self.y)

    @property
    def lenths(self) -> dict[str, Lenth]:
        """Lenth's analysis for each error stratum, keyed by its name ("" if there is only one)."""
        return {"": self.lenth} if self.lenth else {}

    @cached_property
    def errors(self) -> Literal["residuals", "lenth", "none"]:
        """Where the standard errors come from."""
        if self.residual.df:
            return "residuals" if self.residual.ss else "none"
        return "lenth" if self.lenth else "none"

    @cached_property
    def noise(self) -> tuple[float, float]:
        """The error's standard deviation, and its degrees of freedom."""
        if self.errors == "lenth" and self.lenth:
            return self.lenth.sigma, self.lenth.df
        sigma = np.sqrt(self.residual.ms) if self.errors == "residuals" else np.nan
        return float(sigma), self.residual.df

    @property
    def r2(self) -> float:
        return 1 - self.residual.ss / self.total.ss

    @property
    def r2_adjusted(self) -> float:
        return 1 - self.residual.ms / self.total.ms

    @property
    def r2_predicted(self) -> float:
        """The leave-one-out R², or NaN if some run has a leverage of 1."""
        if self.leverage.max() > 1 - 1e-9:
            return np.nan
        return float(1 - np.square(self.residuals / (1 - self.leverage)).sum() / self.total.ss)

    def spread(self, rows: np.ndarray, *, new_run: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the standard error and the df of each row's weighted sum of the coefficients."""
        sigma, df = self.noise
        variances = np.einsum("ij,ij->i", rows @ self.fit.covariance, rows).clip(0) + new_run
        return sigma * np.sqrt(variances), np.full(len(rows), df)

    def estimates(self, rows: np.ndarray) -> list[Estimate]:
        """Estimate each row's weighted sum of the coefficients."""
        parts = rows @ self.fit.coefficients[:, 0], *self.spread(rows)
        return [
            Estimate(*fields) for fields in zip(*(part.tolist() for part in parts), strict=True)
        ]

    def differences(self, rows: np.ndarray) -> list[Estimate]:
        """Estimate contrasts that will be tested against 0. `Counts` treats these specially."""
        return self.estimates(rows)

    def estimate(self, weights: np.ndarray, fit: Fit | None = None) -> Estimate:
        """Estimate a weighted sum of the coefficients, or of those of a rewritten fit."""
        if fit is not None and fit.origin is not None:
            weights = weights @ fit.origin
        return self.estimates(weights[None])[0]

    @cached_property
    def coefficients(self) -> dict[Term, Estimate]:
        """The coefficients, keyed by their terms in columns. The empty term is the intercept."""
        estimates = self.estimates(np.eye(len(self.fit.coefficients)))
        return dict(zip([(), *self.fit.terms], estimates, strict=True))

    @cached_property
    def tests(self) -> dict[Term, Source]:
        """The test of each term, and of the block, given all the others."""
        return {term: self._test(rows) for term, rows in self.plan.hypotheses.items()}

    def _test(self, rows: np.ndarray) -> Source:
        """Test the hypothesis that these weighted sums of the coefficients are all 0."""
        b, (sigma, df) = rows @ self.fit.coefficients[:, 0], self.noise
        ss = float(b @ np.linalg.solve(rows @ self.fit.covariance @ rows.T, b))
        return Source(ss, len(rows), sigma**2, df)

    @property
    def overall(self) -> Source | None:
        """The test of all the terms together, if they share an error."""
        error = (self.noise[0] ** 2, self.noise[1]) if self.errors == "residuals" else ()
        return Source(max(self.total.ss - self.residual.ss, 0.0), self.fit.rank - 1, *error)

    @property
    def error_lines(self) -> dict[str, Source]:
        return {"Residual": self.residual}

    @cached_property
    def effects(self) -> dict[Term, Effect]:
        """Each term's effect: the signed range of its contribution within the factors' levels.

        With three or more categories the range is the largest of many differences, so its standard
        error is inflated to give Scheffé's interval, which ends at 0.
        """
        adjusted = holm(np.array([self.tests[term].p for term in self.terms]))
        effects = {}
        for term, q in zip(self.terms, adjusted, strict=True):
            e = self._span(term)
            effects[term] = Effect(
                e.value, e.se, e.df, term, float(q), {}, np.array([e.value]), limits=e.limits
            )
        return effects

    def _span(self, term: Term) -> Estimate:
        hypothesis = self.plan.hypotheses[term]
        if len(hypothesis) == 1:
            return self.differences(hypothesis * self.coding.span_of(term))[0]
        rows = self.coding.matrix(self.coding.corners(term), [term])[:, 1:] @ hypothesis
        parts = rows @ self.fit.coefficients[:, 0]
        gap = self.differences(rows[[parts.argmax()]] - rows[parts.argmin()])[0]
        if gap.df == np.inf:
            scheffe = np.sqrt(chdtri(len(hypothesis), LEVEL))
        else:
            scheffe = np.sqrt(len(hypothesis) * fdtri(len(hypothesis), gap.df, 1 - LEVEL))
        se = float(gap.se * scheffe / stdtrit(gap.df, 1 - LEVEL / 2))
        return replace(gap, se=se, limits=(0.0, np.inf))

    def rows(self, coded: np.ndarray) -> np.ndarray:
        """Return the model's rows at settings of the factors, for the mean of the blocks."""
        return model_matrix(self.coding.expand(coded), self._terms_in_columns)

    @cached_property
    def _terms_in_columns(self) -> list[Term]:
        return self.coding.split(self.every_term)

    def mean(self, coded: np.ndarray) -> np.ndarray:
        return self.rows(coded) @ self.fit.coefficients[:, 0]

    def unlinked(self, linear: np.ndarray) -> np.ndarray:
        """Return the mean response at values of the model's linear part."""
        return linear

    def expected(self, linear: np.ndarray) -> np.ndarray:
        """Return the mean response over the blocks, at values of `mean`."""
        return self.unlinked(linear)

    def levels(self, rows: np.ndarray) -> list[Estimate]:
        """Estimate the mean response over the blocks at these rows, on the scale of the fit."""
        return self.estimates(rows)

    def predict(self, coded: np.ndarray, less: float = 0.0) -> np.ndarray:
        """Return five columns: the mean, its 95% interval, and the 95% prediction interval.

        ``less`` is first taken off the model's linear part.
        """
        rows, mean = self.rows(coded), self.mean(coded) - less
        spreads = (self.spread(rows, new_run=new) for new in (False, True))
        near, far = (stdtrit(df, 1 - LEVEL / 2) * se for se, df in spreads)
        return np.column_stack([mean, mean - near, mean + near, mean - far, mean + far])


def indicators(labels: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.unique(labels)).astype(float)


def residual_of(rows: np.ndarray, y: np.ndarray) -> Source:
    """Return what least squares leaves of the centred ``y``. The columns may be dependent."""
    coefficients, _, rank, _ = np.linalg.lstsq(rows, y - y.mean(), rcond=1e-10)
    return Source(float(np.square(y - y.mean() - rows @ coefficients).sum()), len(y) - int(rank))
