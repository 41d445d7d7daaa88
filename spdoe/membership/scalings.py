"""The three scalings. Each is fitted to memberships and class codes, and returns a function."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax

from spdoe.membership.beta import BetaScaler

Scale = Callable[[np.ndarray], np.ndarray]

#: With more classes, Dirichlet scaling lets a membership act on its own class only.
_MOST_MIXED = 30
#: The ridge penalties, against the summed log loss, on the three slopes, on b and on W.
_ON_SLOPES, _ON_OFFSETS, _ON_MIXING = (0.01, 1.0, 1.0), 3.0, 1.0
_CELLS_AT_ONCE = 500_000


def beta(memberships: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> Scale:
    """Return a fitted beta scaling.

    Weights are applied by repeating rows. Small whole weights are used as counts, and any others
    are first rescaled to a mean of 1.
    """
    if weights is not None:
        counts = not (weights % 1).any() and weights.mean() <= 20
        ends = np.cumsum(weights if counts else weights / weights.mean()).round()
        rows = np.repeat(np.arange(len(truth)), np.diff(ends, prepend=0).astype(int))
        memberships, truth = memberships[rows], truth[rows]
    return BetaScaler(np.arange(memberships.shape[1])).fit(memberships, truth).transform


def tempered(
    memberships: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> Scale:
    """Return ``softmax(kappa log m)`` with the kappa of lowest log loss (thesis, 7.3.4)."""
    logs, rows = _logs(memberships), np.arange(len(truth))

    def loss(log_kappa: float) -> float:
        scaled_logs = log_softmax(np.exp(log_kappa) * logs, axis=1)
        return -float(np.average(scaled_logs[rows, truth], weights=weights))

    best = minimize_scalar(loss, bounds=(-10, 10), options={"xatol": 1e-9})
    return partial(_temper, float(np.exp(best.x)))


def _logs(memberships: np.ndarray) -> np.ndarray:
    return np.log(memberships + 1e-12)


def _temper(kappa: float, memberships: np.ndarray) -> np.ndarray:
    return softmax(kappa * _logs(memberships), axis=1)


def dirichlet(
    memberships: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> Scale:
    """Return ``softmax(sum(t z + z W) + b)``, summed over three transforms z of the memberships.

    The fit minimises log loss with no t below 0. A ridge penalty shrinks it towards leaving the
    memberships nearly unchanged.
    """
    rows, width = memberships.shape
    weights = np.ones(rows) if weights is None else weights
    total, z = weights.sum(), _readings(memberships)
    spreads = np.sqrt(np.square(z).mean(axis=2) @ weights / total)[:, None, None] + 1e-9
    # As in Platt's scaling, the targets are smoothed, so that an error-free sample gives no
    # certainty.
    smoothing = min(1 / total, 0.5)
    target = np.full((rows, width), smoothing / width)
    target[np.arange(rows), truth] += 1 - smoothing
    mixed = len(z) * width * (width if width <= _MOST_MIXED else 1)
    penalty = np.r_[_ON_SLOPES, np.full(width, _ON_OFFSETS), np.full(mixed, _ON_MIXING)]
    start = np.r_[1.0, np.zeros(len(penalty) - 1)]

    def loss(p: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(_logits(p, spreads, z), axis=1)
        miss = (np.exp(logs) - target) * weights[:, None]
        per_class = np.einsum("kij,ij->kj", z, miss)[:, None]
        mixing = z.transpose(0, 2, 1) @ miss if width <= _MOST_MIXED else per_class
        slope = np.r_[per_class.sum(axis=(1, 2)), miss.sum(axis=0), (mixing / spreads).ravel()]
        value = penalty @ np.square(p - start) / 2 - weights @ np.einsum("ij,ij->i", target, logs)
        return value / total, (slope + penalty * (p - start)) / total

    bounds = [(0, None)] * len(z) + [(None, None)] * (len(start) - len(z))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-9})
    return partial(_mix, best.x, spreads)


def _readings(m: np.ndarray) -> np.ndarray:
    """Return three centred transforms of the memberships m.

    They are the log; m itself, which suits vote shares; and a double log, which still distinguishes
    1e-9 from 1e-90.
    """
    z = np.stack([np.log(m + 0.001), 4 * m, -2 * np.log(2 - np.log(m + 1e-300))])
    return z - z.mean(axis=2, keepdims=True)


def _logits(p: np.ndarray, spreads: np.ndarray, z: np.ndarray) -> np.ndarray:
    count, _, width = z.shape
    slopes, offsets, mixing = np.split(p, [count, count + width])
    mixing = mixing.reshape(count, -1, width) / spreads
    if width > _MOST_MIXED:
        return (z * (mixing + slopes[:, None, None])).sum(axis=0) + offsets
    return (z @ (mixing + slopes[:, None, None] * np.eye(width))).sum(axis=0) + offsets


def _mix(p: np.ndarray, spreads: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    blocks = np.array_split(memberships, memberships.size // _CELLS_AT_ONCE + 1)
    return np.vstack([softmax(_logits(p, spreads, _readings(m)), axis=1) for m in blocks])


SCALINGS: dict[str, Callable[..., Scale]] = {
    "beta": beta,
    "softmax": tempered,
    "dirichlet": dirichlet,
}
