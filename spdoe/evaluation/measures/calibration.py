"""The calibration intercept and slope: logistic regressions of the class on its log odds."""

import numpy as np
from scipy.special import expit

from spdoe.evaluation.measures.measure import Predictions

#: Probabilities are clipped here, as they are for the log loss.
_SMALLEST = 1e-15
_MOST_STEPS, _TOLERANCE = 100, 1e-9


def calibration_intercept(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    """Return the amount to add to all log odds, so that they predict the class's true share."""
    log_odds = _log_odds(predictions, label)
    ones = np.ones((len(log_odds), 1))
    return _last_coefficient(predictions, label, ones, log_odds, [-predictions.mean(log_odds)])


def calibration_slope(predictions: Predictions, label: int) -> tuple[float, np.ndarray]:
    """Return the slope, which is undefined if the log odds are constant or separate the classes."""
    log_odds, is_member = _log_odds(predictions, label), predictions.truth == label
    counted = predictions.weighted(np.ones(len(log_odds))) > 0
    members, others = log_odds[counted & is_member], log_odds[counted & ~is_member]
    if members.min() >= others.max() or others.min() >= members.max():
        return np.nan, np.zeros(len(log_odds))
    design = np.column_stack([np.ones(len(log_odds)), log_odds - predictions.mean(log_odds)])
    return _last_coefficient(predictions, label, design, np.zeros(len(log_odds)), [0.0, 0.0])


def _log_odds(predictions: Predictions, label: int) -> np.ndarray:
    rest = np.delete(predictions.probabilities, label, axis=1).sum(axis=1)
    return np.log(predictions.probabilities[:, label].clip(_SMALLEST) / rest.clip(_SMALLEST))


def _last_coefficient(
    predictions: Predictions, label: int, design: np.ndarray, offset: np.ndarray, start: list[float]
) -> tuple[float, np.ndarray]:
    """Fit by Newton's method. Return the last coefficient, and each row's influence on it."""
    y, coefficients = predictions.truth == label, np.array(start)

    def deviance(at: np.ndarray) -> float:
        return predictions.mean(np.logaddexp(0, np.where(y, -1, 1) * (offset + design @ at)))

    reached = deviance(coefficients)
    for _ in range(_MOST_STEPS):
        linear = offset + design @ coefficients
        residuals, variances = y - expit(linear), expit(linear) * expit(-linear)
        inverse = np.linalg.pinv((design.T * predictions.weighted(variances)) @ design)
        step = inverse @ (predictions.weighted(residuals) @ design)
        while abs(step).max() > _TOLERANCE and (tried := deviance(coefficients + step)) >= reached:
            step /= 2
        if abs(step).max() <= _TOLERANCE:
            return float(coefficients[-1]), predictions.total * residuals * (design @ inverse[-1])
        coefficients, reached = coefficients + step, tried
    return np.nan, np.zeros(len(y))
