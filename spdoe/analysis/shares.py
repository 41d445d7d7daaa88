"""A measure as a function of the share of the rows that have a fault, and the tolerated share.

The measure is known at a few shares, the knots. At each it has *draws*: its value, followed by the
influence of each independent part of the rows. The draws at any other share are a weighted sum of
those at the knots.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.special import stdtrit

from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.rates import Bounded, spread_of_parts

Shares = tuple[float, ...]
#: The knots of a smooth measure that is no polynomial in the share. It is taken as linear between
#: them.
KNOTS: Shares = (0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
#: The knots for a model whose rows affect each other. Its loss can jump, and is often worst when
#: only a few rows are faulty or only a few are clean.
ROUGH_KNOTS: Shares = (0.0001, 0.003, 0.01, *KNOTS[:-1], 0.9, 0.95, 0.975, 1.0)
#: The shares at which a curve is evaluated. They include all knots.
GRID: Shares = (0.0, 0.0001, 0.003, 0.01, 0.02, 0.03, *(np.arange(2, 41) / 40).tolist())
_INVERSE_DF = np.linspace(1e-9, 1, 2000)


def knots_of(degree: int | None) -> Shares:
    """Return the knots, apart from 0, that determine a polynomial of this degree."""
    return KNOTS if degree is None else tuple((np.arange(1, degree + 1) / degree).tolist())


@lru_cache(64)
def knot_weights(knots: Shares, shares: Shares) -> np.ndarray:
    """Return a row for each share, with the weight of the change at each knot."""
    known = np.r_[0, knots]
    if knots in (KNOTS, ROUGH_KNOTS):
        return np.array([np.interp(shares, known, unit) for unit in np.eye(len(known))[1:]]).T
    return np.vander(shares, len(known)) @ np.linalg.inv(np.vander(known))[:, 1:]


@cache
def _t_quantiles(tail: float) -> np.ndarray:
    """Tabulate the t distribution's quantile, which every share of every curve needs."""
    return np.log(-stdtrit(1 / _INVERSE_DF, tail))


@dataclass(frozen=True)
class LossCurve:
    """The loss in one measure at each share of `GRID`."""

    loss: np.ndarray
    se: np.ndarray
    df: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray, groups: float = np.inf) -> "LossCurve":
        """``draws`` has a row for each share. The measure rests on so many ``groups`` of rows."""
        return cls(draws[:, 0], *spread_of_parts(draws[:, 1:], groups))

    def margin(self, tail: float = LEVEL / 2) -> np.ndarray:
        """Return the margin that the loss exceeds, on one side, with the chance ``tail``."""
        inverse_df = 1 / np.maximum(self.df, 1)
        return self.se * np.exp(np.interp(inverse_df, _INVERSE_DF, _t_quantiles(tail)))

    @property
    def worst(self) -> int:
        """The position of the largest loss. If no share does harm, it is that of all rows."""
        return int(self.loss.argmax()) if self.loss.max() > 0 else len(GRID) - 1

    def estimate(self, position: int) -> Estimate:
        return Estimate(*(float(values[position]) for values in (self.loss, self.se, self.df)))

    def tolerated(self, limit: float, *, rough: bool = False) -> Bounded:
        """Return the first share at which the loss, its upper and its lower bound reach a limit.

        Each is NaN if no share does. Nothing is known of a ``rough`` curve between its knots, so
        the ends of its interval are knots.
        """
        margin = self.margin()
        share, low, high = (_crossing(self.loss + k * margin, limit) for k in (0, 1, -1))
        if rough:
            knots = np.r_[0, ROUGH_KNOTS, np.nan]
            before, after = np.searchsorted(knots, [low, high])
            low, high = low if np.isnan(low) else knots[before - 1], knots[after]
        return Bounded(share, float(low), float(high))


def _crossing(losses: np.ndarray, limit: float) -> float:
    if not (after := int(np.argmax(losses >= limit))):
        return np.nan
    part = (limit - losses[after - 1]) / (losses[after] - losses[after - 1])
    return float(GRID[after - 1] + part * (GRID[after] - GRID[after - 1]))
