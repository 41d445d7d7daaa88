"""The tables of a comparison's report."""

from collections.abc import Iterator

import pandas as pd

from spdoe.membership.crossfit import SCALINGS
from spdoe.membership.measures import NAMES
from spdoe.report.blocks import Cell, Table
from spdoe.report.words import BLANK, bounds, number, p_value
from spdoe.studies.compare.result import TESTED, Comparison
from spdoe.studies.compare.tables import ESTIMATES

_MOST_PAIRS, _MOST_PREDICTORS = 45, 15
_ESTIMATES = {"kfold": "k-fold", "loo": "leave-one-out"}


def measures(result: Comparison) -> Table:
    rows: list[list[str | Cell]] = []
    for judged in result.ranked:
        for scaling in SCALINGS:
            found = (judged.bounded(name, scaling) for name in NAMES[1:])
            cells = (f"{number(f.value)} ({bounds(f, digits=3)})" for f in found)
            rows.append([Cell(judged.label, style="name"), scaling, *cells])
    caption = (
        "With 95% intervals; a dash means that no spread was seen. CR is the same under every "
        "scaling, since the assignment is made before it. Log loss counts a membership below "
        "1e-15 as that, so one row costs at most 34.5."
    )
    head = ["Classifier", "Scaling", "Ac", "AS", "Brier", "Log loss"]
    return Table(head, rows, caption, 2, "dense", grouped=True)


def pairs(result: Comparison) -> Iterator[Table]:
    by_names: dict[tuple[str, str], list[str | Cell]] = {}
    for pair in result.pairs:
        gap, style = pair.difference, "strong" * pair.significant
        text = number(gap.value, signed=True)
        if pair.measure == "CR":
            text += f" ({bounds(gap, signed=True, digits=3)})"
        cells = by_names.setdefault((pair.first, pair.second), [pair.first, pair.second])
        cells += [Cell(text, style=style), Cell(p_value(pair.p_adjusted), style=style or "faint")]
    rows = list(by_names.values())
    head = ["First", "Second", *(text for name in TESTED for text in (name, "p"))]
    caption = (
        "The first less the second. Ac and AS are beta-scaled, and the Brier score is raw. Each "
        "p is adjusted by Holm's method over all pairs in its column, and bold is below 0.05. "
        "The 95% interval is not adjusted, so it can exclude 0 where p does not."
        + " pairs.csv has the other pairs."
        * (len(rows) > _MOST_PAIRS)
    )
    if rows:
        yield Table(head, rows[:_MOST_PAIRS], caption, 2, "dense", grouped=True)


def estimates(table: pd.DataFrame) -> Table:
    names = [name for name in ESTIMATES if name in set(table.estimate)]
    rows = []
    for label, own in table.groupby("classifier", sort=False):
        cells = {
            row.estimate: Cell(
                number(row.error) + "*" * row.optimistic, style="faint" * row.optimistic
            )
            for row in own.itertuples()
        }
        rows.append([Cell(str(label), style="name"), *(cells.get(n, Cell(BLANK)) for n in names)])
    caption = "The share of rows assigned wrongly. * Of a kind that runs too low here."
    caption += " A dash means that a fit failed or is not done." * bool(table.error.isna().any())
    return Table(["Classifier", *(_ESTIMATES.get(name, name) for name in names)], rows, caption)


def influence(table: pd.DataFrame, label: str) -> Table:
    own = table[table.classifier == label]
    rows = [
        [
            row.predictor,
            row.low or "nothing seen",
            row.high,
            f"{row.share:.1%}",
            p_value(row.p_adjusted),
        ]
        for row in own[:_MOST_PREDICTORS].itertuples()
    ]
    caption = (
        "The share is that of the memberships' variance which lies between bins of the "
        "predictor's ranks. Nothing is seen if it is under 1% or its p, adjusted by Holm's "
        "method, is not below 0.05. It is an association: a predictor can show by going with "
        "another, and one that acts only together with others can be missed. influence.csv has "
        "all predictors and classifiers."
    )
    head = ["Predictor", "Low values favour", "High values favour", "Share", "p"]
    return Table(head, rows, caption, 3, "dense")
