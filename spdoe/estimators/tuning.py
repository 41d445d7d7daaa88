"""Tuning by one central-composite plan."""

from collections.abc import Callable

import numpy as np

from spdoe.analysis.fitter import least_squares
from spdoe.analysis.surface import minimum_on_box
from spdoe.design.composite import central_composite
from spdoe.design.terms import model_terms


def one_shot(error: Callable[[np.ndarray], float], factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Run a plan in [-1, 1]^k, fit a quadratic and run its minimum on the box.

    Return the points run and their errors, the best first. Of points with the same observed error,
    the one that the quadratic puts lower is the better.
    """
    points = np.unique(central_composite(factors, alpha="inscribed").to_numpy(), axis=0)
    errors = np.array([error(point) for point in points])
    fit = least_squares(points, model_terms("quadratic", factors), errors)
    lowest = minimum_on_box(fit, factors)
    if not np.isclose(points, lowest).all(axis=1).any():
        points, errors = np.vstack([points, lowest]), np.append(errors, error(lowest))
    order = np.lexsort((np.square(points).sum(axis=1), fit.predict(points)[:, 0].round(12), errors))
    return points[order], errors[order]
