"""The tables of a comparison's report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any

import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.comparison.analysis import Comparison, Judged, Pair
from spdoe.comparison.report import findings
from spdoe.comparison.study import ESTIMATES
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES
from spdoe.report.blocks import Cell, Table, batches
from spdoe.report.measures import definitions
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, listed, number, p_value, sentence_case

#: Number of classifiers on page one.
MOST_RANKED = 9
_MOST_PAIRS, _MOST_PREDICTORS, _MOST_CLASSES, _MOST_MEASURES = 45, 15, 50, 6
STAND_IN = "†"
STAND_IN_NOTE = (
    f"{STAND_IN} This classifier gives no probabilities. The softmax of its scores, or its "
    "predicted class, is used instead, so the value says little about the classifier."
)
_ESTIMATES = {"kfold": "k-fold", "loo": "leave-one-out"}


def ranking(result: Comparison) -> list[Table]:
    """Return the table of page one."""
    study, best = result.study, findings.leader(result)
    tests = findings.against(result, best, study.lead.name)
    others, meanings = _other_measures(result)
    caption = f"Below each value is its 95% interval. {meanings}"
    if tests:
        caption += (
            f" The p value is from {findings.TEST_NAMES[next(iter(tests.values())).test]} against "
            f"{best.label}, adjusted for all pairs. A bold one is below 0.05."
        )
    p = Column.of(Cell("p", "against the best"), lambda judged: tests.get(judged.label), _p_cell)
    shown = table(
        result.ranked[:MOST_RANKED],
        Column.name("Classifier", "label").noted(
            lambda judged: "the true rule" if judged.candidate.reference else ""
        ),
        _measure(_head(study.lead), study.lead.name).bold(lambda judged: judged is best),
        p if tests else None,
        *others,
        caption=caption,
        style="ranking",
    )
    return list(map(_with_stand_in_note, shown))


def _other_measures(result: Comparison) -> tuple[list[Column], str]:
    """Return the columns that follow the leading measure, and what they mean."""
    study = result.study
    if study.added:
        others = [study.measure(m.name) for m in study.judging.measures[1:_MOST_MEASURES]]
        cut = len(study.judging.measures) > _MOST_MEASURES
        meanings = definitions(others) + (" measures.csv has the other measures." if cut else "")
        return [_measure(_head(m), m.name) for m in others], meanings
    usual = [
        *([] if study.lead.name == "CR" else [_measure("Accuracy", "CR")]),
        _measure("Brier score", "Brier", RAW),
        _measure("Log loss", "log_loss", RAW),
        *(_measure(Cell(name, "scaled"), name, BETA) for name in ("Ac", "AS")),
    ]
    return usual, prose("compare.usual_measures")


def _head(measure: MeasureInfo) -> str:
    return sentence_case(measure.spoken) if measure.title else measure.name


def _measure(head: str | Cell, measure: str, scaling: str | None = None) -> Column:
    def cell(judged: Judged) -> Cell:
        value = judged.bounded(measure, scaling)
        marked = scaling in (None, RAW) and judged.study.is_stand_in(judged.label, measure)
        digits = 3 if value.high - value.low < 0.05 else 2
        return Cell(number(value.value) + STAND_IN * marked, bounds(value, digits=digits))

    return Column(head, cell)


def _p_cell(pair: Pair) -> Cell:
    return Cell(p_value(pair.p_adjusted), style="strong" if pair.significant else "faint")


def _with_stand_in_note(shown: Table) -> Table:
    cells = (Cell.of(cell) for row in shown.rows for cell in row[shown.text_columns :])
    marked = any(cell.text.endswith(STAND_IN) for cell in cells)
    return replace(shown, caption=f"{shown.caption} {STAND_IN_NOTE}") if marked else shown


def measures(frame: pd.DataFrame) -> list[Table]:
    def column(head: str, name: str) -> Column:
        ends = attrgetter(name, f"{name}_low", f"{name}_high")
        return Column.of(
            head,
            lambda row: Bounded(*ends(row)),
            lambda value: f"{number(value.value)} ({bounds(value, digits=3)})",
        )

    return table(
        frame[frame.status == "ok"],
        Column.name("Classifier", "classifier"),
        Column.text("Scaling", "scaling"),
        *map(column, ("Ac", "AS", "Brier", "Log loss"), NAMES[1:]),
        caption=prose("compare.measures_table"),
        grouped=True,
    )


def pairs(result: Comparison) -> Iterator[Table]:
    study = result.study
    by_names: dict[tuple[str, str], dict[str, Pair]] = {}
    for pair in result.pairs:
        by_names.setdefault((pair.first, pair.second), {})[pair.measure] = pair

    def difference(pair: Pair) -> Cell:
        text = number(pair.difference.value, signed=True)
        if pair.measure == study.lead.name:
            text += f" ({bounds(pair.difference, signed=True, digits=3)})"
        marked = any(study.is_stand_in(label, pair.measure) for label in (pair.first, pair.second))
        return Cell(text + STAND_IN * marked, style="strong" if pair.significant else "")

    def columns(measure: str) -> tuple[Column, Column]:
        def read(names: tuple[str, str]) -> Pair | None:
            return by_names[names].get(measure)

        return Column.of(measure, read, difference), Column.of("p", read, _p_cell)

    shown = [measure.name for measure in study.judging.measures] if study.added else result.tested
    for measures in batches(shown, 5):
        part = table(
            by_names,
            Column.text("First", itemgetter(0)),
            Column.text("Second", itemgetter(1)),
            *(column for measure in measures for column in columns(measure)),
            caption=prose("compare.pairs_table", study=study),
            grouped=True,
            most=_MOST_PAIRS,
            rest_in="pairs.csv",
        )
        yield from map(_with_stand_in_note, part)


def _by_classifier(
    frame: pd.DataFrame, names: pd.Series, value: str, corner: str, caption: str
) -> Iterator[Table]:
    """Lay out values and their intervals, with a row for each name and a column per classifier."""
    keys = zip(names, frame.classifier, strict=True)
    values = dict(zip(keys, map(Bounded, frame[value], frame.ci_low, frame.ci_high), strict=True))
    sizes = dict(zip(names, frame.rows, strict=True))
    shown = sorted(sizes, key=sizes.__getitem__)[:_MOST_CLASSES]
    caption += f" These are the {len(shown)} with fewest rows." if len(shown) < len(sizes) else ""

    def column(label: str) -> Column:
        return Column.of(
            label,
            lambda name: values.get((name, label)),
            lambda cell: Cell(number(cell.value), bounds(cell, digits=3)),
        )

    for labels in batches(list(frame.classifier.unique()), 6):
        yield from table(
            [name for name in sizes if name in shown],
            Column.name(corner, str),
            Column.count("Rows", sizes.get),
            *map(column, labels),
            caption=caption,
        )


def classes(frame: pd.DataFrame, rows_shown: str) -> Iterator[Table]:
    caption = (
        f"{rows_shown} The share of each class's rows that are assigned to it, with Wilson's 95% "
        "interval for the fits at hand. classes.csv also has the precision."
    )
    return _by_classifier(frame, frame["class"], "recall", "Recall of", caption.strip())


def segments(frame: pd.DataFrame) -> Iterator[Table]:
    if not frame.empty:
        leading = frame[frame.measure == frame.measure.iloc[0]]
        caption = (
            f"{leading.measure.iloc[0]} within each segment, with its 95% interval. The rows are "
            "counted in the whole table. segments.csv has every measure."
        )
        yield from _by_classifier(
            leading, leading.column + " = " + leading.value, "estimate", "Segment", caption
        )


def parameters(frame: pd.DataFrame) -> list[Table]:
    def tally(values: pd.Series) -> str:
        often = Counter(f"{v:.3g}" if isinstance(v, float) else f"{v!s:.30}" for v in values)
        each = (f"{value} ({times})" for value, times in often.most_common())
        return listed(each if len(values) > 1 else often, 6)

    return table(
        frame.groupby(["classifier", "parameter"], sort=False).value.agg(tally).reset_index(),
        Column.name("Classifier", "classifier"),
        Column.text("Parameter", "parameter"),
        Column.text("Values chosen", "value"),
        caption="What each classifier that tunes itself chose from its training rows, and in "
        "brackets on how many splits. parameters.csv has every split.",
        grouped=True,
    )


def estimates(frame: pd.DataFrame) -> list[Table]:
    rows = {(row.classifier, row.estimate): row for row in frame.itertuples()}

    def cell(row: Any) -> Cell:
        text = number(row.error)
        return Cell(f"{text}*", style="faint") if row.optimistic else Cell(text)

    def column(name: str) -> Column:
        return Column.of(_ESTIMATES.get(name, name), lambda label: rows.get((label, name)), cell)

    caption = "The share of rows assigned wrongly. * This kind of estimate is too low here."
    caption += " A dash means that a fit failed or is not done." if frame.error.isna().any() else ""
    return table(
        frame.classifier.unique(),
        Column.name("Classifier", str),
        *(column(name) for name in ESTIMATES if name in set(frame.estimate)),
        caption=caption,
        style="",
    )


def influence(frame: pd.DataFrame, label: str) -> list[Table]:
    return table(
        frame[frame.classifier == label][:_MOST_PREDICTORS],
        Column.text("Predictor", "predictor"),
        Column.text("Low values favour", lambda row: row.low or "nothing seen"),
        Column.text("High values favour", "high"),
        Column.share("Share", "share", 1),
        Column.p(),
        caption=prose("compare.influence_table"),
    )


def candidates(result: Comparison) -> list[Table]:
    failures = {label: f". Failed: {message}" for label, message in result.failures.items()}
    return table(
        result.study.candidates,
        Column.text("Classifier", "label"),
        Column.text("What it is", lambda c: c.description + failures.get(c.label, "")),
    )
