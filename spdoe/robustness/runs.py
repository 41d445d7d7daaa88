"""The table breaking.csv, which `screen` and `stress` both write."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import REACHED, Curve
from spdoe.analysis.inference import Estimate, holm
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import Segment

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


_SEGMENT_COLUMNS = (
    "classifier", "column", "value", "rows", "factor", "measure", "change", "ci_low", "ci_high",
    "p_adjusted", "change_elsewhere", "clean",
)  # fmt: skip
_NONE = Estimate(np.nan, np.nan, 0)


def segment_row(
    label: str,
    segment: Segment,
    factor: str,
    measure: str,
    *estimates: Estimate | None,
) -> tuple[Any, ...]:
    """Return one row of the table.

    The four ``estimates`` are the change within the segment, the change in all other rows, the
    difference between those two, and the segment's value on clean data.
    """
    change, elsewhere, gap, clean = (estimate or _NONE for estimate in estimates)
    numbers = change.value, change.low, change.high, gap.p, elsewhere.value, clean.value
    return label, segment.column, segment.value, segment.rows, factor, measure, *numbers


def segments_frame(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    """Make the table from its rows, and adjust the p values.

    Each p value tests whether the change in a segment differs from that in all other rows. Holm's
    adjustment is applied within each classifier and measure.
    """
    table = pd.DataFrame(rows, columns=_SEGMENT_COLUMNS)
    table["p_adjusted"] = table.groupby(["classifier", "measure"]).p_adjusted.transform(holm)
    return table
