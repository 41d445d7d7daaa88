"""Evaluate a smooth and costly function at many points, from its values at a few nodes."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebval, chebvander

#: With fewer points than this, evaluating the function directly is as fast.
MANY = 300
#: The number of pieces, and of terms on each, for interpolating and for summing.
_PIECES, _TERMS = 8, 16
_SUM_PIECES, _SUM_TERMS = 24, 6
#: A series has converged once its last terms are this small, relative to its largest.
_NEGLIGIBLE = 2e-13


class Axis:
    """Points at which a function is wanted, and the fewer nodes at which to compute it.

    Only the ``smooth`` points are interpolated, by a polynomial with ``order`` terms.
    """

    def __init__(self, points: np.ndarray, smooth: np.ndarray, order: int) -> None:
        inner = points[smooth]
        interpolate = not has_few_values(inner, order)
        self._exact = np.flatnonzero(~(smooth & interpolate))
        self.nodes, self._own_node = np.unique(points[self._exact], return_inverse=True)
        self._terms = np.empty((0, len(points)))
        if interpolate:
            low, high = inner.min(), inner.max()
            middle, half = (high + low) / 2, (high - low) / 2
            self._terms = chebvander(((points - middle) / half).clip(-1, 1), order - 1).T
            self.nodes = np.concatenate([middle + half * _chebyshev(order)[0], self.nodes])

    def expand(self, at_nodes: np.ndarray) -> np.ndarray:
        """Turn values at the nodes, along the last axis, into values at the points."""
        if not (order := len(self._terms)):
            return at_nodes.take(self._own_node, axis=-1)
        values = at_nodes[..., :order] @ _chebyshev(order)[1] @ self._terms
        values[..., self._exact] = at_nodes[..., order + self._own_node]
        return values


def has_few_values(points: np.ndarray, most: int = _TERMS) -> bool:
    """Tell whether there are at most so many distinct points. The first few usually show it."""
    return len(set(points[: 2 * most].tolist())) <= most and len(np.unique(points)) <= most


def interpolated(
    function: Callable[[np.ndarray], np.ndarray], points: np.ndarray
) -> np.ndarray | None:
    """Return the function's values to about 1e-12, by a Chebyshev series on each of a few pieces.

    The result is None if that would save no time, or if a series does not converge.
    """
    if len(points) < MANY or has_few_values(points):
        return None
    nodes, piece, place = _in_pieces(points, _PIECES, _TERMS)
    series = function(nodes) @ _chebyshev(_TERMS)[1]
    sizes = np.abs(series).max(axis=0)
    if not sizes[-2:].max() < (negligible := _NEGLIGIBLE * sizes.max()):
        return None
    terms = 1 + np.flatnonzero(sizes > negligible / 10)[-1]
    return chebval(place, series.T[:terms].take(piece, axis=1), tensor=False)


def condensed(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return fewer points and their weights, over which a smooth function has the same sum."""
    if has_few_values(points):
        distinct, which = np.unique(points, return_inverse=True)
        return distinct, np.bincount(which, weights)
    if len(points) < MANY:
        return points, weights
    nodes, piece, place = _in_pieces(points, _SUM_PIECES, _SUM_TERMS)
    terms = chebvander(place, _SUM_TERMS - 1).T * weights
    moments = np.array([np.bincount(piece, term, _SUM_PIECES) for term in terms])
    return nodes.ravel(), (_chebyshev(_SUM_TERMS)[1] @ moments).T.ravel()


def _in_pieces(
    points: np.ndarray, pieces: int, order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the range of finite points into equal pieces, and return a row of nodes for each.

    With them come each point's piece, and its place there from -1 to 1.
    """
    width = (points.max() - (low := points.min())) / pieces
    place = (points - low) / width
    piece = np.minimum(place.astype(int), pieces - 1)
    nodes = low + width * (np.arange(pieces)[:, None] + (_chebyshev(order)[0] + 1) / 2)
    return nodes, piece, 2 * (place - piece) - 1


@cache
def _chebyshev(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes in [-1, 1], and the matrix that turns a row of values into coefficients."""
    # T_k(x) = cos(k arccos x), and the T_k are orthogonal over the nodes.
    degrees = np.arange(order)
    angles = np.pi * (degrees + 0.5) / order
    return np.cos(angles), np.where(degrees > 0, 2, 1) / order * np.cos(np.outer(angles, degrees))
