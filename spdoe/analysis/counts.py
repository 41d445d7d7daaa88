"""A response that counts successes or events: logistic and Poisson regression."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq, linprog
from scipy.special import betainc, chdtr, expit, gammaincc, log_expit, logsumexp, stdtrit
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from spdoe.analysis.fitter import Fit
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression, Source
from spdoe.design.terms import Term

Dispersion = Literal["auto", "fixed", "estimated"]
#: The number of quantiles that represent the uncertainty of a mean in a prediction interval.
_MEAN_QUANTILES = 100
#: At a run with this many times the average variance, a normal 95% interval covers about 88%.
_UNEVEN = 1.75


@dataclass(frozen=True)
class Counts(Regression):
    """A logistic or Poisson regression.

    ``y`` is the share of each run's ``trials`` that succeeded or, without trials, a count. The
    coefficients are on the scale of the link, and every sum of squares is a deviance.
    """

    trials: np.ndarray | None
    dispersion: Dispersion = "auto"
    #: With few events the deviance rejects too often, so a test must also pass Rao's score test.
    few_events: bool = False

    @property
    def _family(self) -> Any:
        return families.Poisson() if self.trials is None else families.Binomial()

    @property
    def _weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.trials is None else self.trials

    @property
    def binary(self) -> bool:
        return self.trials is not None and bool(self.trials.max() == 1)

    def unlinked(self, linear: np.ndarray) -> np.ndarray:
        return np.exp(linear.clip(max=700)) if self.trials is None else expit(linear)

    def _solved(
        self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray, start: Any = None
    ) -> Any:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # separation is detected by `separated` instead
            model = GLM(y, rows, self._family, var_weights=weights)
            # The QR solver fails once separation has driven some runs' weights to 0.
            result = model.fit(start, maxiter=50, tol=1e-11, wls_method="lstsq")
            result.mu  # noqa: B018 (computed on first use, which may overflow harmlessly)
            return result

    def _deviance(self, rows: np.ndarray) -> float:
        return max(float(self._solved(rows, self.y, self._weights).deviance), 0.0)

    @cached_property
    def separated(self) -> np.ndarray:
        """Mark the runs whose maximum-likelihood mean tends to 0, or to a share of 1."""
        sides = (self.y == 1) * float(self.trials is not None) - (self.y == 0)
        rows, extreme, separated = self.plan.matrix, sides != 0, np.zeros(len(self.y), dtype=bool)
        signed_rows = rows[extreme] * sides[extreme, None]
        while (undecided := ~separated[extreme]).any():
            best = linprog(
                -signed_rows[undecided].sum(axis=0),
                -signed_rows,
                np.zeros(len(signed_rows)),
                rows[~extreme],
                np.zeros(np.sum(~extreme)),
                bounds=(-1, 1),
            )
            if not best.success or not (new := undecided & (signed_rows @ best.x > 1e-6)).any():
                break
            separated[np.flatnonzero(extreme)[new]] = True
        return separated

    def _information(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients' covariance, and each run's leverage."""
        rows = self.plan.matrix
        weights = self._weights * self._family.variance(self.unlinked(rows @ coefficients))
        covariance = np.linalg.pinv(rows.T * weights @ rows, rtol=1e-15, hermitian=True)
        return covariance, weights * np.einsum("ij,ij->i", rows @ covariance, rows)

    def _firth_coefficients(self) -> np.ndarray:
        """Fit by Firth's (1993) method: add half of each run's leverage to its count; iterate."""
        rows, weights, coefficients = self.plan.matrix, self._weights, None
        leverage = np.full(len(rows), rows.shape[1] / len(rows))
        for _ in range(200):
            augmented = weights if self.trials is None else weights + leverage
            coefficients = self._solved(
                rows, (self.y * weights + leverage / 2) / augmented, augmented, coefficients
            ).params
            before, leverage = leverage, self._information(coefficients)[1]
            if np.abs(leverage - before).max() < 1e-9:
                break
        return np.asarray(coefficients)

    @cached_property
    def _likeliest(self) -> Any:
        return self._solved(self.plan.matrix, self.y, self._weights)

    @cached_property
    def fit(self) -> Fit:
        coefficients = (
            self._firth_coefficients() if self.separated.any() else self._likeliest.params
        )
        coefficients = np.where(np.abs(coefficients) < 1e-12, 0, coefficients)
        terms, blind = tuple(self.coding.split(self.every_term)), np.zeros((len(coefficients), 0))
        return Fit(terms, coefficients[:, None], self._information(coefficients)[0], blind)

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.unlinked(self.plan.matrix @ self.fit.coefficients[:, 0])

    @cached_property
    def residuals(self) -> np.ndarray:
        """The deviance residuals."""
        return self._family.resid_dev(self.y, self.fitted, self._weights)

    @cached_property
    def leverage(self) -> np.ndarray:
        return self._information(self.fit.coefficients[:, 0])[1].round(10)

    @property
    def residual(self) -> Source:
        return Source(round(max(float(self._likeliest.deviance), 0.0), 12), self.plan.error_df)

    @cached_property
    def _null(self) -> float:
        return self._deviance(self.plan.matrix[:, :1])

    @property
    def total(self) -> Source:
        return Source(self._null, len(self.y) - 1)

    @cached_property
    def pearson(self) -> Source | None:
        """Pearson's χ² test for overdispersion. None for binary results or a saturated model."""
        if self.binary or not self.plan.error_df:
            return None
        return Source(float(self._likeliest.pearson_chi2), self.plan.error_df, 1.0, np.inf)

    @property
    def overdispersed(self) -> bool:
        return bool(self.pearson and self.pearson.p < LEVEL)

    @property
    def quasi(self) -> bool:
        """Whether the variance is the family's times an estimated factor."""
        wanted = self.overdispersed if self.dispersion == "auto" else self.dispersion != "fixed"
        # Few events cannot show that the scatter is less than the family's.
        least = self.plan.error_df if self.few_events else 1e-9
        return bool(wanted and self.pearson and self.pearson.ss > least)

    @cached_property
    def noise(self) -> tuple[float, float]:
        if self.quasi and self.pearson:
            return float(np.sqrt(self.pearson.ms)), self.pearson.df
        return 1.0, np.inf

    @cached_property
    def errors(self) -> Literal["residuals"]:
        return "residuals"

    @cached_property
    def lenth(self) -> None:
        return None

    @property
    def r2_predicted(self) -> float:
        return np.nan

    def _test(self, rows: np.ndarray) -> Source:
        smaller = self.plan.matrix @ null_space(rows)
        without = self._solved(smaller, self.y, self._weights)
        added, error = max(float(without.deviance) - self.residual.ss, 0.0), self.noise[0] ** 2
        if self.few_events and not self.quasi and added > 1e-9:
            error *= max(added / max(self._score(without.mu), 1e-12), 1)
        return Source(added, len(rows), error, self.noise[1])

    def _score(self, means: np.ndarray) -> float:
        """Return Rao's statistic for the fitted means of a smaller model.

        Fitted shares understate the variance, as residuals do, by the share of the trials that
        the coefficients use up.
        """
        kept = 1 if self.trials is None else 1 - self.fit.rank / self.trials.sum()
        spread = np.sqrt(self._weights * self._family.variance(means)).clip(1e-150)
        rows, misses = self.plan.matrix * spread[:, None], self._weights * (self.y - means) / spread
        return float(kept * np.square(rows @ np.linalg.lstsq(rows, misses)[0]).sum())

    def differences(self, rows: np.ndarray) -> list[Estimate]:
        """Estimate contrasts of the coefficients.

        Under separation Wald's standard errors are far too large, so they are capped at the values
        that the likelihood-ratio test implies.
        """
        estimates = self.estimates(rows)
        for i, gap in enumerate(estimates if self.separated.any() else ()):
            if gap.value and (ratio := self._test(rows[[i]]).f) > 1e-6:
                estimates[i] = replace(gap, se=min(gap.se, abs(gap.value) / ratio**0.5))
        return estimates

    @cached_property
    def in_sequence(self) -> dict[Term, float]:
        """The deviance that each term removes, given the block and the terms before it."""
        before = [self.coding.block_terms]
        before += [[*before[0], *self.terms[: n + 1]] for n in range(len(self.terms))]
        left = [self._deviance(self.coding.matrix(self.coded, terms)) for terms in before]
        return dict(zip(self.terms, (-np.diff(left)).clip(0).tolist(), strict=True))

    @property
    def usual_trials(self) -> int:
        """The median number of trials, which prediction intervals assume for a new run."""
        return int(np.quantile(self._weights, 0.5, method="lower"))

    @cached_property
    def _block_rows(self) -> np.ndarray:
        """What each block adds to a row of `rows`. Without blocks, there is one row of zeros."""
        if not (block := self.coding.block):
            return np.zeros((1, len(self.fit.coefficients)))
        points = np.zeros((len(block.levels), len(self.coding.factors)))
        return self.rows(np.column_stack([points, block.codes])) - self.rows(points)

    @cached_property
    def _block_shifts(self) -> np.ndarray:
        """What each block adds to the linear part, for the mean over the blocks.

        Firth's method adds half an event for each coefficient, which mounts up over many blocks. A
        common shift makes the fitted total equal the observed one again.
        """
        coefficients = self.fit.coefficients[:, 0]
        shifts, linear = self._block_rows @ coefficients, self.plan.matrix @ coefficients
        if self.coding.block and self.separated.any():
            shifts += brentq(
                lambda x: self._weights @ (self.unlinked(linear + x) - self.y), -50, 50
            )
        return shifts

    def expected(self, linear: np.ndarray) -> np.ndarray:
        shifts = self._block_shifts
        return np.asarray(sum(self.unlinked(linear + shift) for shift in shifts)) / len(shifts)

    def _over_blocks(self, rows: np.ndarray, less: float = 0.0) -> list[Estimate]:
        """Estimate the link of the mean response over the blocks, by the delta method."""
        linear = (rows @ self.fit.coefficients - less) + self._block_shifts
        # Logarithms keep this finite where a mean rounds to 0 or a share to 1.
        if self.trials is None:
            total = logsumexp(linear, axis=1, keepdims=True)
            value, slopes = total - np.log(linear.shape[1]), np.exp(linear - total)
        else:
            hit, miss = log_expit(linear), log_expit(-linear)
            hits, misses = (logsumexp(x, axis=1, keepdims=True) for x in (hit, miss))
            value, slopes = hits - misses, np.exp(hit + miss - hits - misses) * linear.shape[1]
        gradients = rows * slopes.sum(axis=1, keepdims=True) + slopes @ self._block_rows
        pairs = zip(self.estimates(gradients), value[:, 0].tolist(), strict=True)
        return [replace(estimate, value=x) for estimate, x in pairs]

    def levels(self, rows: np.ndarray) -> list[Estimate]:
        return self._over_blocks(rows)

    def predict(self, coded: np.ndarray, less: float = 0.0) -> np.ndarray:
        """Return the columns of `Regression.predict` on the scale of the response.

        The mean is that over the blocks. The interval for one run spans those of all the blocks.
        """
        rows = self.rows(coded)
        linear = np.reshape(
            [(e.value, e.low, e.high) for e in self._over_blocks(rows, less)], (-1, 3)
        )
        low, high = np.stack([self._one_run(rows + x, less) for x in self._block_rows], axis=1)
        return np.column_stack([self.unlinked(linear), low.min(axis=0), high.max(axis=0)])

    def _one_run(self, rows: np.ndarray, less: float) -> np.ndarray:
        """Return the lower and the upper ends of the prediction intervals at these rows."""
        se, df = self.spread(rows)
        t_quantiles = stdtrit(df[0], (np.arange(_MEAN_QUANTILES) + 0.5) / _MEAN_QUANTILES)
        means = self.unlinked(rows @ self.fit.coefficients - less + se[:, None] * t_quantiles)
        ends = [self._quantile(means, share) for share in (LEVEL / 2, 1 - LEVEL / 2)]
        return np.array(ends) / self.usual_trials

    def _quantile(self, means: np.ndarray, share: float) -> np.ndarray:
        """Return a quantile of the count for each row of equally likely ``means``.

        A count with dispersion d is modelled as d times a binomial or Poisson count.
        """
        scale, trials = max(self.noise[0] ** 2, 1), self.usual_trials
        low = np.full(len(means), -1.0)
        high = np.full(len(means), float(trials))
        if self.trials is None:
            high = np.ceil(2 * means.max(axis=1) + 20 * scale).clip(max=2.0**52)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            steps = (middle[:, None] + 0.5) / scale + 0.5
            if self.trials is None:
                below = gammaincc(steps, means / scale)
            else:
                below = betainc((trials / scale + 1 - steps).clip(1e-300), steps, 1 - means)
            enough = (below.mean(axis=1) >= share) | (middle == high)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high


def differs_if_counted(model: Regression) -> bool:
    """Tell whether whole numbers could be counts, and their normal model would then mislead.

    As events, they mislead if some run's variance is far above the one that the model gives to all.
    As successes, they do if several reach the highest result and the model predicts beyond it.
    """
    y, top, common = model.y, model.y.max(), (model.coding, model.coded, model.terms)
    means = Counts(*common, y, None).fitted
    if means.max() > _UNEVEN * means.mean() and not _too_regular(model, means):
        return True
    if np.sum(y == top) < 2 or model.fitted.max() <= top + 100 * model.rounding:
        return False
    shares = Counts(*common, y / top, np.full(len(y), top)).fitted
    return not _too_regular(model, top * shares * (1 - shares))


def _too_regular(model: Regression, variances: np.ndarray) -> bool:
    """Tell whether results lie much closer to their linear model than these variances allow.

    The residual sum of squares is compared with Satterthwaite's approximation to its distribution.
    Pearson's statistic would not do: the link's misfit to an additive score inflates it, and means
    near 0 deflate it.
    """
    rows, leverage = model.plan.matrix, model.leverage
    shared = model.fit.covariance @ (rows.T * variances @ rows)
    expected = variances @ (1 - leverage)
    df = expected**2 / (variances**2 @ (1 - 2 * leverage) + np.sum(shared * shared.T))
    return bool(chdtr(df, df * model.residual.ss / expected) < LEVEL)
