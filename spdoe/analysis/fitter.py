"""The one least-squares fitter behind every response model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from statsmodels.regression.linear_model import OLS

from spdoe.design.aliasing import alias_weights, separable
from spdoe.design.terms import Term, model_matrix


@dataclass(frozen=True)
class Fit:
    """Least squares in coded units, for one or several response columns on the same runs."""

    terms: tuple[Term, ...]
    #: The intercept's row and then one per term; a column per response.
    coefficients: np.ndarray
    #: The coefficients' covariance for an error variance of 1.
    covariance: np.ndarray
    #: A column per direction in which the runs leave the coefficients undetermined.
    blind: np.ndarray

    @property
    def rank(self) -> int:
        return len(self.coefficients) - self.blind.shape[1]

    def estimable(self, contrasts: np.ndarray) -> np.ndarray:
        """Tell, for each row of weights on the coefficients, whether the runs determine it."""
        return (np.abs(contrasts @ self.blind) < 1e-8).all(axis=1)

    def predict(self, coded: np.ndarray) -> np.ndarray:
        """Return a row per point and a column per response."""
        return model_matrix(coded, self.terms) @ self.coefficients


def least_squares(coded: np.ndarray, terms: Sequence[Term], responses: np.ndarray) -> Fit:
    """Fit an intercept and the terms. Check `Fit.estimable` unless the plan is known to suffice."""
    kept = separable(coded, terms)
    lost = [term for term in terms if term not in kept]
    rows = [0, *(1 + terms.index(term) for term in kept)]
    y = np.reshape(responses, (len(coded), -1))
    solved = OLS(y, model_matrix(coded, kept), hasconst=True).fit()

    size = 1 + len(terms)
    coefficients, covariance = np.zeros((size, y.shape[1])), np.zeros((size, size))
    coefficients[rows] = np.reshape(solved.params, (len(rows), -1))
    covariance[np.ix_(rows, rows)] = solved.normalized_cov_params
    blind = np.zeros((size, len(lost)))
    if lost:
        blind[rows] = alias_weights(coded, kept, lost)
        blind[[1 + terms.index(term) for term in lost], range(len(lost))] = -1
    return Fit(tuple(terms), coefficients, covariance, blind)
