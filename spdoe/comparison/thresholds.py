"""What each threshold would give: the points of ROC, precision-recall and cost curves."""

import numpy as np

from spdoe.evaluation.measures import tally
from spdoe.evaluation.measures.measure import Predictions

COLUMNS = ("class", "threshold", "recall", "false_positive_rate", "precision", "cost")
#: The approximate number of points on a curve, and the most classes that get a curve. If there are
#: more classes, the largest are taken.
_POINTS, MOST_CLASSES = 300, 8


def threshold_curves(predictions: Predictions) -> np.ndarray:
    """Return an array with the columns `COLUMNS` and a row for each point of each curve.

    There is one curve for the positive class or, without one, a curve for each class against the
    rest. A test row is assigned to the class if its probability is at least the threshold.
    """
    sizes, rows = predictions.counts[1], len(predictions.truth)
    commonest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    wanted = commonest if predictions.positive is None else [predictions.positive]
    curves = [_curve(predictions, label) for label in wanted if 0 < sizes[label] < rows]
    return np.vstack([np.empty((0, len(COLUMNS))), *curves])


def _curve(predictions: Predictions, label: int) -> np.ndarray:
    levels, members, others = tally(predictions, label)
    thresholds = np.zeros(len(members))
    thresholds[levels] = predictions.probabilities[:, label]
    hits, alarms, rows = np.cumsum(members), np.cumsum(others), len(levels)
    cost = np.full(len(hits), np.nan)
    if predictions.positive is not None:
        costs = 1 - np.eye(2) if predictions.costs is None else predictions.costs
        (hit, miss), (alarm, quiet) = costs[np.ix_([label, 1 - label], [label, 1 - label])]
        cost = (
            hits * hit + (hits[-1] - hits) * miss + alarms * alarm + (alarms[-1] - alarms) * quiet
        )
    recall, false_rate = hits / hits[-1], alarms / alarms[-1]
    # Points are spread evenly along the curve and over the thresholds, and include the cheapest.
    way = (recall + false_rate + 1 - thresholds) / 3
    steps = np.searchsorted(way, np.linspace(0, 1, _POINTS)).clip(max=len(way) - 1)
    kept = np.unique(np.r_[0, steps, np.argmin(cost), len(way) - 1])
    columns = np.full(len(hits), label), thresholds, recall, false_rate, hits / (hits + alarms)
    return np.column_stack([*columns, cost / rows])[kept]
