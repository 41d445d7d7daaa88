"""Tell whether a fault changes anything that a model reads."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spdoe.errors import FitError
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source
from spdoe.evaluation.split import SIDES
from spdoe.simulate.streams import Streams
from spdoe.studies.model_tables import read_by


def reaches(
    model: Classifier, source: Source, runs: Sequence[Values], seed: int, unless_idle: bool = False
) -> bool:
    """Tell whether the later runs differ from the first in anything that a model reads.

    With ``unless_idle``, a fault that changes nothing at all counts as reaching the model.
    """
    table = model.inputs.table
    try:
        low, *higher = (source.split(v, source.faults(v), Streams(seed, 1), table) for v in runs)
    except FitError:
        return True  # the fits themselves will say why the user's fault fails
    pairs = [(high, side) for high in higher for side in SIDES]
    if any(not np.array_equal(low.y(side), high.y(side)) for high, side in pairs):
        return True
    if table is None:
        return any(not np.array_equal(low.X(s), high.X(s), equal_nan=True) for high, s in pairs)
    changed = {
        label
        for high, side in pairs
        for label in {*low.frame(side), *high.frame(side)}
        if not _same(low.frame(side).get(label), high.frame(side).get(label))
    }
    widest = max((split.frame("test") for split in (low, *higher)), key=lambda f: f.shape[1])
    return bool(changed & read_by(model, widest)) or (unless_idle and not changed)


def _same(first: pd.Series | None, second: pd.Series | None) -> bool:
    return first is not None and first.equals(second)
