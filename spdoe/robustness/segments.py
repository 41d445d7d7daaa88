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
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["p_adjusted"] = table.groupby(["classifier", "measure"]).p_adjusted.transform(holm)
    return table
