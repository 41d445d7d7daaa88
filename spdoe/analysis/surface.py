"""The shape of a fitted quadratic, its extremes, and whether a setting lies among the runs."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq, nnls
from scipy.special import fdtrc

from spdoe.analysis.fitter import Fit
from spdoe.analysis.inference import Estimate
from spdoe.analysis.replication import Replication


@dataclass(frozen=True)
class Canonical:
    """The canonical form of a quadratic, in coded units."""

    #: The eigenvalues, ascending: the change in response one unit along each axis from the
    #: stationary point.
    curvatures: list[Estimate]
    #: A column per axis.
    axes: np.ndarray
    #: The stationary point, or None if some curvature is 0.
    stationary: np.ndarray | None

    def kind(self, flat: float = 0.0) -> str:
        """Name the shape, taking curvatures up to ``flat`` as none."""
        signs = {np.sign(c.value) * (abs(c.value) > flat) for c in self.curvatures}
        if {-1, 1} <= signs:
            return "saddle"
        if 0 in signs:
            return "ridge" if len(signs) > 1 else "plane"
        return "minimum" if 1 in signs else "maximum"


@dataclass(frozen=True)
class LackOfFit:
    """The mean squares of lack of fit and of pure error, and their F test."""

    missed: float
    df: int
    pure: float
    pure_df: int

    @property
    def p(self) -> float:
        if self.pure == 0:
            return float(self.missed == 0)
        return float(fdtrc(self.df, self.pure_df, self.missed / self.pure))


def lack_of_fit_in_blocks(fit: Fit, coded: np.ndarray, values: np.ndarray) -> LackOfFit | None:
    """Test a fit to ``values``, which has a column per block. Return None if it is saturated."""
    runs, blocks = values.shape
    if runs <= fit.rank:
        return None
    means = values.mean(axis=1)
    misses = means - fit.predict(coded).mean(axis=1)
    rest = values - means[:, None] - values.mean(axis=0) + values.mean()
    missed, pure = (float(np.square(x.round(10)).sum()) for x in (misses, rest))
    df, pure_df = runs - fit.rank, (runs - 1) * (blocks - 1)
    return LackOfFit(blocks * missed / df, df, pure / pure_df, pure_df)


def canonical(fit: Fit, factors: int, replication: Replication) -> Canonical:
    """Return the canonical form of the mean of a fit's columns, in its first ``factors`` factors.

    The variation between the columns gives the standard errors of the curvatures.
    """
    slopes, hessians = _derivatives(fit, factors)
    values, axes = np.linalg.eigh(hessians.mean(axis=0) / 2)
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(factors)])
    curvatures = np.einsum("ia,rij,ja->ar", axes, hessians / 2, axes)
    stationary = None
    if np.abs(values).min() > 1e-9 * np.abs(fit.coefficients).max():
        stationary = np.linalg.solve(hessians.mean(axis=0), -slopes.mean(axis=0))
    return Canonical([replication.estimate(row) for row in curvatures], axes, stationary)


def minimum_on_box(fit: Fit, factors: int) -> np.ndarray:
    """Return the point of [-1, 1]^k at which a quadratic in the first k factors is lowest.

    The minimum is a stationary point of some face of the box, so every face is tried: each factor
    is held low, held high or left free.
    """
    slope, hessian = (d.mean(axis=0) for d in _derivatives(fit, factors))
    points = np.array(list(product((0.0, -1.0, 1.0), repeat=factors))).reshape(3**factors, factors)
    for point in points:
        free = point == 0
        gradient = slope[free] + hessian[free] @ point
        point[free] = np.linalg.lstsq(hessian[np.ix_(free, free)], -gradient)[0]
    points = points.clip(-1, 1)
    heights = points @ slope + np.einsum("pi,ij,pj->p", points, hessian, points) / 2
    return points[(heights / (np.abs(fit.coefficients).max() or 1)).round(12).argmin()]


def _derivatives(fit: Fit, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes at the centre and the Hessian, for each of a fit's columns."""
    columns = fit.coefficients.shape[1]
    slopes, hessians = np.zeros((columns, factors)), np.zeros((columns, factors, factors))
    for term, coefficients in zip(fit.terms, fit.coefficients[1:], strict=True):
        if max(term) >= factors:
            continue
        if len(term) == 1:
            slopes[:, term[0]] = coefficients
        else:
            hessians[:, term[0], term[1]] += coefficients
            hessians[:, term[1], term[0]] += coefficients
    return slopes, hessians


def ridge_point(fit: Fit, factors: int, radius: float, sign: float = 1.0) -> np.ndarray:
    """Return where a quadratic is highest (for a sign of -1, lowest) at a distance from the centre.

    For a plane that is a step of steepest ascent.
    """
    slope, hessian = (sign * d.mean(axis=0) for d in _derivatives(fit, factors))
    values, axes = np.linalg.eigh(hessian)
    gradient, gaps = axes.T @ slope, values[-1] - values
    most = np.linalg.norm(gradient) / radius
    least = 1e-13 * max(most, gaps[0]) or 1.0

    def excess(log_shift: float) -> float:
        return float(np.linalg.norm(gradient / (gaps + np.exp(log_shift))) - radius)

    if excess(np.log(least)) > 0:
        shift = np.exp(brentq(excess, np.log(least), np.log(2 * most), xtol=1e-14))
        return axes @ (gradient / (gaps + shift))
    # The gradient is 0 along the axis of largest curvature, so the rest of the step goes along that
    # axis. Either direction is equally good.
    step = gradient / (gaps + least)
    step[-1] = np.sqrt(max(radius**2 - step[:-1] @ step[:-1], 0))
    return axes @ step


def within_hull(runs: np.ndarray, point: np.ndarray, tolerance: float = 1e-6) -> bool:
    """Tell whether the point is a weighted mean of the runs, to a tolerance in coded units."""
    offsets = np.unique(runs, axis=0) - point
    rows = np.vstack([offsets.T, np.ones(len(offsets))])
    gap = nnls(rows, np.r_[np.zeros(len(point)), 1], maxiter=30 * max(rows.shape))[1]
    return bool(gap < tolerance)
