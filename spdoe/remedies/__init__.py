"""The remedies as scikit-learn classifiers, each around another classifier.

A study measures a remedy by fitting these classes, and `result.model` returns them.
"""

from spdoe.remedies.predicting import (
    Aligned,
    Clipped,
    MissingIndicators,
    PriorAdjusted,
    Recalibrated,
)
from spdoe.remedies.training import Augmented, LabelFiltered, Resampled

__all__ = [
    "Aligned",
    "Augmented",
    "Clipped",
    "LabelFiltered",
    "MissingIndicators",
    "PriorAdjusted",
    "Recalibrated",
    "Resampled",
]
