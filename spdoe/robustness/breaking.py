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
    """How one classifier's measure gets worse as the level of one fault rises."""

    classifier: str
    factor: str
    measure: MeasureInfo
    #: The measure's value at the first level of the curve.
    start: float
    curve: Curve
    unit: Unit = "other"
    #: The fault's name in the report.
    title: str = ""


def breaking_table(found: Iterable[Breaking]) -> pd.DataFrame:
    rows = []
    for breaking in found:
        curve, span = breaking.curve, breaking.curve.span
        ends = curve.ends if curve.status == REACHED else (np.nan, np.nan)
        low, high = ends if span.start < span.end else ends[::-1]
        about = breaking.classifier, breaking.factor, breaking.measure.name
        rows.append(
            (*about, curve.point, low, high, curve.limit, curve.status, span.end, curve.monotone)
        )
    return pd.DataFrame(rows, columns=_COLUMNS)
