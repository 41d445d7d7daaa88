"""One response of a split plot: REML for its two variances, and Satterthwaite's tests."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtri, stdtrit

from spdoe.analysis.fitter import Fit, weighted_least_squares
from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import Lenth, Regression, Source, contrasts_of, from_contrasts
from spdoe.design.quality import Quality, Strata, Variances

#: The names of the two errors.
WITHIN, BETWEEN = "Subplot", "Whole-plot"
#: The grid of variance ratios on which the REML estimate is first located.
_RATIOS = np.r_[0, np.logspace(-6, 12, 181)]


@dataclass(frozen=True)
class SplitPlot(Regression):
    """A regression in which the runs of a whole plot share a random error.

    Its ``residuals`` are those within whole plots.
    """

    #: Each run's whole plot, numbered from 0 without gaps.
    plots: np.ndarray

    @cached_property
    def plan(self) -> Quality:
        return Quality(self.coding, self.coded, self.terms, self.plots)

    @property
    def strata(self) -> Strata:
        assert self.plan.strata is not None
        return self.plan.strata

    @cached_property
    def _plain(self) -> Regression:
        return Regression(self.coding, self.coded, self.terms, self.y)

    @cached_property
    def _squares(self) -> tuple[float, np.ndarray]:
        """The subplot error's sum of squares, and each squared contrast between whole plots."""
        (loads, contrasts), whole = self.strata.between, self._plain.residual.ss
        between = (self.strata.sums(self._plain.residuals) @ contrasts) ** 2 / loads
        within = whole - float(between.sum())
        exact = not self.strata.df[0] or within < 1e-12 * whole
        return 0.0 if exact else within, np.where(between.sum() < 1e-12 * whole, 0, between)

    @property
    def error_lines(self) -> dict[str, Source]:
        (within, between), df = self._squares, self.strata.df
        return {
            f"{BETWEEN} error": Source(float(between.sum()), df[1]),
            f"{WITHIN} error": Source(within, df[0]),
        }

    @property
    def by_reml(self) -> bool:
        """Whether REML applies, which needs residuals in both error strata."""
        return bool(self._squares[0] and self.strata.df[1])

    @cached_property
    def ratio(self) -> float:
        """The REML estimate of whole-plot variance over subplot variance, or 0 without REML."""
        if not self.by_reml:
            return 0.0
        (within, between), loads, df = self._squares, self.strata.between[0], sum(self.strata.df)

        def slope(ratio: float) -> float:
            spread = 1 + ratio * loads
            rest = within + np.sum(between / spread)
            return float(np.sum(loads / spread * (1 - df * between / spread / rest)))

        spreads = 1 + _RATIOS[:, None] * loads
        deviances = df * np.log(within + (between / spreads).sum(axis=1)) + np.log(spreads).sum(
            axis=1
        )
        at = int(deviances.argmin())
        low, high = _RATIOS[max(at - 1, 0)], _RATIOS[min(at + 1, len(_RATIOS) - 1)]
        if slope(low) < 0 < slope(high):
            return float(brentq(slope, low, high, rtol=1e-14))
        return float(_RATIOS[at])

    @cached_property
    def fit(self) -> Fit:
        if not self.ratio:
            return self._plain.fit
        rows, y = (
            self.strata.whitened(x, self.ratio) for x in (self.plan.matrix, self.y - self.y.mean())
        )
        fit = weighted_least_squares(self._plain.fit.terms, rows, y)
        fit.coefficients[0] += self.y.mean()
        fit.coefficients[np.abs(fit.coefficients) < self.rounding] = 0
        return fit

    @cached_property
    def _unexplained(self) -> np.ndarray:
        return self.y - self.plan.matrix @ self.fit.coefficients[:, 0]

    def _precision(self, values: np.ndarray) -> np.ndarray:
        """Multiply by the inverse of the runs' covariance, for a subplot variance of 1."""
        return self.strata.whitened(self.strata.whitened(values, self.ratio), self.ratio)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The model's value plus the predicted error of the run's whole plot."""
        return self.y - self._precision(self._unexplained)

    @cached_property
    def leverage(self) -> np.ndarray:
        weighted, sizes = self._precision(self.plan.matrix), self.strata.sizes[self.plots]
        fixed_part = np.einsum("ij,ij->i", weighted @ self.fit.covariance, weighted)
        return (fixed_part + self.ratio / (1 + sizes * self.ratio)).round(12)

    @property
    def residual(self) -> Source:
        """What the terms leave unexplained, in both errors together."""
        exact = not self._plain.residual.ss
        return Source(
            0.0 if exact else float(self._unexplained @ self._unexplained), self.plan.error_df
        )

    @property
    def r2_predicted(self) -> float:
        return np.nan

    @property
    def overall(self) -> None:
        return None

    @cached_property
    def lenth(self) -> None:
        return None

    @cached_property
    def lenths(self) -> dict[str, Lenth]:
        contrasts = contrasts_of(self.coding, self.coded, self.terms)
        shares = [np.sum(self.strata.sums(c) ** 2 / self.strata.sizes) for _, c in contrasts]
        if any(0.02 < share < 0.98 for share in shares):  # a contrast mixes the two errors
            return {}
        by_stratum = {
            name: from_contrasts(
                [c for c, s in zip(contrasts, shares, strict=True) if round(s) == whole], self.y
            )
            for name, whole in ((BETWEEN, 1), (WITHIN, 0))
        }
        return {name: lenth for name, lenth in by_stratum.items() if lenth}

    @cached_property
    def sources(self) -> dict[str, Literal["residuals", "lenth", "none"]]:
        """Where the estimate of each error comes from."""
        sources: dict[str, Literal["residuals", "lenth", "none"]] = {}
        for name in (WITHIN, BETWEEN):
            line = self.error_lines[f"{name} error"]
            if line.df:
                sources[name] = "residuals" if line.ss or self.by_reml else "none"
            else:
                sources[name] = "lenth" if name in self.lenths else "none"
        return sources

    @cached_property
    def errors(self) -> Literal["residuals", "lenth", "none"]:
        kinds = set(self.sources.values())
        return "lenth" if "lenth" in kinds else "residuals" if "residuals" in kinds else "none"

    @cached_property
    def _apart(self) -> Variances:
        estimates = []
        for name, source in self.sources.items():
            line = self.error_lines[f"{name} error"]
            if source == "lenth":
                estimates.append((self.lenths[name].sigma ** 2, self.lenths[name].df))
            else:
                estimates.append((line.ms if source == "residuals" else np.nan, line.df))
        return self.strata.apart(*np.array(estimates).T)

    @cached_property
    def variances(self) -> tuple[float, float]:
        """The variances within and between whole plots; NaN if one cannot be estimated."""
        if not self.by_reml:
            within, run = self._apart.values[0], self._apart.values @ self._apart.in_a_run
            return float(within), float(np.clip(run - within, 0, None))
        (within, between), loads = self._squares, self.strata.between[0]
        subplot = float(within + np.sum(between / (1 + self.ratio * loads))) / sum(self.strata.df)
        return subplot, subplot * self.ratio

    @cached_property
    def noise(self) -> tuple[float, float]:
        lenth = self.lenths[WITHIN] if self.sources[WITHIN] == "lenth" else None
        return float(np.sqrt(self.variances[0])), lenth.df if lenth else self.strata.df[0]

    @cached_property
    def judges(self) -> list[Variances]:
        """The alternative estimates of the variances. Tests and intervals use the most cautious.

        A whole-plot variance of 0 pools the two errors, and the pooled test alone rejects too
        often.
        """
        if not self.by_reml:
            return [self._apart]
        if self.ratio:
            return [self.strata.jointly(np.array(self.variances), self._squares)]
        return [self.strata.pooled(self.variances[0]), self._apart]

    def spread(self, rows: np.ndarray, *, new_run: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """As `Regression.spread`. A new run is taken to lie in a new whole plot."""
        estimates = np.array(
            [[judge.of(row, new_run=new_run) for row in rows] for judge in self.judges]
        )
        se, df = np.sqrt(estimates[..., 0]), estimates[..., 1]
        chosen = np.nan_to_num(se * stdtrit(df, 1 - LEVEL / 2)).argmax(axis=0), np.arange(len(rows))
        return se[chosen], df[chosen]

    def _test(self, rows: np.ndarray) -> Source:
        """Return Wald's F test, as a classical sum of squares and a matching error mean square."""
        b, plain = rows @ self.fit.coefficients[:, 0], rows @ self._plain.fit.covariance @ rows.T
        ss, tests = float(b @ np.linalg.solve(plain, b)), []
        for judge in self.judges:
            covariance, df = judge.of_several(rows)
            if not np.isnan(df):
                direction = b if ss else np.ones(len(b))
                error = (
                    direction
                    @ np.linalg.solve(plain, direction)
                    / (direction @ np.linalg.solve(covariance, direction))
                )
                tests.append(Source(ss, len(b), float(error), df))
        return max(tests, key=_critical_mean_square, default=Source(ss, len(b)))


def _critical_mean_square(test: Source) -> float:
    """Return the mean square that a term needs to be significant."""
    return float(test.error * fdtri(test.df, test.error_df, 1 - LEVEL))
