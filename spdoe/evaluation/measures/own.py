"""A measure that the user wrote."""

from functools import partial

import numpy as np
import pandas as pd

from spdoe.errors import FitError
from spdoe.evaluation.measures.measure import Measure
from spdoe.evaluation.predictions import Predictions
from spdoe.usercode.function import UserFunction


def own_measure(name: str, function: UserFunction, *, greater_is_better: bool) -> Measure:
    return Measure(
        name=name,
        description=f"the value of {function.describe()}",
        greater_is_better=greater_is_better,
        bounds=(None, None),
        reads="probabilities",
        score=partial(_call, name, function),
        identity=function.identity,
    )


def _call(name: str, function: UserFunction, predictions: Predictions) -> float:
    labels = predictions.labels
    truth = pd.Series(labels[predictions.truth])
    probabilities = pd.DataFrame(predictions.probabilities, columns=labels, copy=True)
    try:
        result = function.load()(truth, probabilities)
    except Exception as error:
        raise FitError(f"The measure {name} raised {function.cause(error)}.") from None
    if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
        raise FitError(f"The measure {name} must return one number, not {result!r:.60}.")
    return float(result) if np.isfinite(result) else np.nan
