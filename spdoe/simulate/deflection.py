"""Deflection: some test rows move part of the way to a class mean."""

from dataclasses import dataclass

import numpy as np

from spdoe.simulate.settings import Faults, row_count
from spdoe.simulate.streams import Streams


@dataclass(frozen=True)
class Deflection:
    #: The probability that a row is deflected.
    share: float
    #: For each variable, how far it moves in a deflected row: the amount, or 0.
    amounts: np.ndarray
    #: For each class and variable, where it moves to.
    targets: np.ndarray

    def apply(self, X: np.ndarray, y: np.ndarray, streams: Streams) -> np.ndarray:
        deflected = streams("deflected rows").random(len(X)) < self.share
        return np.where(deflected[:, None], X + self.amounts * (self.targets[y] - X), X)

    def undo(self, X: np.ndarray, label: int) -> np.ndarray:
        """Return where the rows were before, had they been deflected as members of one class."""
        return (X - self.amounts * self.targets[label]) / (1 - self.amounts)


def draw_deflection(means: np.ndarray, settings: Faults, streams: Streams) -> Deflection:
    """Draw a replicate's variables and break its ties. Fewer variables are a subset of more."""
    relevant = np.flatnonzero(np.ptp(means, axis=0) > 0)
    count = row_count(settings.deflected_variables, len(relevant))
    chosen = streams("deflected variables").permutation(relevant)[:count]
    amounts = np.zeros(means.shape[1])
    amounts[chosen] = settings.deflection_amount
    targets = means
    if settings.deflection == "away":
        lots = streams("deflection ties")
        targets = np.array([_nearest_other(means, own, lots) for own in means])
    return Deflection(settings.deflected_rows, amounts, targets)


def _nearest_other(means: np.ndarray, own: np.ndarray, lots: np.random.Generator) -> np.ndarray:
    gaps = np.abs(means - own)
    gaps[gaps == 0] = np.inf
    winners = np.where(gaps == gaps.min(axis=0), lots.random(gaps.shape), -1).argmax(axis=0)
    return means[winners, np.arange(means.shape[1])]
