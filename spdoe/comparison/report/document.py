"""The report of a comparison: page one, and the sections in order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.comparison.analysis import Comparison, Judged, Pair
from spdoe.comparison.report import drawing, findings
from spdoe.comparison.report.caveats import majority, may_guess
from spdoe.comparison.report.summary import Summary
from spdoe.comparison.study import ESTIMATES
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.membership.crossfit import BETA, RAW
from spdoe.membership.measures import NAMES
from spdoe.plots import simplex
from spdoe.plots.chart import Chart, Row
from spdoe.plots.memberships import MOST_LANES
from spdoe.plots.style import MOST_SERIES
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Report, Table, batches, paged
from spdoe.report.measures import decision_rule, definition, definitions, with_code
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import bounds, count, listed, number, p_value, sentence_case

#: The most classifiers on page one, and in the figures that have a panel for each.
_MOST_RANKED, _MOST_PANELS = 9, 24
_MOST_PAIRS, _MOST_CLASSES, _MOST_MEASURES, _MOST_PREDICTORS = 45, 50, 6, 6
_STAND_IN = "†"
_STAND_IN_NOTE = f"{_STAND_IN} This classifier gives no probabilities, so the value says little."
_USUAL_HEADS = {"CR": "Accuracy", "Brier": "Brier score", "log_loss": "Log loss"}
_ESTIMATE_HEADS = {"kfold": "Cross-validation", "loo": "Leave-one-out"}
_CURVES = {
    "learning": "Learning curves",
    "features": "Forward selection",
    "components": "Principal components",
    "regularization": "Regularisation",
    "rejection": "Rejection",
}


def front(summary: Summary) -> list[Block]:
    result, study = summary.result, summary.result.study
    setting = f"The study is of {study.data}."
    if study.kind == "score":
        setting += " If a classifier was trained on these rows, its results are optimistic."
    rule = decision_rule(study.judging, study.candidates[0].classes)
    setting = f"{setting} {definition(study.lead)} {rule}".strip()
    conclusion, evidence = [findings.headline(result)], list[Block]()
    if len(result.ranked) == 1:
        guesses = _guessing(result).items()
        conclusion += [f"{sentence_case(how)} would give {number(x)}." for how, x in guesses]
        evidence.append(_class_chart(summary.tables["classes"]))
    elif result.ranked:
        evidence.append(_ranking_chart(result))
    if result.ranked:
        texts = findings.nested_sentence(result), findings.reference_sentence(result)
        evidence += [*_ranking(result), *map(Paragraph, filter(None, texts))]
    return page_one(conclusion, setting, evidence, summary.caveats)


def build(summary: Summary) -> Report:
    result, study, frames = summary.result, summary.result.study, summary.tables
    sections: dict[str, Iterable[Block]] = {}
    if result.ranked:
        sections = {
            "The measures, raw and scaled": _measures(frames["measures"]),
            "Which differences are real": _pairs(result),
            "Classes and thresholds": _classes(result, frames["classes"], frames["thresholds"]),
            "Segments": _segments(result, frames["segments"]) if "segments" in frames else (),
            "Estimates of the error rate": _estimates(frames.get("estimates")),
            "The memberships in the simplex": _simplexes(result),
            "Reliability and confusion": _reliability_and_confusion(result),
            "Which predictors the memberships depend on": _influence(result, frames["influence"]),
            "Curves": _curves(result, frames["curves"]),
        }
    credit = f"Ac, AS, beta scaling and the simplex follow {THESIS}, chapter 5."
    sections |= {
        "The classifiers": _classifiers(result, frames.get("parameters")),
        "The data": table_facts(study.table),
        "Repeating this study": provenance(study, study.command, result.environments, credit),
    }
    return Report.of(study.title, front(summary), sections)


def _guessing(result: Comparison) -> dict[str, float]:
    """Return the leading measure's value by guessing, keyed by its wording, if it is known."""
    lead = result.study.lead
    if lead.is_accuracy:
        return {"always predicting the most common class": majority(findings.leader(result))}
    return {"guessing": 0.5} if (lead.alias_of or lead.name) == "roc_auc" else {}


def _class_chart(classes: pd.DataFrame) -> Picture:
    shown = classes.sort_values("recall", kind="stable")[:_MOST_RANKED].to_dict("records")
    labels = [f"{row['class']} ({count(row['rows'], 'row')})" for row in shown]
    recalls = [Bounded(row["recall"], row["ci_low"], row["ci_high"]) for row in shown]
    rows = [Row(recall, note=f"{recall.value:.0%}") for recall in recalls]
    chart = Chart(labels, rows, "Share of the class that is found (recall)")
    caption = "The classes that fare worst come first, with 95% intervals."
    return Picture(chart.draw, "The result", caption, height=chart.height)


def _ranking_chart(result: Comparison) -> Picture:
    lead, best, shown = result.study.lead, findings.leader(result), result.ranked[:_MOST_RANKED]
    pairs = findings.against(result, best, lead.name)

    def row(judged: Judged) -> Row:
        value, pair = judged.bounded(lead.name), pairs.get(judged.label)
        if judged is best:
            return Row(value, "better", "best")
        if pair is None:
            return Row(value, note="the true rule" if judged.candidate.reference else "not tested")
        if pair.significant:
            return Row(value, "worse", "clearly worse")
        return Row(value, "unclear", "may be as good")

    # A line far from all the points would squeeze them together.
    lowest = np.fmin.reduce([judged.bounded(lead.name).low for judged in shown])
    marks = {how: x for how, x in _guessing(result).items() if x > lowest - 0.1}
    better = "higher" if lead.greater_is_better else "lower"
    axis = sentence_case(with_code(lead)) + f", {better} is better"
    chart = Chart([judged.label for judged in shown], list(map(row, shown)), axis, marks=marks)
    caption = "The 95% intervals can overlap although a difference on the same rows is clear."
    return Picture(chart.draw, "The ranking", caption, height=chart.height)


def _ranking(result: Comparison) -> Iterable[Table]:
    study, best = result.study, findings.leader(result)
    tests = findings.against(result, best, study.lead.name)
    others = [
        *([] if study.lead.name == "CR" else [_measure("Accuracy", "CR")]),
        _measure("Brier score", "Brier", RAW),
        _measure("Log loss", "log_loss", RAW),
        *(_measure(Cell(name, "scaled"), name, BETA) for name in ("Ac", "AS")),
    ]
    meanings = prose("compare.usual_measures")
    if study.added:
        named = [study.measure(m.name) for m in study.judging.measures[1:_MOST_MEASURES]]
        others, meanings = [_measure(_head(m), m.name) for m in named], definitions(named)
        if len(study.judging.measures) > _MOST_MEASURES:
            meanings += " measures.csv has the other measures."
    p = Column.of(Cell("Adjusted p", "against the best"), lambda j: tests.get(j.label), _p_cell)
    shown = table(
        result.ranked,
        Column.name("Classifier", "label"),
        _measure(_head(study.lead), study.lead.name).bold(lambda judged: judged is best),
        p if tests else None,
        *others,
        caption=f"With 95% intervals. {meanings}".strip(),
        style="ranking",
        most=_MOST_RANKED,
        rest_in="measures.csv",
    )
    return map(_with_stand_in_note, shown)


def _head(measure: MeasureInfo) -> str:
    return sentence_case(measure.spoken) if measure.title else measure.name


def _measure(head: str | Cell, measure: str, scaling: str | None = None) -> Column:
    def cell(judged: Judged) -> Cell:
        value = judged.bounded(measure, scaling)
        marked = scaling in (None, RAW) and judged.study.is_stand_in(judged.label, measure)
        digits = 3 if value.high - value.low < 0.05 else 2
        return Cell(number(value.value) + _STAND_IN * marked, bounds(value, digits=digits))

    return Column(head, cell)


def _p_cell(pair: Pair) -> Cell:
    return Cell(p_value(pair.p_adjusted), style="strong" if pair.significant else "faint")


def _with_stand_in_note(shown: Table) -> Table:
    cells = (Cell.of(cell) for row in shown.rows for cell in row[shown.text_columns :])
    marked = any(cell.text.endswith(_STAND_IN) for cell in cells)
    return replace(shown, caption=f"{shown.caption} {_STAND_IN_NOTE}") if marked else shown


def _measures(frame: pd.DataFrame) -> list[Table]:
    return table(
        frame[frame.status == "ok"],
        Column.name("Classifier", "classifier"),
        Column.text("Scaling", lambda row: drawing.SCALING_NAMES[row.scaling]),
        *map(Column.number, ("Ac", "AS", "Brier score", "Log loss"), NAMES[1:]),
        caption=prose("compare.measures_table"),
        grouped=True,
    )


def _pairs(result: Comparison) -> Iterable[Table]:
    study, lead = result.study, result.study.lead.name
    by_names: dict[tuple[str, str], dict[str, Pair]] = {}
    for pair in result.pairs:
        by_names.setdefault((pair.first, pair.second), {})[pair.measure] = pair

    def difference(pair: Pair) -> Cell:
        marked = any(study.is_stand_in(label, pair.measure) for label in (pair.first, pair.second))
        text = number(pair.difference.value, signed=True) + _STAND_IN * marked
        return Cell(text, style="strong" if pair.significant else "")

    def head(name: str) -> str:
        return _head(study.measure(name)) if study.added else _USUAL_HEADS.get(name, name)

    names = [measure.name for measure in study.judging.measures] if study.added else result.tested
    shown = table(
        by_names.values(),
        Column.text("First", lambda pairs: pairs[lead].first),
        Column.text("Second", lambda pairs: pairs[lead].second),
        Column.of(_head(study.lead), itemgetter(lead), difference),
        Column.of("95% interval", lambda pairs: bounds(pairs[lead].difference, signed=True)),
        Column.of("Adjusted p", itemgetter(lead), _p_cell),
        *(Column.of(head(name), itemgetter(name), difference) for name in names[1:_MOST_MEASURES]),
        caption=prose("compare.pairs_table", study=study),
        grouped=True,
        most=_MOST_PAIRS,
        rest_in="pairs.csv",
    )
    return map(_with_stand_in_note, shown)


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


def _classes(result: Comparison, classes: pd.DataFrame, points: pd.DataFrame) -> Iterator[Block]:
    study, best = result.study, result.ranked[0]
    caption = prose(
        "compare.classes_table", study=study, rows=len(best.right), pooled=best.candidate.pooled
    )
    yield from _by_classifier(classes, classes["class"], "recall", "Recall of", caption)
    points = points[points.classifier.isin([j.label for j in result.ranked[:MOST_SERIES]])]
    if points.cost.isna().all():
        caption = "Each class is set against all others. Dotted lines are guessing."
        parts, title = batches(list(points["class"].unique()), 8), "ROC and precision-recall curves"
        yield from paged(partial(drawing.by_class, points), parts, title, caption)
        return
    decision = study.judging.decision
    noun = "cost per row" if decision.costs else "share of wrong rows"
    cheapest = points.loc[points[points.classifier == points.classifier.iloc[0]].cost.idxmin()]
    cutoff = 0.5 if decision.threshold is None else decision.cutoff
    draw = partial(drawing.positive_class, points, cutoff, noun.capitalize())
    used = "the dashed line is the threshold used"
    used = "the study itself gives each row its own threshold" if cutoff is None else used
    caption = prose("compare.cost_curves", cheapest=cheapest, noun=noun, used=used)
    yield Picture(draw, "ROC, precision-recall and cost curves", caption)


def _segments(result: Comparison, frame: pd.DataFrame) -> Iterator[Table]:
    if not frame.empty:
        rows = frame[frame.measure == (lead := frame.measure.iloc[0])]
        name = _head(result.study.measure(lead))
        caption = f"{name} in each segment, with 95% intervals. segments.csv has every measure."
        yield from _by_classifier(
            rows, rows.column + " = " + rows.value, "estimate", "Segment", caption
        )


def _estimates(frame: pd.DataFrame | None) -> list[Table]:
    if frame is None or "apparent" not in (made := set(frame.estimate)):
        return []
    rows = {(row.classifier, row.estimate): row for row in frame.itertuples()}

    def cell(row: Any) -> Cell:
        text = number(row.error)
        return Cell(f"{text}*", style="faint") if row.optimistic else Cell(text)

    def column(name: str) -> Column:
        head = _ESTIMATE_HEADS.get(name, sentence_case(name))
        return Column.of(head, lambda label: rows.get((label, name)), cell)

    return table(
        frame.classifier.unique(),
        Column.name("Classifier", str),
        *(column(name) for name in ESTIMATES if name in made),
        caption=prose("compare.estimates_table", made=made, gaps=frame.error.isna().any()),
    )


def _groups_by_classes(result: Comparison) -> Iterator[list[Judged]]:
    """Yield groups of consecutive classifiers with the same classes, which can share a legend."""
    for _, group in groupby(result.ranked[:_MOST_PANELS], lambda judged: judged.candidate.classes):
        yield list(group)


def _simplexes(result: Comparison) -> Iterator[Picture]:
    for group in _groups_by_classes(result):
        classes = len(group[0].candidate.classes)
        columns = 4 if classes <= 4 and len(group) > (4 if classes == 2 else 2) else 2
        drawn = simplex.MOST_MARKS if len(group[0].right) > simplex.MOST_MARKS else None
        guide = prose("compare.simplex", study=result.study, classes=classes, drawn=drawn)
        caption = f"{simplex.meaning(classes)} {guide}"
        clouds = [_cloud(judged, scaling) for judged in group for scaling in (RAW, BETA)]
        draw, size = partial(simplex.gallery, columns=columns), simplex.rows_on_a_page(classes)
        yield from paged(
            draw, batches(clouds, columns * size, columns), "Before and after scaling", caption
        )


def _cloud(judged: Judged, scaling: str) -> simplex.Cloud:
    rows, raw = judged.rows, scaling == RAW
    values = dict(zip(NAMES, judged.records[0].measures[scaling]["values"], strict=True))
    note = "raw" if raw else f"scaled, {rows['moved'].sum():,} moved"
    note += "\n" + "  ".join(f"{name} {number(values[name], 2)}" for name in ("Ac", "AS"))
    return simplex.Cloud(
        judged.label, note, judged.candidate.classes,
        rows["raw" if raw else "scaled"], rows["truth"], rows["own"], True,
        None if raw else rows["moved"],
    )  # fmt: skip


def _reliability_and_confusion(result: Comparison) -> Iterator[Picture]:
    for group in _groups_by_classes(result):
        caption = "On the diagonal, the membership equals the share correct. With 95% intervals."
        yield from paged(drawing.reliability, batches(group, 16), "Reliability", caption)
        columns = drawing.confusion_columns(len(group[0].candidate.classes))
        caption = "A darker cell holds a larger share of its true class."
        parts = batches(group, columns**2, columns)
        yield from paged(drawing.confusion, parts, "Confusion matrices", caption)


def _influence(result: Comparison, frame: pd.DataFrame) -> Iterator[Block]:
    if frame.empty:
        return
    study, best = result.study, findings.leader(result)
    yield from table(
        frame[frame.classifier == best.label],
        Column.text("Predictor", "predictor"),
        Column.text("Low values favour", lambda row: row.low or "nothing seen"),
        Column.text("High values favour", "high"),
        Column.share("Share", "share", 1),
        Column.p(),
        caption=prose("compare.influence_table", label=best.label, guessing=may_guess(best)),
        most=2 * _MOST_PREDICTORS,
        rest_in="influence.csv",
    )
    asked = [study.predictors.index(name) for name in study.influence]
    chosen = asked or [predictor.position for predictor in best.influences[:_MOST_PREDICTORS]]
    known = pd.notna(best.rows["X"]).any(axis=0)
    caption = prose(
        "compare.influence_plots", classes=len(best.candidate.classes), lanes=MOST_LANES
    )
    parts, title = (
        batches([j for j in chosen if known[j]], 6, 3),
        f"Influence plots of {best.label}",
    )
    yield from paged(partial(drawing.influence, best), parts, title, caption)


def _curves(result: Comparison, frame: pd.DataFrame) -> Iterator[Block]:
    for kind in result.study.curves:
        rows = frame[frame.curve.astype(str).str.startswith(kind)]
        labels = list(rows.dropna(subset="error").classifier.unique())[:_MOST_PANELS]
        often = _often_chosen(result) if kind == "features" else []
        caption = prose("compare.curve", kind=kind, study=result.study, often=often)
        for part in (rows[rows.classifier.isin(some)] for some in batches(labels, 16)):
            draw = partial(drawing.rejection if kind == "rejection" else drawing.curves, part)
            yield Picture(draw, _CURVES[kind], caption)
        if gaps := list(rows.classifier[rows.error.isna()].unique()):
            yield Paragraph(f"A point is missing where a fit failed, for {listed(gaps)}.")
        fitted = (judged.label for judged in result.ranked if judged.candidate.estimates)
        if absent := [label for label in fitted if label not in set(rows.classifier)]:
            yield Paragraph(
                f"No path is known for {listed(absent)}; the key “regularize” can name one."
            )


def _often_chosen(result: Comparison) -> list[str]:
    """Count the splits in which forward selection takes each column among its first three."""
    curves = (c for c in findings.leader(result).candidate.curves if c.kind == "features")
    done = [records for curve in curves for _, fits in curve.points if (records := result.of(fits))]
    if not done or len(done[-1][0].measures["chosen"]) <= 3:
        return []
    firsts = (dict.fromkeys(record.measures["chosen"][:3]) for record in done[-1])
    counts = Counter(name for names in firsts for name in names).most_common(5)
    return [f"{name} in {times}" for name, times in counts]


def _classifiers(result: Comparison, chosen: pd.DataFrame | None) -> Iterator[Block]:
    """Yield why classifiers failed, and what those that tune themselves chose."""

    def tally(values: pd.Series) -> str:
        often = Counter(f"{v:.3g}" if isinstance(v, float) else f"{v!s:.30}" for v in values)
        each = (f"{value} ({times})" for value, times in often.most_common())
        return listed(each if len(values) > 1 else often, 6)

    for label, message in result.failures.items():
        yield Paragraph(message, f"{label} failed:", "limit")
    if chosen is not None:
        yield from table(
            chosen.groupby(["classifier", "parameter"], sort=False).value.agg(tally).reset_index(),
            Column.name("Classifier", "classifier"),
            Column.text("Parameter", "parameter"),
            Column.text("Values chosen (number of splits)", "value"),
            grouped=True,
        )
