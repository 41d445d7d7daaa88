"""Johnson distributions of mean 0 and variance 1 with a given skewness and kurtosis.

A standard normal z becomes ``loc + scale * f((z - a) / b)``, where f is the logistic function (SB),
sinh (SU), exp (SL) or the identity. These are scipy's parameters.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from spdoe.errors import InputError

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
#: Moments this close to those of a normal or lognormal distribution are treated as equal to them.
_MOMENT_TOLERANCE = 1e-7
#: Values this far outside a bound count as inside, since much of the mass can lie within rounding
#: error of the bound.
_ROUNDING = 1e-13
MAX_KURTOSIS = 10_000


@dataclass(frozen=True)
class Johnson:
    family: str
    a: float
    b: float
    loc: float
    scale: float
    #: -1 mirrors the distribution, for a negative skewness.
    sign: float = 1.0

    def from_normal(self, z: np.ndarray) -> np.ndarray:
        """Turn standard normal values into values of this distribution, keeping their order."""
        shape = {"SB": expit, "SU": np.sinh, "SL": np.exp, "normal": np.positive}[self.family]
        return self.sign * (self.loc + self.scale * shape((self.sign * z - self.a) / self.b))

    def to_normal(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the normal scores of values, and their log densities: -inf outside the support."""
        above = self.sign * x - self.loc
        inside: np.ndarray | bool = True
        if self.family == "normal":
            link, log_slope = above, np.zeros_like(above)
        elif self.family == "SU":
            # This is arcsinh, whose own function takes three times as long.
            root = np.sqrt(np.square(above) + self.scale**2)
            link = np.copysign(np.log((np.abs(above) + root) / self.scale), above)
            log_slope = -np.log(root)
        else:
            inside = above > -_ROUNDING
            log_above = np.log(above.clip(_ROUNDING))
            link, log_slope = log_above - np.log(self.scale), -log_above
            if self.family == "SB":
                inside &= self.scale - above > -_ROUNDING
                log_below = np.log((self.scale - above).clip(_ROUNDING))
                link, log_slope = log_above - log_below, np.log(self.scale) - log_above - log_below
        z = self.a + self.b * link
        log_density = np.log(self.b) + log_slope - z**2 / 2 - _LOG_ROOT_TWO_PI
        return self.sign * z, np.where(inside, log_density, -np.inf)


def check_moments(skewness: float, kurtosis: float) -> None:
    least = skewness**2 + 1
    if kurtosis <= least + 1e-9:
        raise InputError(
            f"no distribution has skewness {skewness:g} and kurtosis {kurtosis:g}: the kurtosis "
            f"must exceed skewness² + 1 = {least:g}. Raise the kurtosis (the normal's is 3, not 0) "
            "or lower the skewness."
        )


@lru_cache(maxsize=1024)
def johnson(skewness: float, kurtosis: float) -> Johnson:
    """Solve for the Johnson distribution with these moments. The normal's kurtosis is 3."""
    check_moments(skewness, kurtosis)
    sign, skew = (-1.0 if skewness < 0 else 1.0), abs(skewness)
    if skew < _MOMENT_TOLERANCE and abs(kurtosis - 3) < _MOMENT_TOLERANCE:
        return Johnson("normal", 0.0, 1.0, 0.0, 1.0)
    # The lognormal of this skewness has w = exp(1 / b²) with (w - 1)(w + 2)² = skewness².
    excess = 4 * np.sinh(np.arcsinh(skew / 2) / 3) ** 2
    w = 1 + excess
    gap = kurtosis / (w**4 + 2 * w**3 + 3 * w**2 - 3) - 1
    if abs(gap) < _MOMENT_TOLERANCE / 4:
        scale = 1 / np.sqrt(w * excess)
        return Johnson("SL", 0.0, np.log1p(excess) ** -0.5, -scale * np.sqrt(w), scale, sign)
    if gap > 0:
        return Johnson("SU", *_unbounded(skew, kurtosis), sign)
    widest = np.log1p(excess) ** -0.5 if excess > 1e-10 else 1e5
    return Johnson("SB", *_bounded(skew, kurtosis, widest), sign)


def _unbounded(skew: float, kurtosis: float) -> tuple[float, float, float, float]:
    """Solve SU by Johnson's closed-form moments, in w = exp(1 / b²) and c = cosh(2 a / b)."""

    def inverse_c(w: float) -> float:
        # For a given w the kurtosis is met at the root of a quadratic in c.
        lognormal = w**4 + 2 * w**3 + 3 * w**2 - 3
        q2 = 2 * w**2 * (lognormal - kurtosis)
        q1 = 4 * w * (w * (w + 2) - kurtosis)
        q0 = 3 * (2 * w + 1) - w**2 * lognormal - 2 * kurtosis
        return float(np.clip((q1 + np.sqrt(max(q1**2 - 4 * q2 * q0, 0))) / (-2 * q0), 0, 1))

    def skew_gap(w: float) -> float:
        r = inverse_c(w)
        third = w * (w + 2) * (2 + r) + 3 * r
        return w * (w - 1) * (1 - r) * third**2 / (4 * (w + r) ** 3) - skew**2

    symmetric = np.sqrt(np.sqrt(2 * kurtosis - 2) - 1)
    if skew == 0 or skew_gap(symmetric) >= 0:
        w, c = symmetric, 1.0
    else:
        lognormal = brentq(
            lambda w: w**4 + 2 * w**3 + 3 * w**2 - 3 - kurtosis, 1, symmetric, xtol=1e-15
        )
        w = brentq(skew_gap, lognormal, symmetric, xtol=1e-15)
        c = 1 / inverse_c(w)
    b, omega = np.log(w) ** -0.5, -np.arccosh(c) / 2
    scale = ((w - 1) * (w * c + 1) / 2) ** -0.5
    return omega * b, b, scale * np.sqrt(w) * np.sinh(omega), scale


def _bounded(skew: float, kurtosis: float, widest: float) -> tuple[float, float, float, float]:
    """Solve SB by nested searches: the inner finds a for the skewness, the outer b for kurtosis."""

    def a_for(b: float) -> float:
        if skew == 0 or _logistic_moments(0, b)[2] >= skew:
            return 0.0
        reach = 1.0
        while _logistic_moments(reach, b)[2] < skew:
            if reach > 60 * b + 30:  # the lognormal limit, to rounding
                return reach
            reach *= 2
        return brentq(lambda a: _logistic_moments(a, b)[2] - skew, 0, reach, xtol=1e-13)

    def kurtosis_gap(log_b: float) -> float:
        return _logistic_moments(a_for(np.exp(log_b)), np.exp(log_b))[3] - kurtosis

    b = float(np.exp(brentq(kurtosis_gap, np.log(1e-13), np.log(widest), xtol=1e-12)))
    a = a_for(b)
    mean, spread = _logistic_moments(a, b)[:2]
    return a, b, -mean / spread, 1 / spread


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_PANELS = np.arange(-10.0, 21.0)
_STEP = np.array([0.0, 1, 2, 4, 6, 9, 14, 22, 36])


def _logistic_moments(a: float, b: float) -> tuple[float, float, float, float]:
    """Return mean, standard deviation, skewness and kurtosis of expit((z - a) / b)."""
    # For small b the function is nearly a step at a, so the quadrature panels are finer there.
    edges = np.unique(np.r_[_PANELS, a - b * _STEP, a + b * _STEP].clip(_PANELS[0], _PANELS[-1]))
    half = np.diff(edges)[:, None] / 2
    z = (edges[:-1, None] + half * (1 + _NODES)).ravel()
    weights = (half * _WEIGHTS).ravel() * np.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI)
    logs = log_expit((z - a) / b)
    values = np.exp(logs - logs.max())
    mean = weights @ values
    centred = values - mean
    spread = np.sqrt(weights @ centred**2)
    standard, unit = centred / spread, np.exp(logs.max())
    return mean * unit, spread * unit, weights @ standard**3, weights @ standard**4
