"""Which segments of the rows suffer more from a fault than the other rows do."""

from collections.abc import Iterator

import pandas as pd

from spdoe.analysis.inference import LEVEL
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.paging import batches
from spdoe.report.words import BLANK, listed, number
from spdoe.studies.screen.study import Study


def _leading(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.measure == table.measure.iloc[0]]


def segment_sentence(study: Study, table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    rows = _leading(table)
    measure = study.measure(rows.measure.iloc[0])
    excess = -measure.sign * (rows.change - rows.change_elsewhere)
    worse = rows[(rows.p_adjusted < LEVEL) & (excess > 0) & (measure.sign * rows.change < 0)]
    if worse.empty:
        return f"No segment is seen to lose more {measure.name} than the other rows do."
    parts = [
        f"{row.column} = {row.value} under {row.factor}, for {row.classifier} "
        f"({number(row.change, signed=True)} against {number(row.change_elsewhere, signed=True)})"
        for row in worse.loc[excess[worse.index].sort_values(ascending=False).index].itertuples()
    ]
    return (
        f"These segments are hurt more in {measure.name} than the other rows: {listed(parts, 4)}."
    )


def segment_blocks(study: Study, table: pd.DataFrame) -> Iterator[Block]:
    if table.empty:
        return
    yield Paragraph(segment_sentence(study, table), style="opening")
    leading = _leading(table)
    caption = (
        f"Main effects on {leading.measure.iloc[0]} within each segment, with 95% intervals. A "
        "bold one differs significantly from the effect on all other rows, after Holm's "
        "adjustment. segments.csv has every measure."
    )
    for factors in batches(list(leading.factor.unique()), 5):
        rows: list[list[str | Cell]] = []
        for label, own in leading.groupby("classifier", sort=False):
            rows.append([str(label)])
            for (column, value), segment in own.groupby(["column", "value"], sort=False):
                cells = {row.factor: _effect(row) for row in segment.itertuples()}
                head = [
                    f"{column} = {value}",
                    f"{segment.rows.iloc[0]:,}",
                    number(segment.clean.iloc[0]),
                ]
                rows.append([*head, *(cells.get(factor, BLANK) for factor in factors)])
        yield Table(
            ["Segment", "Rows in the table", "Clean", *factors], rows, caption, style="dense"
        )


def _effect(row: "pd.Series") -> Cell:
    ends = " to ".join(number(end, signed=True) for end in (row.ci_low, row.ci_high))
    style = "strong" if row.p_adjusted < LEVEL else ""
    return Cell(number(row.change, signed=True), "" if pd.isna(row.ci_low) else ends, style)
