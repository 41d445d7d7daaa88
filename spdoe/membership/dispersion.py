"""Choose the dispersion N of one region's target beta distribution.

The best N assigns the most rows correctly after scaling; among those it has the highest Ac; among
those it is the smallest. Scaling the region for every N would cost a beta quantile per row and N.
But the logit of a scaled membership is smooth in the row's normal score and in log N, so a few
hundred quantiles on a Chebyshev grid give all the others. Cases too close to decide by
interpolation (a row about to change class, or two N of nearly equal Ac) are then computed exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import chebvander
from scipy.special import betainc, betaincinv, betaln, expit, logit, ndtr, ndtri

#: With more candidates than this, the search goes coarse to fine.
_EXHAUSTIVE = 4000
_COARSE = 400
_BLOCK_CELLS = 60_000
_SCORE_NODES, _DISPERSION_NODES = 24, 16
#: Normal scores beyond the first value, and dispersions below the second, are not interpolated.
_SCORE_RANGE, _FIRST_SMOOTH = 4.0, 4
#: A bound on the interpolation error, relative to the largest logit on the grid.
_ERROR = 1e-5
#: Mean distances to the true corner that differ by less than this are tied.
_TIE = 1e-12
_FINALISTS = 8


@dataclass(frozen=True)
class Region:
    """The rows assigned to one class."""

    column: int
    #: Each row's CDF value under the beta distribution fitted to the region.
    ranks: np.ndarray
    #: How the other classes share what the assigned one leaves; 0 in ``column``.
    shares: np.ndarray
    truth: np.ndarray
    local_cr: float

    def distance(self, kept: np.ndarray) -> np.ndarray:
        """Return the mean distance to the true corners, for each column of new memberships."""
        lengths, wrong, true_share, rest = self._geometry
        # A correct row moves straight towards its corner, so its distance is linear in ``kept``.
        left = 1 - (missed := kept[wrong])
        squared = missed**2 + (1 - left * true_share) ** 2 + left**2 * rest
        return (lengths @ (1 - kept) + np.sqrt(squared).sum(axis=0)) / len(kept)

    @cached_property
    def _geometry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Terms of `distance` that do not depend on the scaling.

        The first is each correct row's distance at a membership of 0. The others describe the wrong
        rows: their positions, their true class's share, and the other shares' sum of squares.
        """
        right, squares = self.truth == self.column, np.einsum("ij,ij->i", self.shares, self.shares)
        wrong = np.flatnonzero(~right)
        true_share = self.shares[wrong, self.truth[wrong]]
        rest = (squares[wrong] - true_share**2).clip(0)
        return right * np.sqrt(1 + squares), wrong, true_share[:, None], rest[:, None]

    @cached_property
    def axis(self) -> "_Axis":
        scores = ndtri(self.ranks)
        return _Axis(scores, np.abs(scores) <= _SCORE_RANGE, _SCORE_NODES)

    @cached_property
    def stakes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what is at stake if a row moves to its runner-up class.

        The first array is the change in the count of correct rows. The second is the membership
        below which the row moves.
        """
        runners_up = self.shares.argmax(axis=1)
        stake = (self.truth == runners_up).astype(float) - (self.truth == self.column)
        largest = self.shares[np.arange(len(stake)), runners_up]
        return stake, largest / (1 + largest)


def quantile(ranks: np.ndarray, mean: float, dispersion: float | np.ndarray) -> np.ndarray:
    """Return the quantiles of the beta distribution with this mean and dispersion."""
    return np.exp(_log_quantile(mean * dispersion, (1 - mean) * dispersion, ranks))


def quantiles_at(ranks: np.ndarray, mean: float, dispersion: float) -> np.ndarray:
    """Return `quantile` for one dispersion. Many ranks are interpolated, to about 1e-12."""
    if len(ranks) >= MANY:
        inner = np.abs(scores := ndtri(ranks)) <= _SCORE_RANGE
        exact = partial(_logit_quantile, mean=mean, dispersion=np.array(dispersion))
        if (logits := interpolated(exact, scores[inner])) is not None:
            quantiles = np.empty(len(ranks))
            quantiles[inner], quantiles[~inner] = (
                expit(logits),
                quantile(ranks[~inner], mean, dispersion),
            )
            return quantiles
    distinct, which = np.unique(ranks, return_inverse=True)  # vote shares have many ties
    return quantile(distinct, mean, dispersion)[which]


def best_dispersion(region: Region, low: int, high: int) -> int:
    """Return the best integer dispersion from ``low`` to ``high``."""
    if high - low < _EXHAUSTIVE:
        return _best_of(region, np.arange(low, high + 1))
    coarse = np.unique(np.geomspace(low, high, _COARSE).round().astype(int))
    at = int(np.searchsorted(coarse, _best_of(region, coarse)))
    return best_dispersion(region, coarse[max(at - 1, 0)], coarse[min(at + 1, len(coarse) - 1)])


def _best_of(region: Region, candidates: np.ndarray) -> int:
    rows = region.axis
    columns = _Axis(np.log(candidates), candidates >= _FIRST_SMOOTH, _DISPERSION_NODES)
    grid = _logit_quantile(rows.nodes[:, None], region.local_cr, np.exp(columns.nodes))
    error = _ERROR * np.abs(grid[np.isfinite(rows.nodes)]).max(initial=1)
    logits = rows.expand(grid)

    gains = _gains(region, candidates, logits, columns, error)
    distances = columns.expand(region.distance(expit(logits)))
    distances[gains < gains.max()] = np.inf

    if np.ptp(distances[np.isfinite(distances)]) < _TIE:
        return int(candidates[gains.argmax()])
    nearest = np.argsort(distances)[:_FINALISTS]
    close = distances[nearest] < distances[nearest[0]] + error * 1e-3
    finalists = np.sort(candidates[nearest[close]])
    if len(finalists) == 1:
        return int(finalists[0])
    exact = region.distance(quantile(region.ranks[:, None], region.local_cr, finalists))
    return int(finalists[np.argmax(exact < exact.min() + _TIE)])


class _Axis:
    """Points at which a function is wanted, and the fewer nodes at which to compute it."""

    def __init__(self, points: np.ndarray, smooth: np.ndarray, order: int) -> None:
        inner = points[smooth]
        interpolate = len(set(inner[: 2 * order].tolist())) > order or len(np.unique(inner)) > order
        self._exact = np.flatnonzero(~(smooth & interpolate))
        self.nodes, self._own_node = np.unique(points[self._exact], return_inverse=True)
        self._terms = np.empty((len(points), 0))
        if interpolate:
            middle, half = (inner.max() + inner.min()) / 2, np.ptp(inner) / 2
            unit = ((points - middle) / half).clip(-1, 1)
            self._terms = chebvander(unit, order - 1)
            self.nodes = np.concatenate([middle + half * _chebyshev(order)[0], self.nodes])

    def expand(self, at_nodes: np.ndarray) -> np.ndarray:
        """Turn values at the nodes, along the first axis, into values at the points."""
        order = self._terms.shape[1]
        values = self._terms @ (_chebyshev(order)[1] @ at_nodes[:order])
        values[self._exact] = at_nodes[order:][self._own_node]
        return values


@cache
def _chebyshev(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes in [-1, 1], and the matrix that turns values there into coefficients."""
    # T_k(x) = cos(k arccos x), and the T_k are orthogonal over the nodes.
    degrees = np.arange(order)
    angles = np.pi * (degrees + 0.5) / order
    weights = np.where(degrees > 0, 2, 1)[:, None] / order
    return np.cos(angles), weights * np.cos(np.outer(degrees, angles))


def _gains(
    region: Region, candidates: np.ndarray, logits: np.ndarray, columns: _Axis, error: float
) -> np.ndarray:
    """Count the correct assignments that scaling adds, for each candidate.

    A row moves to its runner-up class when its new membership falls below r / (1 + r), r being
    the runner-up's share: that is, when its rank is below the target's CDF at that border.
    """
    stake, borders = region.stakes
    a, b = region.local_cr * candidates, (1 - region.local_cr) * candidates
    # No border exceeds a half, and the CDF there is monotone in the dispersion.
    highest = betainc(a[[0, -1]], b[[0, -1]], 0.5).max() + _TIE
    movable = np.flatnonzero((stake != 0) & (region.ranks <= highest))

    gains = np.zeros(len(candidates))
    for block in np.array_split(movable, 1 + len(movable) * len(candidates) // _BLOCK_CELLS):
        margin = columns.expand(logits[block].T - logit(borders[block]))
        moves = margin < 0
        n, i = np.divmod(np.flatnonzero(np.abs(margin, out=margin) < error), max(len(block), 1))
        moves[n, i] = region.ranks[block[i]] < betainc(a[n], b[n], borders[block[i]])
        gains += moves @ stake[block]
    return gains


def _logit_quantile(scores: np.ndarray, mean: float, dispersion: np.ndarray) -> np.ndarray:
    """Return the logit of the beta quantile at normal scores."""
    a, b = mean * dispersion, (1 - mean) * dispersion
    # For precision, use the tail that the score is in, unless the quantile is near the other end.
    lower = ndtr(scores) < betainc(a, b, np.where(scores < 0, 0.999, 0.001))
    sign = np.where(lower, 1, -1)
    log_near = _log_quantile(np.where(lower, a, b), np.where(lower, b, a), ndtr(sign * scores))
    # Ranks of exactly 0 and 1 must stay 0 and 1, which a large constant logit ensures.
    logits = sign * (log_near - np.log1p(-np.exp(log_near).clip(max=0.9999)))
    return np.where(np.isfinite(scores), logits, 1000 * np.sign(scores))


def _log_quantile(a: float | np.ndarray, b: float | np.ndarray, ranks: np.ndarray) -> np.ndarray:
    values = betaincinv(a, b, ranks)
    with np.errstate(divide="ignore"):
        # Far out in the lower tail scipy underflows or gives NaN; there CDF = x^a / (a B(a, b)).
        tail = (np.log(ranks) + np.log(a) + betaln(a, b)) / a
        return np.where(values > 1e-250, np.log(values), tail)


#: With fewer points than this, evaluating the function directly is as fast.
MANY = 2000
_DEGREES = 40, 80
#: A series has converged once its last terms are this small, relative to its largest.
_NEGLIGIBLE = 3e-14


def interpolated(
    function: Callable[[np.ndarray], np.ndarray], points: np.ndarray
) -> np.ndarray | None:
    """Return the values of a Chebyshev series through the function, or None if none converges."""
    if len(points) < MANY or not 0 < np.ptp(points) < np.inf:
        return None
    for degree in _DEGREES:
        series = Chebyshev.interpolate(function, degree, domain=(points.min(), points.max()))
        if (sizes := np.abs(series.coef))[-4:].max() <= _NEGLIGIBLE * sizes.max():
            return series.trim(_NEGLIGIBLE * sizes.max() / 10)(points)
    return None
