"""A measure that the user wrote."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import FitError
from spdoe.evaluation.measures.measure import Measure
from spdoe.evaluation.predictions import Predictions
from spdoe.usercode.code import Code, cause_of
from spdoe.usercode.objects import fingerprint


def own_measure(name: str, function: Any, *, greater_is_better: bool) -> Measure:
    """``function`` is a Python function, or the `Code` that names one."""
    named = isinstance(function, Code)
    title = function.describe() if named else getattr(function, "__name__", "a function")
    return Measure(
        name=name,
        description=f"the value of {title}",
        greater_is_better=greater_is_better,
        bounds=(None, None),
        reads="probabilities",
        score=partial(_call, name, function),
        identity=function.identity() if named else fingerprint(function),
    )


def _call(name: str, function: Any, predictions: Predictions) -> float:
    labels, named = predictions.labels, isinstance(function, Code)
    truth = pd.Series(labels[predictions.truth])
    probabilities = pd.DataFrame(predictions.probabilities, columns=labels, copy=True)
    try:
        result = (function.load() if named else function)(truth, probabilities)
    except Exception as error:
        cause = cause_of(error, function.path if named else None)
        raise FitError(f"The measure {name} raised {cause}.") from None
    if np.ndim(result) or np.asarray(result).dtype.kind not in "biuf":
        raise FitError(f"The measure {name} must return one number, not {result!r:.60}.")
    return float(result) if np.isfinite(result) else np.nan
