"""The one least-squares fitter behind every response model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from spdoe.design.plans import alias_weights, separable
from spdoe.design.terms import Term, in_order, model_matrix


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
    #: For a fit from `substituted`, the matrix that maps the original coefficients to these.
    origin: np.ndarray | None = None

    @property
    def rank(self) -> int:
        return len(self.coefficients) - self.blind.shape[1]

    def estimable(self, contrasts: np.ndarray) -> np.ndarray:
        """Tell, for each row of weights on the coefficients, whether the runs determine it."""
        return (np.abs(contrasts @ self.blind) < 1e-8).all(axis=1)

    def predict(self, coded: np.ndarray) -> np.ndarray:
        """Return a row per point and a column per response."""
        return model_matrix(coded, self.terms) @ self.coefficients


def substituted(fit: Fit, shifts: np.ndarray, scales: np.ndarray) -> Fit:
    """Return the same polynomial in z, where each coded x is ``shift + scale * z``.

    Columns with a scale of 0 are held at their shift, and the others are renumbered.
    """
    number = np.cumsum(scales != 0) - 1
    weights: dict[Term, Counter[int]] = defaultdict(Counter)
    for j, term in enumerate([(), *fit.terms]):
        choices = ([((), shifts[i]), ((int(number[i]),), scales[i])] for i in term)
        for parts in product(*([part for part in pair if part[1]] for pair in choices)):
            new = tuple(i for kept, _ in parts for i in kept)
            weights[new][j] += prod(factor for _, factor in parts)
    terms = in_order(weights)
    change = np.zeros((len(terms), 1 + len(fit.terms)))
    for row, term in zip(change, terms, strict=True):
        row[list(weights[term])] = list(weights[term].values())
    covariance = change @ fit.covariance @ change.T
    origin = change if fit.origin is None else change @ fit.origin
    return Fit(tuple(terms[1:]), change @ fit.coefficients, covariance, change @ fit.blind, origin)


def weighted_least_squares(terms: Sequence[Term], rows: np.ndarray, y: np.ndarray) -> Fit:
    """Fit a model's matrix and its response, both scaled to independent errors of one variance."""
    coefficients, covariance = _solved(rows, y)
    return Fit(tuple(terms), coefficients[:, None], covariance, np.zeros((rows.shape[1], 0)))


def _solved(rows: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients, and their covariance for an error variance of 1."""
    inverse = np.linalg.pinv(rows)
    return inverse @ y, inverse @ inverse.T


def least_squares(coded: np.ndarray, terms: Sequence[Term], responses: np.ndarray) -> Fit:
    """Fit an intercept and the terms. Check `Fit.estimable` unless the plan is known to suffice."""
    kept = separable(coded, terms)
    lost = [term for term in terms if term not in kept]
    rows = [0, *(1 + terms.index(term) for term in kept)]
    y = np.reshape(responses, (len(coded), -1))

    size = 1 + len(terms)
    coefficients, covariance = np.zeros((size, y.shape[1])), np.zeros((size, size))
    coefficients[rows], covariance[np.ix_(rows, rows)] = _solved(model_matrix(coded, kept), y)
    blind = np.zeros((size, len(lost)))
    if lost:
        blind[rows] = alias_weights(coded, kept, lost)
        blind[[1 + terms.index(term) for term in lost], range(len(lost))] = -1
    return Fit(tuple(terms), coefficients, covariance, blind)
