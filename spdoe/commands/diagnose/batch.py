"""A batch of rows, in the terms of the reference table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from spdoe.evaluation.measures.measure import Predictions


@dataclass(frozen=True, eq=False)
class Batch:
    #: A column for each predictor of the reference. A missing cell, an absent column, and text in a
    #: column of numbers are NaN.
    X: np.ndarray
    #: For each text column, the reference's categories followed by those that are new.
    categories: Mapping[int, tuple[str, ...]]
    #: Whether the predictions' ``truth`` holds real labels.
    labelled: bool
    #: Has the model classify the batch as it arrived, by the study's decision rule. It may raise.
    classify: Callable[[], Predictions]

    sent_once = True
