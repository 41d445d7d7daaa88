"""The example of Garczarek (2002, section 5.5): one predictor, chi-squared in each class."""

import numpy as np
from scipy.special import softmax

from spdoe.evaluation.populations.population import Population

_DEGREES = np.array([2, 9, 29])


class ChiSquared(Population):
    name = "chi-squared"
    title = "the chi-squared example"
    classes = tuple(f"χ²({degrees})" for degrees in _DEGREES)
    predictors = ("x",)
    train_rows = test_rows = 27

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        y = np.arange(rows) % len(_DEGREES)
        return rng.chisquare(_DEGREES[y])[:, None], y

    def posterior(self, X: np.ndarray) -> np.ndarray:
        from scipy.stats import chi2

        return softmax(chi2.logpdf(X, _DEGREES), axis=1)
