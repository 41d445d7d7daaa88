"""Checks of a regression: lack of fit, curvature, single runs, drift and the response's scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orth
from scipy.optimize import brentq
from scipy.special import boxcox, stdtr, stdtrit

from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.regression import Regression, Source
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.terms import is_square

POWERS = np.linspace(-3, 3, 61)
DRIFT = Factor("Drift over runs", (-1, 1))


class Drifting(Coding):
    """A coding in which each run also has its place in the run order, after any block."""

    @property
    def everything(self) -> tuple[Factor, ...]:
        usual, at = super().everything, len(self.factors) + bool(self.block)
        return (*usual[:at], DRIFT, *usual[at:])


@dataclass(frozen=True)
class Curvature:
    #: How far the centre runs lie above the plane of the others.
    gap: float
    test: Source


def pure_error(model: Regression) -> Source:
    """Return the pure error: the variation among runs of one block with equal nominal settings.

    If runs are only repeated across blocks, the block effects are removed from their variation,
    and so is any drift that the model has.
    Residuals are used instead of responses, to allow for settings that missed their nominal values.
    """
    coding, k = model.coding, len(model.coding.factors)
    at, shifts = k + bool(coding.block), []
    if coding.block and len(np.unique(model.meant[:, :at], axis=0)) == len(model.y):
        shifts.append(model.coded[:, [k]] == coding.block.codes)
    cells = model.meant[:, : k if shifts else at]
    shifts += [model.coded[:, [at]]] if isinstance(coding, Drifting) else []
    rest, df = within_cells(cells, np.column_stack([model.residuals, *shifts]))
    if df and shifts:
        basis = orth(rest[:, 1:], rcond=1e-9)
        rest, df = rest[:, :1] - basis @ (basis.T @ rest[:, :1]), df - basis.shape[1]
    exact = np.abs(rest).max() < 100 * model.rounding
    return Source(0.0 if exact else float(np.square(rest).sum()), df)


def within_cells(settings: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Subtract the mean of the runs with equal settings, and count the degrees of freedom left."""
    _, cell, counts = np.unique(settings, axis=0, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cell, column) / counts for column in values.T])
    return values - means[cell], len(cell) - len(counts)


def lack_of_fit(model: Regression) -> Source | None:
    pure, whole = pure_error(model), model.residual
    if not 0 < pure.df < whole.df:
        return None
    return Source(max(whole.ss - pure.ss, 0.0), whole.df - pure.df, pure.ms, pure.df)


def at_centre(coding: Coding, runs: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """Mark the ``points`` at the centre. Return None unless the plan has true centre runs.

    ``runs`` is the plan. Both arrays hold nominal coded settings.
    """
    numeric = np.flatnonzero([factor.numeric for factor in coding.factors])
    centred = numeric[(runs[:, numeric] == 0).any(axis=0)]
    middle = runs[:, centred] == 0
    if coding.components or not middle.size or (middle.any(axis=1) != middle.all(axis=1)).any():
        return None
    return np.asarray((points[:, centred] == 0).all(axis=1))


def with_curvature(model: Regression) -> Regression | None:
    """Give the centre runs of a two-level plan a term of their own, if the model has no square."""
    if model.coding.curvature:
        return model
    centre = at_centre(model.coding, model.meant, model.meant)
    if centre is None or any(map(is_square, model.terms)):
        return None
    coding = replace(model.coding, curvature=True)
    if any(
        coding.fault(np.column_stack([x, centre]), model.terms) for x in (model.coded, model.meant)
    ):
        return None
    return replace(model, coding=coding, coded=np.column_stack([model.coded, centre]))


def curvature(model: Regression) -> Curvature | None:
    """Compare the centre runs of a two-level plan with the rest, if the model has no square."""
    if (curved := with_curvature(model)) is None:
        return None
    test = curved.tests[curved.every_term[-1]]
    if type(model) is Regression:
        error = pure if (pure := pure_error(model)).df else curved.residual
        test = Source(test.ss, 1, error.ms, error.df)
    return Curvature(float(curved.fit.coefficients[-1, 0]), test)


def with_drift(model: Regression, order: np.ndarray | None) -> Regression | None:
    """Add a straight line in run order, if the runs can estimate it and still test the terms."""
    if order is None or model.plan.error_df < 3 or not np.ptp(order):
        return None
    old, line = model.coding, 2 * (order - order.min()) / np.ptp(order) - 1
    coding = Drifting(old.factors, old.block, old.space, old.curvature)
    coded = np.insert(model.coded, len(old.factors) + bool(old.block), line, axis=1)
    return None if coding.fault(coded, model.terms) else replace(model, coding=coding, coded=coded)


def drift(model: Regression, order: np.ndarray | None) -> Estimate | None:
    """Estimate a linear drift over the run order, as the change from the first run to the last."""
    if model.errors == "none" or (wider := with_drift(model, order)) is None:
        return None
    term = (wider.coding.everything.index(DRIFT),)
    return wider.differences(2 * wider.plan.hypotheses[term])[0]


def unexplained(model: Regression, columns: np.ndarray) -> np.ndarray:
    """Return the part of each column that the model's columns do not account for."""
    rows = model.plan.matrix
    return columns - rows @ (model.fit.covariance @ (rows.T @ columns))


@dataclass(frozen=True)
class Influence:
    """Diagnostics for each run. They are NaN for a run with a leverage of 1."""

    #: The externally studentized residual.
    studentized: np.ndarray
    #: The residual's two-sided p value, Bonferroni-adjusted for the number of runs.
    p: np.ndarray
    cook: np.ndarray


def influence(model: Regression) -> Influence:
    room = np.where(model.leverage < 1 - 1e-9, 1 - model.leverage, np.nan)
    df = model.residual.df if np.isfinite(model.noise[1]) else np.inf
    scaled = model.residuals / (model.noise[0] * np.sqrt(room))
    cook = scaled**2 * model.leverage / room / model.fit.rank
    studentized = np.full(len(room), np.nan)
    if df == np.inf:
        studentized = scaled
    elif df > 1:
        studentized = scaled * np.sqrt((df - 1) / np.maximum(df - scaled**2, 1e-12))
    p = (2 * len(room) * stdtr(df - 1, -np.abs(studentized))).clip(max=1)
    return Influence(studentized, p, cook)


@dataclass(frozen=True)
class BoxCox:
    """The power of the response that the model fits best, between -3 and 3."""

    best: float
    low: float
    high: float
    #: The log of the residual sum of squares at `POWERS`, and its value at the interval's ends.
    profile: np.ndarray
    threshold: float

    @property
    def advice(self) -> float | None:
        """The simplest conventional power in the interval, if there is one."""
        plain = (1, 0, 0.5, -1, 2, -0.5, -2)
        return next((power for power in plain if self.low <= power <= self.high), None)


def box_cox(model: Regression, raw: np.ndarray) -> BoxCox | None:
    """Profile the powers of the untransformed response, if it is positive."""
    df = model.residual.df
    if raw.min() <= 0 or df < 2 or model.errors == "none":
        return None
    relative = raw / np.exp(np.log(raw).mean())

    def height(power: float) -> float:
        return float(np.log(np.square(unexplained(model, boxcox(relative, power))).sum() + 1e-300))

    def slope(power: float) -> float:
        above, here, below = (boxcox(relative, power + step) for step in (1e-4, 0, -1e-4))
        return float(unexplained(model, here) @ unexplained(model, above - below))

    profile = np.array([height(power) for power in POWERS])
    best = POWERS[profile.argmin()]
    around = np.clip([best - 0.1, best + 0.1], -3, 3)
    if slope(around[0]) < 0 < slope(around[1]):
        best = min([brentq(slope, *around), best], key=height)
    # This is Box, Hunter and Hunter's interval. The likelihood-ratio interval is too short when
    # there are few residual degrees of freedom.
    threshold = height(best) + np.log1p(stdtrit(df, 1 - LEVEL / 2) ** 2 / df)
    low, high = (
        end if height(end) <= threshold else brentq(lambda x: height(x) - threshold, best, end)
        for end in POWERS[[0, -1]]
    )
    return BoxCox(float(best), float(low), float(high), profile, float(threshold))
