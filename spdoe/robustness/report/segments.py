"""Which segments of the rows suffer more from a fault than the other rows do."""

from collections.abc import Iterator, Sequence

import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Block, Cell, Paragraph, Table, batches
from spdoe.report.words import BLANK, listed, number

Measures = Sequence[MeasureInfo]


def _leading(table: pd.DataFrame, measures: Measures) -> tuple[pd.DataFrame, MeasureInfo]:
    measure = next(m for m in measures if m.name == table.measure.iloc[0])
    return table[table.measure == measure.name], measure


def hurt_more(table: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """Return the rows of the segments that lose significantly more, the widest gap first."""
    if table.empty:
        return table
    rows, measure = _leading(table, measures)
    excess = -measure.sign * (rows.change - rows.change_elsewhere)
    worse = (rows.p_adjusted < LEVEL) & (excess > 0) & (measure.sign * rows.change < 0)
    return rows.loc[excess[worse].sort_values(ascending=False).index]


def segment_sentence(table: pd.DataFrame, measures: Measures) -> str:
    if table.empty:
        return ""
    name, worse = _leading(table, measures)[1].spoken, hurt_more(table, measures)
    if worse.empty:
        return f"No segment is seen to lose more {name} than the other rows do."
    several = table.classifier.nunique() > 1
    parts = [
        f"{row.column} = {row.value} under {row.factor}"
        f"{f', for {row.classifier}' if several else ''} "
        f"({number(row.change, signed=True)} against {number(row.change_elsewhere, signed=True)})"
        for row in worse.itertuples()
    ]
    return f"These segments are hurt more in {name} than the other rows: {listed(parts, 4)}."


def segment_blocks(
    table: pd.DataFrame, measures: Measures, changes: str, rows_title: str
) -> Iterator[Block]:
    """Yield the section on segments. ``changes`` opens the caption, as in "Main effects on"."""
    if table.empty:
        return
    yield Paragraph(segment_sentence(table, measures), style="opening")
    leading, measure = _leading(table, measures)
    caption = (
        f"{changes} {measure.spoken} within each segment, with 95% intervals. A bold one differs "
        "significantly from the change in all other rows, after Holm's adjustment. segments.csv "
        "has every measure."
    )
    tested = leading.groupby(["column", "value"]).ci_low.transform("count") > 0
    if tested.any() and not tested.all():
        small = leading[~tested].drop_duplicates(["column", "value"])
        names = listed(small.column + " = " + small.value, 4)
        leading = leading[tested]
        caption += f" There are too few rows, or too few of one class, to test {names}."
    for factors in batches(list(leading.factor.unique()), 5):
        rows: list[list[str | Cell]] = []
        for label, classifier_rows in leading.groupby("classifier", sort=False):
            if table.classifier.nunique() > 1:
                rows.append([str(label)])
            for (column, value), segment in classifier_rows.groupby(
                ["column", "value"], sort=False
            ):
                cells = {row.factor: _effect(row) for row in segment.itertuples()}
                head = [
                    f"{column} = {value}",
                    f"{segment.rows.iloc[0]:,}",
                    number(segment.clean.iloc[0]),
                ]
                rows.append([*head, *(cells.get(factor, BLANK) for factor in factors)])
        yield Table(["Segment", rows_title, "Clean", *factors], rows, caption, style="dense")


def _effect(row: "pd.Series") -> Cell:
    ends = " to ".join(number(end, signed=True) for end in (row.ci_low, row.ci_high))
    style = "strong" if row.p_adjusted < LEVEL else ""
    return Cell(number(row.change, signed=True), "" if pd.isna(row.ci_low) else ends, style)
