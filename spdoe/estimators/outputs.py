"""Any fitted classifier's memberships and assignments, with a column for every class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import softmax

from spdoe.errors import FitError
from spdoe.estimators.base import Classifier
from spdoe.membership.arrays import are_probabilities, positions

#: What a classifier's memberships are made from. Scores have passed through softmax.
OutputKind = Literal["probabilities", "scores", "labels"]
#: Changes scores before softmax, given their columns' positions among all classes.
Adjust = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: The score of a class absent from training. It is finite, so that scores can be subtracted.
_LOWEST_SCORE = -1e300


@dataclass(frozen=True)
class Classified:
    probabilities: np.ndarray
    #: Positions among the classes.
    assigned: np.ndarray
    #: If the probabilities are a softmax, the scores behind it. Softmax can round distinct scores
    #: to ties.
    scores: np.ndarray | None = None
    #: If rows may be rejected: the cost of each rejected row, and NaN for each classified row.
    rejection_costs: np.ndarray | None = None
    #: If a correction was estimated from these very rows, the answers with each group of them left
    #: out of that estimate: by row and group, the probabilities and then the position assigned.
    jackknife: np.ndarray | None = None


def classify(
    estimator: Any, X: Any, trained: np.ndarray, labels: np.ndarray, *, by_largest: bool = False
) -> Classified:
    """Return memberships with a column for each of ``labels``, and the positions assigned.

    ``trained`` holds the sorted labels that the estimator was fitted on; any other class has
    membership 0. Pass ``by_largest`` if the estimator is known to predict the class of largest
    probability. Its ``predict`` is then skipped, which halves the time.
    """
    assigned = None
    if not by_largest and not isinstance(estimator, Classifier) and hasattr(estimator, "predict"):
        # A threshold or a one-against-one vote can choose other than the largest membership.
        assigned = _positions(np.ravel(estimator.predict(copy_of(X))), labels, len(X))
    memberships, scores = _outputs(estimator, X, trained, labels)
    if memberships is None:
        memberships = np.eye(len(labels))[assigned]
    elif by_largest:  # a tie goes to the first class in the estimator's own order
        known = np.asarray(getattr(estimator, "classes_", trained))
        order = _positions(known, labels, len(known))
        assigned = order[memberships[:, order].argmax(axis=1)]
    assigned = memberships.argmax(axis=1) if assigned is None else assigned
    return Classified(memberships, assigned, scores)


def memberships_of(
    estimator: Any, X: Any, trained: np.ndarray, labels: np.ndarray, adjust: Adjust | None = None
) -> np.ndarray | None:
    """Return the memberships alone, or None if the estimator only names a class."""
    return _outputs(estimator, X, trained, labels, adjust)[0]


def _outputs(
    estimator: Any, X: Any, trained: np.ndarray, labels: np.ndarray, adjust: Adjust | None = None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    known = np.asarray(getattr(estimator, "classes_", trained))
    if (values := raw_outputs(estimator, X, len(known))) is None:
        return None, None
    columns, scores = _positions(known, labels, len(known)), None
    memberships = np.zeros((len(values), len(labels)))
    if not hasattr(estimator, "predict_proba"):
        scores = np.full(memberships.shape, _LOWEST_SCORE)
        scores[:, columns] = values
        values = softmax(adjust(values, columns) if adjust else values, axis=1)
    memberships[:, columns] = values
    return memberships, scores


def copy_of(X: Any) -> Any:
    """Copy the rows for one call, since a classifier may change its input in place."""
    return X.clone() if hasattr(X, "clone") else X.copy() if hasattr(X, "copy") else X


def _positions(found: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    try:
        if len(found) == count:
            return positions(found, labels)
    except (ValueError, TypeError):
        pass
    raise FitError(
        "The classifier must name one of the training labels for each row, but it returned "
        f"{np.array2string(found, threshold=4, edgeitems=2)}."
    )


def raw_outputs(estimator: Any, X: Any, width: int) -> np.ndarray | None:
    """Return the estimator's probabilities or else its scores, a column per class it knows."""
    method = next(
        (m for m in ("predict_proba", "decision_function") if hasattr(estimator, m)), None
    )
    if method is None:
        return None
    values = np.asarray(getattr(estimator, method)(copy_of(X)), dtype=float)
    rows = X.shape[0] if hasattr(X, "shape") else len(X) if hasattr(X, "__len__") else len(values)
    if not np.isfinite(values).all():
        raise FitError(f"{method} returned {'NaN' if np.isnan(values).any() else 'infinity'}.")
    if method == "decision_function":
        if width > 2 and _scores_pairs(estimator):
            raise FitError("The scores are for pairs of classes. Set decision_function_shape: ovr.")
        if width == 2 and values.size == rows:
            values = np.column_stack([-values, values])
    if values.shape != (rows, width):
        raise FitError(f"{method} returned shape {values.shape}, not {(rows, width)}.")
    if method == "decision_function":
        return values
    if not are_probabilities(values).all():
        raise FitError("predict_proba returned rows that are not probabilities with a sum of 1.")
    return values


def _scores_pairs(estimator: Any) -> bool:
    """Look through pipelines, searches and frozen models for one-against-one scores."""
    inner = vars(estimator).get("best_estimator_") if hasattr(estimator, "__dict__") else None
    if inner is not None:
        return _scores_pairs(inner)
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if "steps" in params:
        return _scores_pairs(params["steps"][-1][1])
    if type(estimator).__name__ == "FrozenEstimator":
        return _scores_pairs(params["estimator"])
    return any(
        name.endswith("decision_function_shape") and params[name] == "ovo" for name in params
    )
