"""The minimum of a fitted quadratic."""

from itertools import product

import numpy as np

from spdoe.analysis.fitter import Fit


def minimum_on_box(fit: Fit, factors: int) -> np.ndarray:
    """Return the point of [-1, 1]^k at which a quadratic fit is lowest.

    The minimum is a stationary point of some face of the box, so every face is tried: each factor
    is held low, held high or left free.
    """
    slope, hessian = np.zeros(factors), np.zeros((factors, factors))
    for term, coefficient in zip(fit.terms, fit.coefficients[1:, 0], strict=True):
        if len(term) == 1:
            slope[term] = coefficient
        else:
            hessian[term] += coefficient
            hessian[term[::-1]] += coefficient

    points = np.array(list(product((0.0, -1.0, 1.0), repeat=factors)))
    for point in points:
        free = point == 0
        pull = slope[free] + hessian[free] @ point
        point[free] = np.linalg.lstsq(hessian[np.ix_(free, free)], -pull)[0]
    points = points.clip(-1, 1)
    return points[fit.predict(points)[:, 0].round(12).argmin()]
