"""The tables of a comparison's report."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.comparison.analysis import Comparison
from spdoe.comparison.tables import ESTIMATES
from spdoe.membership.crossfit import SCALINGS
from spdoe.membership.measures import NAMES
from spdoe.report.blocks import Cell, Table, batches
from spdoe.report.words import BLANK, bounds, listed, number, p_value

_MOST_PAIRS, _MOST_PREDICTORS, _MOST_CLASSES = 45, 15, 50
STAND_IN = "†"
STAND_IN_NOTE = (
    f"{STAND_IN} This classifier gives no probabilities. The softmax of its scores, or its "
    "predicted class, is used instead, so the value says little about the classifier."
)
_ESTIMATES = {"kfold": "k-fold", "loo": "leave-one-out"}


def measures(result: Comparison) -> Table:
    rows: list[list[str | Cell]] = []
    for judged in result.ranked:
        for scaling in SCALINGS:
            values = (judged.bounded(name, scaling) for name in NAMES[1:])
            cells = (f"{number(f.value)} ({bounds(f, digits=3)})" for f in values)
            rows.append([Cell(judged.label, style="name"), scaling, *cells])
    caption = (
        "With 95% intervals; a dash means that no spread was seen. CR is the same under every "
        "scaling, since the assignment is made before it. Log loss raises any membership below "
        "1e-15 to that value, so one row costs at most 34.5."
    )
    head = ["Classifier", "Scaling", "Ac", "AS", "Brier", "Log loss"]
    return Table(head, rows, caption, 2, "dense", grouped=True)


def pairs(result: Comparison) -> Iterator[Table]:
    study = result.study
    shown = [measure.name for measure in study.judging.measures] if study.added else result.tested
    for measures in batches(shown, 5):
        by_names: dict[tuple[str, str], list[str | Cell]] = {}
        marked = False
        for pair in (pair for pair in result.pairs if pair.measure in measures):
            gap, style = pair.difference, "strong" if pair.significant else ""
            text = number(gap.value, signed=True)
            if pair.measure == study.lead.name:
                text += f" ({bounds(gap, signed=True, digits=3)})"
            if any(study.is_stand_in(label, pair.measure) for label in (pair.first, pair.second)):
                text, marked = text + STAND_IN, True
            cells = by_names.setdefault((pair.first, pair.second), [pair.first, pair.second])
            cells += [
                Cell(text, style=style),
                Cell(p_value(pair.p_adjusted), style=style or "faint"),
            ]
        rows = list(by_names.values())
        caption = "Each difference is the first minus the second."
        caption += "" if study.added else " Ac and AS are beta-scaled, and the Brier score is raw."
        caption += (
            " Each p is adjusted by Holm's method over all pairs in its column, and bold is below "
            "0.05. The 95% interval is not adjusted, so it can exclude 0 where p does not."
        )
        caption += f" {STAND_IN_NOTE}" if marked else ""
        caption += " pairs.csv has the other pairs." if len(rows) > _MOST_PAIRS else ""
        head = ["First", "Second", *(text for name in measures for text in (name, "p"))]
        if rows:
            yield Table(head, rows[:_MOST_PAIRS], caption, 2, "dense", grouped=True)


def _by_classifier(
    table: pd.DataFrame, names: pd.Series, value: str, corner: str, caption: str
) -> Iterator[Table]:
    """Lay out values and their intervals, with a row for each name and a column per classifier."""
    cells = {
        (name, row.classifier): Cell(
            number(getattr(row, value)), bounds(Bounded(0, row.ci_low, row.ci_high), digits=3)
        )
        for name, row in zip(names, table.itertuples(), strict=True)
    }
    sizes = dict(zip(names, table.rows, strict=True))
    shown = sorted(sizes, key=sizes.__getitem__)[:_MOST_CLASSES]
    caption += f" These are the {len(shown)} with fewest rows." if len(shown) < len(sizes) else ""
    for labels in batches(list(table.classifier.unique()), 6):
        rows: list[list[str | Cell]] = [
            [Cell(name, style="name"), f"{size:,}", *(cells.get((name, c), BLANK) for c in labels)]
            for name, size in sizes.items()
            if name in shown
        ]
        yield Table([corner, "Rows", *labels], rows, caption, style="dense")


def classes(table: pd.DataFrame, rows_shown: str) -> Iterator[Table]:
    caption = (
        f"{rows_shown} The share of each class's rows that are assigned to it, with Wilson's 95% "
        "interval for the fits at hand. classes.csv also has the precision."
    )
    return _by_classifier(table, table["class"], "recall", "Recall of", caption.strip())


def segments(table: pd.DataFrame) -> Iterator[Table]:
    if not table.empty:
        leading = table[table.measure == table.measure.iloc[0]]
        caption = (
            f"{leading.measure.iloc[0]} within each segment, with its 95% interval. The rows are "
            "counted in the whole table. segments.csv has every measure."
        )
        yield from _by_classifier(
            leading, leading.column + " = " + leading.value, "estimate", "Segment", caption
        )


def parameters(table: pd.DataFrame) -> Iterator[Table]:
    def spelled(value: object) -> str:
        return f"{value:.3g}" if isinstance(value, float) else f"{value!s:.30}"

    rows: list[list[str | Cell]] = []
    for (label, name), subset in table.groupby(["classifier", "parameter"], sort=False):
        often = Counter(map(spelled, subset.value)).most_common()
        chosen = listed((f"{value} ({times})" for value, times in often), 6)
        rows.append(
            [Cell(str(label), style="name"), str(name), chosen if len(subset) > 1 else often[0][0]]
        )
    caption = (
        "What each classifier that tunes itself chose from its training rows, and in brackets on "
        "how many splits. parameters.csv has every split."
    )
    if rows:
        yield Table(["Classifier", "Parameter", "Values chosen"], rows, caption, 3, "dense", True)


def estimates(table: pd.DataFrame) -> Table:
    names = [name for name in ESTIMATES if name in set(table.estimate)]
    rows = []
    for label, subset in table.groupby("classifier", sort=False):
        cells = {
            row.estimate: Cell(
                number(row.error) + ("*" if row.optimistic else ""),
                style="faint" if row.optimistic else "",
            )
            for row in subset.itertuples()
        }
        rows.append([Cell(str(label), style="name"), *(cells.get(n, Cell(BLANK)) for n in names)])
    caption = "The share of rows assigned wrongly. * This kind of estimate is too low here."
    caption += " A dash means that a fit failed or is not done." if table.error.isna().any() else ""
    return Table(["Classifier", *(_ESTIMATES.get(name, name) for name in names)], rows, caption)


def influence(table: pd.DataFrame, label: str) -> Table:
    subset = table[table.classifier == label]
    rows = [
        [
            row.predictor,
            row.low or "nothing seen",
            row.high,
            f"{row.share:.1%}",
            p_value(row.p_adjusted),
        ]
        for row in subset[:_MOST_PREDICTORS].itertuples()
    ]
    caption = (
        "The share is that of the memberships' variance which lies between bins of the "
        "predictor's ranks. No relation is reported if the share is under 1% or its p, adjusted "
        "by Holm's method, is not below 0.05. It is an association: a predictor can appear here "
        "because it is correlated with another, and one that acts only together with others can "
        "be missed. Text columns are not examined. influence.csv has all numeric predictors and "
        "all classifiers."
    )
    head = ["Predictor", "Low values favour", "High values favour", "Share", "p"]
    return Table(head, rows, caption, 3, "dense")
