"""One response of an ordinary experiment: least squares with one error variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import fdtrc, fdtri, stdtrit

from spdoe.analysis.effects import Effect
from spdoe.analysis.fitter import Fit, least_squares
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.unreplicated import Lenth, lenth_of
from spdoe.design.coding import Coding
from spdoe.design.quality import Quality
from spdoe.design.terms import Term, is_square


@dataclass(frozen=True)
class Source:
    """A line of an analysis of variance. It is tested if it has an error to stand against."""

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
        return float(fdtrc(self.df, self.error_df, self.f))


@dataclass(frozen=True)
class Regression:
    """The runs must be able to estimate the terms, which are in factors and leave out the block."""

    coding: Coding
    coded: np.ndarray
    terms: tuple[Term, ...]
    y: np.ndarray

    def with_terms(self, terms: Sequence[Term]) -> "Regression":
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
        """Anything smaller, in the response's units, is the arithmetic's and not the data's."""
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
        """R² with each run left out in turn; NaN if the model cannot do without some run."""
        if self.leverage.max() > 1 - 1e-9:
            return np.nan
        return float(1 - np.square(self.residuals / (1 - self.leverage)).sum() / self.total.ss)

    def estimate(self, weights: np.ndarray, fit: Fit | None = None) -> Estimate:
        """Estimate a weighted sum of the coefficients, or of those of a rewritten fit."""
        fit, (sigma, df) = fit or self.fit, self.noise
        spread = np.sqrt(max(weights @ fit.covariance @ weights, 0))
        return Estimate(float(weights @ fit.coefficients[:, 0]), float(sigma * spread), df)

    @cached_property
    def coefficients(self) -> dict[Term, Estimate]:
        """By their terms in columns; the empty term is the intercept."""
        sigma, df = self.noise
        spreads = sigma * np.sqrt(np.diag(self.fit.covariance))
        return {
            term: Estimate(float(value), float(se), df)
            for term, value, se in zip(
                [(), *self.fit.terms], self.fit.coefficients[:, 0], spreads, strict=True
            )
        }

    @cached_property
    def tests(self) -> dict[Term, Source]:
        """What leaving out each term, and the block, would add to the residual."""
        tests, start, (sigma, df) = {}, 1, self.noise
        for term in self.every_term:
            at = slice(start, start := start + len(self.coding.split([term])))
            b = self.fit.coefficients[at, 0]
            ss = float(b @ np.linalg.solve(self.fit.covariance[at, at], b))
            tests[term] = Source(ss, len(b), sigma**2, df)
        return tests

    @cached_property
    def effects(self) -> dict[Term, Effect]:
        """Each term's highest contribution within the levels less its lowest, with its sign.

        For three or more categories that is a gap picked from many, so its error is widened until
        its interval is Scheffé's.
        """
        adjusted = holm(np.array([self.tests[term].p for term in self.terms]))
        found = {}
        for term, q in zip(self.terms, adjusted, strict=True):
            e = self._span(term)
            found[term] = Effect(e.value, e.se, e.df, term, float(q), {}, np.array([e.value]))
        return found

    def _span(self, term: Term) -> Estimate:
        weights, at = np.zeros(len(self.fit.coefficients)), self.plan.places[term]
        if len(at) == 1:
            weights[at] = 1 if is_square(term) else 2
            return self.estimate(weights)
        levels = [self.coding.factors[i] for i in term]
        cells = np.meshgrid(*([-1, 1] if f.numeric else f.codes for f in levels))
        points = np.zeros((cells[0].size, len(self.coding.factors)))
        points[:, list(term)] = np.reshape(cells, (len(term), -1)).T
        rows = self.coding.matrix(points, [term])[:, 1:]
        parts = rows @ self.fit.coefficients[at, 0]
        weights[at] = rows[parts.argmax()] - rows[parts.argmin()]
        gap = self.estimate(weights)
        widening = np.sqrt(len(at) * fdtri(len(at), gap.df, 1 - LEVEL)) / self._t
        return replace(gap, se=float(gap.se * widening))

    @property
    def _t(self) -> float:
        return float(stdtrit(self.noise[1], 1 - LEVEL / 2))

    def rows(self, coded: np.ndarray) -> np.ndarray:
        """Return the model's rows at settings of the factors, for the mean of the blocks."""
        return self.coding.matrix(coded, self.every_term)

    def mean(self, coded: np.ndarray) -> np.ndarray:
        return self.rows(coded) @ self.fit.coefficients[:, 0]

    def predict(self, coded: np.ndarray) -> np.ndarray:
        """Return five columns: the mean, its 95% interval, and that of one new run."""
        rows, mean = self.rows(coded), self.mean(coded)
        spread = np.einsum("ij,ij->i", rows @ self.fit.covariance, rows)
        near, far = (self._t * self.noise[0] * np.sqrt(v) for v in (spread, 1 + spread))
        return np.column_stack([mean, mean - near, mean + near, mean - far, mean + far])
