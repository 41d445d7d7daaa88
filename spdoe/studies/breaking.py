"""The table breaking.csv, which `screen` and `stress` both write."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import REACHED, Curve
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo

_COLUMNS = (
    "classifier", "factor", "measure", "level", "level_low", "level_high", "limit", "status",
    "tested_to", "monotone",
)  # fmt: skip


@dataclass(frozen=True)
class Breaking:
    """How one classifier's measure falls as one fault grows."""

    classifier: str
    factor: str
    measure: MeasureInfo
    #: The measure where the curve starts.
    start: float
    curve: Curve
    unit: Unit = "other"
    #: What a report calls the fault.
    title: str = ""


def breaking_table(found: Iterable[Breaking]) -> pd.DataFrame:
    rows = []
    for each in found:
        curve, span = each.curve, each.curve.span
        ends = curve.ends if curve.status == REACHED else (np.nan, np.nan)
        low, high = ends if span.start < span.end else ends[::-1]
        about = each.classifier, each.factor, each.measure.name
        rows.append(
            (*about, curve.point, low, high, curve.limit, curve.status, span.end, curve.monotone)
        )
    return pd.DataFrame(rows, columns=_COLUMNS)
