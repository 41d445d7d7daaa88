"""The population of imbalance.yaml: independent normal predictors with equal effects."""

from functools import cache

import numpy as np
from scipy.optimize import root
from scipy.special import expit, logit


class Population:
    classes = (0, 1)

    def __init__(self, predictors: int = 3, event_fraction: float = 0.1, auc: float = 0.75) -> None:
        self.intercept, spread = _log_odds(event_fraction, auc)
        self.slopes = np.full(predictors, spread / np.sqrt(predictors))

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X = rng.standard_normal((rows, len(self.slopes)))
        return X, (rng.random(rows) < self.posterior(X)).astype(int)

    def posterior(self, X: np.ndarray) -> np.ndarray:
        return expit(self.intercept + X @ self.slopes)


@cache
def _log_odds(event_fraction: float, auc: float) -> np.ndarray:
    """Return the mean and standard deviation of the log odds that give this fraction and AUC."""
    z = np.linspace(-8, 8, 4001)
    density = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()

    def misses(guess: np.ndarray) -> list[float]:
        events = density * expit(guess[0] + guess[1] * z)
        others = density - events
        area = events @ (others.cumsum() - others / 2) / (events.sum() * others.sum())
        return [logit(events.sum()) - logit(event_fraction), area - auc]

    return root(misses, [logit(event_fraction), 1]).x
