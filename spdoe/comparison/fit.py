"""Scale and measure one classifier's memberships on one set of test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.evaluation.measures import MEASURES, SKILL, tally
from spdoe.evaluation.measures.measure import Measure, Predictions
from spdoe.evaluation.scoring import Judging, Scoring, as_estimate, row_estimate
from spdoe.execution.jobs import Job, Origin, Output, cache_key_of
from spdoe.execution.store import Record
from spdoe.inputs.predictors import FEWEST_SHOWN
from spdoe.membership.crossfit import assess
from spdoe.membership.measures import NAMES
from spdoe.simulate.splits import fold_numbers
from spdoe.simulate.streams import Streams

#: Raise this when a scaling or a measure changes, so that stored assessments are recomputed.
_VERSION = 5
#: The test rows are divided into this many parts to estimate standard errors, and the parts into
#: this many folds to cross-fit the scalings.
_PARTS, _FOLDS = 200, 10
#: Limits on the sample of test rows whose predictors are kept for the influence plots: the most
#: rows, the most cells, and the fewest rows however wide the table is.
_MOST_KEPT_ROWS, _MOST_KEPT_CELLS, _FEWEST_KEPT_ROWS = 5000, 500_000, 300
#: The key under which an assessment stores the measures that do not depend on the scaling.
UNSCALED = "unscaled"
#: The key of each measure's variance from the test rows alone, times their number.
ROW_VARIANCES = "row variances"


def assessment_key(source: object, repeat: int, scoring: Scoring) -> str:
    how = [scoring.identity, vars(scoring.decision)]
    return cache_key_of({"assessment": _VERSION, "of": source, "repeat": repeat, "how": how})


def check_measures(judging: Judging) -> None:
    for measure in judging.measures:
        if measure.ratio_of:
            raise InputError(
                f"{measure.name} needs the Bayes rule, which is not known here. Remove it."
            )


@dataclass(frozen=True)
class Tested:
    #: Each test row's position in the table, and its number in the output. For a file of
    #: memberships, that number is the line in the file.
    positions: np.ndarray
    rows: np.ndarray
    #: The predictions with the classifier's own assignments, before any threshold is applied.
    predictions: Predictions
    scoring: Scoring
    #: Each row's group, if any. Rows of one group are not independent of each other.
    groups: np.ndarray | None
    #: A sample of the test rows, as indices into the arrays above, and its numeric predictors.
    sample: np.ndarray
    X: np.ndarray
    #: In cross-validation, each row's fold.
    folds: np.ndarray | None
    streams: Streams

    def job(self, cache_key: str) -> Job:
        return Job(cache_key, self._assessed, name="the measures", origin=Origin("assessment"))

    def _assessed(self, replicate: int) -> Output:
        decided, parts = self.scoring.decide(self.predictions, self.positions), self.folds
        memberships, truth = decided.probabilities, decided.truth
        if parts is None:
            parts = fold_numbers(np.zeros_like(truth), self.groups, _PARTS, self.streams("parts"))
        folds = parts.max() + 1 if self.folds is not None else min(parts.max() + 1, _FOLDS)
        by_scaling, scaled = assess(memberships, truth, decided.own, parts, folds, decided.assigned)
        measures: dict[str, Any] = {
            scaling: {name: values.tolist() for name, values in vars(measured).items()}
            for scaling, measured in by_scaling.items()
        }
        measures[UNSCALED] = self._unscaled(decided)
        measures[ROW_VARIANCES] = self._row_variances(decided)
        if self.streams.replicate > 1:
            return measures, None
        rest = memberships.copy()
        rest[np.arange(len(rest)), rest.argmax(axis=1)] = 0
        details = {
            "rows": self.rows,
            "truth": truth.astype(np.int16),
            "assigned": decided.assigned.astype(np.int16),
            "own": decided.own.astype(np.int16),
            "raw": memberships.astype(np.float16),
            "scaled": scaled,
            "moved": scaled.argmax(axis=1) != memberships.argmax(axis=1),
            # The sum of all memberships but the largest. Unlike 1 minus the largest, it does not
            # round to 0 for rows that are nearly certain.
            "doubt": rest.sum(axis=1),
            "sample": self.sample,
            "X": pd.DataFrame(self.X).apply(_pooled).to_numpy(float),
            "thresholds": threshold_curves(decided),
        }
        return measures, details | ({} if self.groups is None else {"groups": self.groups})

    def _row_variances(self, decided: Predictions) -> dict[str, float]:
        measures = {name: MEASURES[name] for name in ("CR", "Brier", "log_loss")}
        measures |= {m.name: m for m in self.scoring.measures if m.per_row and m.reads != "scaled"}
        return {
            name: as_estimate(row_estimate(measure, decided, self.groups)).estimate.se ** 2
            * len(decided.truth)
            for name, measure in measures.items()
        }

    def _unscaled(self, decided: Predictions) -> dict[str, Any]:
        def estimate(measure: Measure, rows: Any) -> dict[str, Any]:
            groups, folds = (None if of is None else of[rows] for of in (self.groups, self.folds))
            return row_estimate(measure, decided.take(rows), groups, folds)

        named = [SKILL, *(m for m in self.scoring.measures if m.name not in NAMES)]
        estimates = {measure.name: estimate(measure, slice(None)) for measure in named}
        for name, measure, rows in self.scoring.subsets(self.positions, outside=False):
            estimates[name] = estimate(measure, rows)
        return estimates


def _pooled(column: pd.Series) -> pd.Series:
    """Replace each value by the mean of ten or more like ones, to store no row's own."""
    column = column.where(np.isfinite(column))
    if (count := column.count()) < FEWEST_SHOWN:
        return column * np.nan
    distinct, inverse, sizes = np.unique(column.dropna(), return_inverse=True, return_counts=True)
    pools, size, left = np.zeros(len(distinct), int), 0, count
    for at in range(len(distinct) - 1):
        size, left = size + sizes[at], left - sizes[at]
        is_full = size >= FEWEST_SHOWN and left >= FEWEST_SHOWN
        pools[at + 1], size = pools[at] + is_full, 0 if is_full else size
    return column.dropna().groupby(pools[inverse]).transform("mean").reindex(column.index)


def sample_of(rows: int, columns: int, streams: Streams) -> np.ndarray:
    count = np.clip(_MOST_KEPT_CELLS // max(columns, 1), _FEWEST_KEPT_ROWS, _MOST_KEPT_ROWS)
    return np.sort(streams("sample").permutation(rows)[:count])


def pooled(records: list[Record]) -> dict[str, np.ndarray]:
    """Join the folds' arrays in the order of the table's rows, and add each row's fold."""
    by_fold = [record.details or {} for record in records]
    joined = {name: np.concatenate([arrays[name] for arrays in by_fold]) for name in by_fold[0]}
    joined["fold"] = np.repeat(np.arange(len(by_fold)), [len(arrays["rows"]) for arrays in by_fold])
    order = joined["rows"].argsort()
    return {name: values[order] for name, values in joined.items()}


THRESHOLD_COLUMNS = ("class", "threshold", "recall", "false_positive_rate", "precision", "cost")
#: The approximate number of points on a curve, and the most classes that get a curve. If there are
#: more classes, the largest are taken.
_CURVE_POINTS, MOST_CLASSES = 300, 8


def threshold_curves(predictions: Predictions) -> np.ndarray:
    """Return an array with the columns `THRESHOLD_COLUMNS` and a row for each point of each curve.

    There is one curve for the positive class or, without one, a curve for each class against the
    rest. A test row is assigned to the class if its probability is at least the threshold.
    """
    sizes, rows = predictions.counts[1], len(predictions.truth)
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    wanted = commonest if predictions.positive is None else [predictions.positive]
    curves = [_curve(predictions, label) for label in wanted if 0 < sizes[label] < rows]
    return np.vstack([np.empty((0, len(THRESHOLD_COLUMNS))), *curves])


def _curve(predictions: Predictions, label: int) -> np.ndarray:
    levels, members, others = tally(predictions, label)
    thresholds = np.zeros(len(members))
    thresholds[levels] = predictions.probabilities[:, label]
    hits, alarms, rows = np.cumsum(members), np.cumsum(others), len(levels)
    cost = np.full(len(hits), np.nan)
    if predictions.positive is not None:
        flagged, passed = predictions.cost_of(label), predictions.cost_of(1 - label)
        cost = passed.sum() + np.cumsum(np.bincount(levels, flagged - passed))
    recall, false_rate = hits / hits[-1], alarms / alarms[-1]
    # Points are spread evenly along the curve and over the thresholds, and include the cheapest.
    way = (recall + false_rate + 1 - thresholds) / 3
    steps = np.searchsorted(way, np.linspace(0, 1, _CURVE_POINTS)).clip(max=len(way) - 1)
    kept = np.unique(np.r_[0, steps, np.argmin(cost), len(way) - 1])
    columns = np.full(len(hits), label), thresholds, recall, false_rate, hits / (hits + alarms)
    return np.column_stack([*columns, cost / rows])[kept]
