"""What the other columns predict for each column, and weights for a real change of population."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri
from sklearn.linear_model import LogisticRegression

from spdoe.evaluation.faults.fits import Evidence

#: The most categories of a column that get an indicator, and the fewest rows for one.
_MOST_CATEGORIES, _FEWEST = 15, 10
_FOLDS, _TIE_BINS = 4, 6
#: The most rows of each side from which the weights are learnt, and the most columns for them.
_WEIGHTING_ROWS, _MOST_MOVED = 10_000, 40
#: The chance that a batch from the reference's own population gets weights.
_FALSE_MOVE = 0.05
#: From this value of Hotelling's statistic on, a predictor tells which rows a fault hits.
_CLEAR_SEGMENT = 50
#: The normal scores at which the log odds of the weights may bend.
_BENDS = (-1.0, 0.0, 1.0)


def _coded(evidence: Evidence) -> np.ndarray:
    """Return a column's normal scores, or its indicators, for the reference and then the batch."""
    values, known = np.r_[evidence.before, evidence.after], evidence.known[0]
    gaps = [np.isnan(values)] if np.isnan(evidence.before).sum() >= _FEWEST else []
    if evidence.traits.coded:
        counts = np.bincount(known.astype(int))
        kept = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        columns = [values == code for code in kept if counts[code] >= _FEWEST]
    else:
        distinct, counts = np.unique(known, return_counts=True)
        scores = ndtri((np.cumsum(counts) - counts / 2) / len(known)).clip(-3, 3)
        columns = [np.nan_to_num(np.interp(values, distinct, scores))] if len(known) else []
    return np.array([*columns, *gaps] or [np.zeros(len(values))], np.float32).T


@dataclass(frozen=True, eq=False)
class Scores:
    """The predictors of the reference and of the batch as standardised numbers."""

    evidence: Mapping[int, Evidence]

    @cached_property
    def _raw(self) -> dict[int, np.ndarray]:
        usable = (j for j, e in self.evidence.items() if e.traits.sort not in ("id", "date"))
        return {j: _coded(self.evidence[j]) for j in usable}

    @cached_property
    def _rows(self) -> int:
        return len(next(iter(self.evidence.values())).before)

    @cached_property
    def _matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, and the predictor that each of their columns belongs to."""
        Z = np.hstack(list(self._raw.values()))
        Z = (Z - Z[: self._rows].mean(axis=0)) / Z[: self._rows].std(axis=0).clip(0.05)
        return Z, np.repeat(list(self._raw), [block.shape[1] for block in self._raw.values()])

    def ties(self, without: Collection[int]) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Return, for each predictor and side, each row's bin of what the others predict for it.

        The predictors in ``without`` predict nothing. The predictions are cross-fitted, since the
        reference's rows would otherwise seem more closely tied than the batch's.
        """
        first = next(iter(self.evidence.values()))
        none = np.zeros(len(first.before), int), np.zeros(len(first.after), int)
        found = dict.fromkeys(self.evidence, none)
        if not self._raw.keys() - set(without):
            return found
        (Z, owners), n = self._matrix, self._rows
        predicted, folds = np.empty_like(Z), np.arange(len(Z)) % _FOLDS
        products = [(part := Z[:n][fold::_FOLDS].astype(float)).T @ part for fold in range(_FOLDS)]
        for fold in range(_FOLDS):
            weights = _regressions(sum(products) - products[fold], owners, without, n)
            predicted[folds == fold] = Z[fold::_FOLDS] @ weights.astype(np.float32)
        for j in self._raw:
            block = predicted[:, owners == j]
            if self.evidence[j].traits.coded and j in self.moved:  # the categories that have grown
                tie = block @ Z[n:, owners == j].mean(axis=0)
            else:
                tie = block @ np.linalg.eigh(block[:n].T @ block[:n])[1][:, -1]
            cuts = np.unique(np.quantile(tie[:n], np.arange(1, _TIE_BINS) / _TIE_BINS))
            bins = np.searchsorted(cuts, tie)
            found[j] = bins[:n], bins[n:]
        return found

    def _features(self, j: int) -> np.ndarray:
        block = self._raw[j]
        if self.evidence[j].traits.coded:
            return block
        return np.c_[block, (block[:, :1] - np.array(_BENDS, np.float32)).clip(0)]

    def _differing(
        self, columns: Iterable[int], rows: slice, marked: np.ndarray
    ) -> dict[int, float]:
        """Return the predictors in which the marked rows differ, with Hotelling's statistic."""
        found, count = {}, marked.sum()
        for j in columns:
            block = self._features(j)[rows]
            gap = (marked / count - ~marked / (len(block) - count)).astype(np.float32) @ block
            precision = np.linalg.pinv(np.atleast_2d(np.cov(block.T)), 1e-6, hermitian=True)
            statistic = gap @ precision @ gap * count * (len(block) - count) / len(block)
            if chdtrc(block.shape[1], statistic) < _FALSE_MOVE / len(self._raw):
                found[j] = float(statistic)
        return found

    @cached_property
    def moved(self) -> dict[int, float]:
        """The predictors whose distribution has changed, and by how much."""
        rows = self._rows + len(next(iter(self.evidence.values())).after)
        return self._differing(self._raw, slice(None), np.arange(rows) >= self._rows)

    def propensities(self, hit: np.ndarray, without: Collection[int]) -> np.ndarray | None:
        """Return each reference row's chance of a fault that hits the marked rows of the batch.

        It is None unless those rows clearly differ from the others, as one segment does.
        """
        n, usable = self._rows, self._raw.keys() - set(without)
        if min(hit.sum(), (~hit).sum()) < 2 * _FEWEST:
            return None
        found = self._differing(sorted(usable), slice(n, None), hit)
        if not (columns := [j for j in found if found[j] > _CLEAR_SEGMENT][:_MOST_MOVED]):
            return None
        X = np.hstack([self._features(j) for j in columns]).astype(float)
        model = LogisticRegression(solver="newton-cholesky").fit(X[n:], hit)
        chances = model.predict_proba(X[:n])[:, 1]
        return (chances * hit.mean() / chances.mean()).clip(max=1)

    def weights(self, without: Collection[int]) -> tuple[np.ndarray | None, list[int]]:
        """Return weights that make the reference's rows like the batch's, and the moved predictors.

        The weights are the odds of a logistic regression that tells the two sides apart by those
        predictors. They are None if no predictor has moved.
        """
        n, usable = self._rows, self.moved.keys() - set(without)
        if not (moved := sorted(usable, key=lambda j: -self.moved[j])[:_MOST_MOVED]):
            return None, []
        X = np.hstack([self._features(j) for j in moved]).astype(float)
        sides = [rows[:: -(-len(rows) // _WEIGHTING_ROWS)] for rows in np.split(X, [n])]
        is_batch = np.repeat([0, 1], list(map(len, sides)))
        model = LogisticRegression(solver="newton-cholesky").fit(np.vstack(sides), is_batch)
        odds = np.exp((logits := model.decision_function(X[:n])) - logits.max())
        return odds / odds.mean(), moved


def _regressions(
    products: np.ndarray, owners: np.ndarray, without: Collection[int], rows: int
) -> np.ndarray:
    """Return the ridge regression of each column on those of the other usable predictors."""
    used = np.flatnonzero(~np.isin(owners, list(without)))
    ridge = (len(used) + rows / 1000) * np.eye(len(used))
    precision, weights = np.linalg.inv(products[np.ix_(used, used)] + ridge), 0 * products
    weights[used] = precision @ products[used]
    for j in np.unique(owners[used]):
        own = owners[used] == j
        block = -precision[:, own] @ np.linalg.inv(precision[np.ix_(own, own)])
        weights[np.ix_(used, used[own])] = np.where(own[:, None], 0, block)
    return weights


def design_effect(before: np.ndarray, after: np.ndarray, clusters: np.ndarray | None) -> float:
    """Return the factor by which dependent rows raise the variance of a difference between sides.

    Rows are dependent if neighbours are alike, as in a series, or if the reference's ``clusters``
    differ from each other.
    """

    def in_order(values: np.ndarray) -> float:
        ranks = pd.Series(values[:_WEIGHTING_ROWS]).dropna().rank()
        if ranks.nunique() < 2 or ranks.is_monotonic_increasing or ranks.is_monotonic_decreasing:
            return 1.0
        centred = ranks.to_numpy() - ranks.mean()
        alike = np.clip(centred[1:] @ centred[:-1] / (centred @ centred), 0, 0.995)
        return float((1 + alike) / (1 - alike))

    n, m = len(before), len(after)
    factor = (m * in_order(before) + n * in_order(after)) / (n + m)
    if clusters is None:
        return factor
    centred = np.nan_to_num((ranks := pd.Series(before).rank()) - ranks.mean())
    return max(
        factor, float(np.square(np.bincount(clusters, centred)).sum() / (centred @ centred or 1))
    )
