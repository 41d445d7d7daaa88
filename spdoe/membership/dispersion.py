"""Choose the dispersion N of one region's target beta distribution.

The best N assigns the most rows correctly after scaling; among those it has the highest Ac; among
those it is the smallest. Scaling the region for every N would cost a beta quantile per row and N.
But the logit of a scaled membership is smooth in the row's normal score and in log N, so a few
hundred quantiles on a Chebyshev grid give all the others. Cases too close to decide by
interpolation (a row about to change class, or two N of nearly equal Ac) are then computed exactly.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, log, sqrt
from typing import Self

import numpy as np
from scipy.special import betainc, betaincinv, betaln, expit, logit, ndtr, ndtri

from spdoe.membership.chebyshev import Axis, condensed, interpolated

#: With more candidates than this, the search goes coarse to fine.
_EXHAUSTIVE = 4000
_COARSE = 400
#: A tile has at most about this many pairs of a row and a candidate.
_TILE_CELLS = 200_000
#: Up to this many pairs of a row and a candidate, it is quickest to decide each one exactly.
_FEW_CELLS = 1500
_SCORE_NODES, _DISPERSION_NODES = 24, 16
#: Normal scores beyond the first value, and dispersions below the second, are not interpolated.
_SCORE_RANGE, _FIRST_SMOOTH = 4.0, 4
#: A bound on the interpolation error, relative to the largest logit on the grid.
_ERROR = 1e-5
#: Mean distances to the true corner that differ by less than this are tied.
_TIE = 1e-12
_FINALISTS = 8
#: Positions among the candidates, closer together at the start, where the CDF changes fastest.
_STARTS = np.unique(np.geomspace(1, _EXHAUSTIVE, 30).astype(int)) - 1


@dataclass(frozen=True)
class Ranked:
    """The rows assigned to one class, in the form from which they are scaled."""

    #: Each row's CDF value under the beta distribution fitted to the region.
    ranks: np.ndarray
    #: How the other classes share what the assigned one leaves, with a line for each class.
    shares: np.ndarray

    @cached_property
    def scores(self) -> np.ndarray:
        return ndtri(self.ranks)

    def quantiles(self, mean: float, dispersion: float) -> np.ndarray:
        """Return `quantile` for one dispersion. Many ranks are interpolated, to about 1e-12."""
        inner, quantiles = np.abs(self.scores) <= _SCORE_RANGE, np.empty(len(self.ranks))
        exact = partial(_logit_quantile, mean=mean, dispersion=dispersion)
        if (logits := interpolated(exact, self.scores[inner])) is None:
            inner[:] = False
        else:
            quantiles[inner] = expit(logits)
        # Vote shares have many ties.
        distinct, which = np.unique(self.ranks[~inner], return_inverse=True)
        quantiles[~inner] = quantile(distinct, mean, dispersion)[which]
        return quantiles


@dataclass(frozen=True)
class _Distances:
    """The terms of a region's mean distance to the true corners that no scaling changes."""

    #: The positions of the wrong rows, followed by those of the correct ones.
    rows: np.ndarray
    #: Each correct row's distance at a membership of 0.
    lengths: np.ndarray
    #: For each wrong row, its true class's share, and the other shares' sum of squares.
    true_share: np.ndarray
    rest: np.ndarray

    def mean(self, left: np.ndarray) -> np.ndarray:
        """Return the mean for each line of ``left``, which is 1 minus the new memberships."""
        given, correct = left[:, : len(self.rest)], left[:, len(self.rest) :]
        squared = (1 - given) ** 2 + (1 - given * self.true_share) ** 2 + given**2 * self.rest
        # A correct row moves straight towards its corner, so its distance is linear.
        return (correct @ self.lengths + np.sqrt(squared).sum(axis=1)) / len(self.rows)

    def condensed(self, scores: np.ndarray) -> tuple[np.ndarray, Self]:
        """Let a few normal scores stand for the correct rows. Return all scores, and the terms."""
        wrong, correct = np.split(scores[self.rows], [len(self.rest)])
        inner = np.abs(correct) <= _SCORE_RANGE
        nodes, weights = condensed(correct[inner], self.lengths[inner])
        outer, which = np.unique(correct[~inner], return_inverse=True)
        lengths = np.concatenate([weights, np.bincount(which, self.lengths[~inner])])
        return np.concatenate([wrong, nodes, outer]), replace(self, lengths=lengths)


@dataclass(frozen=True)
class Region(Ranked):
    """Such rows with their true classes."""

    column: int
    truth: np.ndarray
    local_cr: float

    def distances(self) -> _Distances:
        right, squares = self.truth == self.column, np.square(self.shares).sum(axis=0)
        wrong = np.flatnonzero(~right)
        true_share = self.shares[self.truth[wrong], wrong]
        rest = np.maximum(squares[wrong] - true_share**2, 0)
        rows = np.concatenate([wrong, correct := np.flatnonzero(right)])
        return _Distances(rows, np.sqrt(1 + squares[correct]), true_share, rest)

    def at_stake(self, highest: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows up to this rank whose move to their runner-up class would matter.

        They come in the order of their ranks. With them come the change in the count of correct
        rows, and the membership below which each row moves.
        """
        rows = np.flatnonzero(self.ranks <= highest)
        rows = rows[np.argsort(self.ranks[rows])]
        shares, truth = self.shares.take(rows, axis=1), self.truth[rows]
        stake = (truth == shares.argmax(axis=0)).astype(float) - (truth == self.column)
        largest, matters = shares.max(axis=0), stake != 0
        return rows[matters], stake[matters], (largest / (1 + largest))[matters]


def quantile(ranks: np.ndarray, mean: float, dispersion: float | np.ndarray) -> np.ndarray:
    """Return the quantiles of the beta distribution with this mean and dispersion."""
    return np.exp(_log_quantile(mean * dispersion, (1 - mean) * dispersion, ranks))


def best_dispersion(region: Region, low: int, high: int) -> int:
    """Return the best integer dispersion from ``low`` to ``high``."""
    if high - low < _EXHAUSTIVE:
        return _best_of(region, np.arange(low, high + 1))
    coarse = np.unique(np.geomspace(low, high, _COARSE).round().astype(int))
    at = int(np.searchsorted(coarse, best := _best_of(region, coarse)))
    around = coarse[max(at - 1, 0) : at + 2]
    if around[-1] - around[0] < len(around):  # the coarse grid has left out none of these
        return best
    return best_dispersion(region, around[0], around[-1])


def _best_of(region: Region, candidates: np.ndarray) -> int:
    gains = _gains(region, candidates)
    if len(candidates := candidates[gains == gains.max()]) == 1:
        return int(candidates[0])
    scores, fewer = (terms := region.distances()).condensed(region.scores)
    logits, columns, error = _on_grid(scores, region.local_cr, candidates)
    distances = columns.expand(fewer.mean(expit(-logits)))
    if distances.max() - (least := distances.min()) < _TIE:
        return int(candidates[0])
    close = np.flatnonzero(distances < least + error * 1e-3)
    finalists = np.sort(candidates[close[np.argsort(distances[close])[:_FINALISTS]]])
    if len(finalists) == 1:
        return int(finalists[0])
    kept = np.array([region.quantiles(region.local_cr, size) for size in finalists])
    exact = terms.mean(1 - kept[:, terms.rows])
    return int(finalists[np.argmax(exact < exact.min() + _TIE)])


def _on_grid(
    scores: np.ndarray, mean: float, candidates: np.ndarray
) -> tuple[np.ndarray, Axis, float]:
    """Return the logits of the new memberships, with a line for each of a few dispersions.

    With them come the axis that expands those lines to the candidates, and a bound on the error.
    """
    rows = Axis(scores, np.abs(scores) <= _SCORE_RANGE, _SCORE_NODES)
    # A narrow range of dispersions needs fewer nodes for the same precision.
    width = log(candidates[-1] / max(candidates[0], _FIRST_SMOOTH))
    order = min(ceil(5 + 2.5 * max(width, 0)), _DISPERSION_NODES)
    columns = Axis(np.log(candidates), candidates >= _FIRST_SMOOTH, order)
    grid = _logit_quantile(rows.nodes, mean, np.exp(columns.nodes)[:, None])
    error = _ERROR * np.abs(grid[:, np.isfinite(rows.nodes)]).max(initial=1)
    return rows.expand(grid), columns, error


def _gains(region: Region, candidates: np.ndarray) -> np.ndarray:
    """Count the correct assignments that scaling adds, for each candidate.

    A row moves to its runner-up class when its new membership falls below r / (1 + r), r being
    the runner-up's share: that is, when its rank is below the target's CDF at that border.
    """
    a, b = region.local_cr * candidates, (1 - region.local_cr) * candidates
    # No border exceeds a half, and the CDF there is monotone in the dispersion. Its values at a few
    # candidates therefore bound the ranks of the rows that can move under those in between.
    starts = np.append(_STARTS[: _STARTS.searchsorted(len(a) - 1)], len(a) - 1)
    at_half = betainc(a[starts], b[starts], 0.5)
    highest = np.maximum(at_half, np.append(at_half[1:], 0)) + _TIE
    rows, stake, borders = region.at_stake(highest.max())
    ranks = region.ranks[rows]
    counts = np.repeat(np.searchsorted(ranks, highest, "right"), np.diff(starts, append=len(a)))
    if counts.sum() <= _FEW_CELLS:
        n = np.repeat(np.arange(len(a)), counts)
        i = np.arange(len(n)) - (np.cumsum(counts) - counts)[n]
        return np.bincount(n, stake[i] * (ranks[i] < betainc(a[n], b[n], borders[i])), len(a))

    gains, live = np.zeros(len(a)), np.flatnonzero(counts)
    gains[live] = _gains_on_grid(region, candidates[live], rows, stake, borders)
    return gains


def _gains_on_grid(
    region: Region, candidates: np.ndarray, rows: np.ndarray, stake: np.ndarray, borders: np.ndarray
) -> np.ndarray:
    """Count by interpolation, on tiles of rows with similar ranks and similar borders.

    Under most candidates, either all the rows of a tile move or none does.
    """
    a, b = region.local_cr * candidates, (1 - region.local_cr) * candidates
    logits, columns, error = _on_grid(region.scores[rows], region.local_cr, candidates)
    weights, limits = columns.expand(np.eye(len(logits))).T, logit(borders)
    side, gains = ceil(sqrt(len(rows) * len(a) / _TILE_CELLS)), np.zeros(len(a))
    for strip in np.array_split(np.argsort(borders), side):
        for tile in filter(len, np.array_split(np.sort(strip), side)):
            # The rows are in the order of their ranks, and so of their new memberships.
            least, most = (weights @ logits[:, tile[[0, -1]]]).T
            all_move = most < limits[strip[0]] - error
            gains[all_move] += stake[tile].sum()
            if len(mixed := np.flatnonzero(~all_move & (least < limits[strip[-1]] + error))):
                margin = weights[mixed] @ (logits[:, tile] - limits[tile])
                moves = margin < 0
                n, i = np.divmod(np.flatnonzero(np.abs(margin, out=margin) < error), len(tile))
                near, at = mixed[n], tile[i]
                moves[n, i] = region.ranks[rows[at]] < betainc(a[near], b[near], borders[at])
                gains[mixed] += moves @ stake[tile]
    return gains


def _logit_quantile(scores: np.ndarray, mean: float, dispersion: float | np.ndarray) -> np.ndarray:
    """Return the logit of the beta quantile at normal scores."""
    a, b = mean * dispersion, (1 - mean) * dispersion
    # For precision, use the tail that the score is in, unless the quantile is near the other end.
    lower = ndtr(scores) < np.where(scores < 0, betainc(a, b, 0.999), betainc(a, b, 0.001))
    sign = np.where(lower, 1, -1)
    log_near = _log_quantile(np.where(lower, a, b), np.where(lower, b, a), ndtr(sign * scores))
    # Ranks of exactly 0 and 1 must stay 0 and 1, which a large constant logit ensures.
    logits = sign * (log_near - np.log1p(-np.minimum(np.exp(log_near), 0.9999)))
    return np.where(np.isfinite(scores), logits, 1000 * np.sign(scores))


def _log_quantile(a: float | np.ndarray, b: float | np.ndarray, ranks: np.ndarray) -> np.ndarray:
    values = betaincinv(a, b, ranks)
    with np.errstate(divide="ignore"):
        if (sound := values > 1e-250).all():
            return np.log(values)
        # Far out in the lower tail scipy underflows or gives NaN; there CDF = x^a / (a B(a, b)).
        return np.where(sound, np.log(values), (np.log(ranks) + np.log(a) + betaln(a, b)) / a)
