"""The table segments.csv: a fault's effect among the rows that have one value of a column."""

from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import Estimate, holm
from spdoe.evaluation.scoring import Segment

_COLUMNS = (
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
    """The estimates are the change in it and elsewhere, their difference, and its clean value."""
    change, elsewhere, gap, clean = (estimate or _NONE for estimate in estimates)
    numbers = change.value, change.low, change.high, gap.p, elsewhere.value, clean.value
    return label, segment.column, segment.value, segment.rows, factor, measure, *numbers


def segments_frame(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    """``p_adjusted`` tests a segment against all other rows, among the tests of its measure."""
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["p_adjusted"] = table.groupby(["classifier", "measure"]).p_adjusted.transform(holm)
    return table
