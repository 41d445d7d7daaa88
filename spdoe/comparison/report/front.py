"""Page one of a comparison: the ranking, and which of its differences are real."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.comparison.analysis import Comparison, Judged
from spdoe.comparison.report import drawing as comparison
from spdoe.comparison.report import findings
from spdoe.comparison.report.caveats import majority
from spdoe.comparison.report.pictures import rows_shown
from spdoe.comparison.report.summary import Summary
from spdoe.comparison.report.tables import STAND_IN, STAND_IN_NOTE
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.membership.crossfit import BETA, RAW
from spdoe.plots import front as charts
from spdoe.report.blocks import Block, Cell, Paragraph, Picture, Table
from spdoe.report.measures import decision_rule, definition, definitions, with_code
from spdoe.report.page_one import page_one
from spdoe.report.words import BLANK, bounds, count, number, p_value, sentence_case

_MOST_CLASSIFIERS, _MOST_CLASSES, _MOST_MEASURES = 9, 10, 6
#: A measure, and its scaling if that is not the usual one.
Column = tuple[str, str | None]


def front(summary: Summary) -> list[Block]:
    result, study = summary.result, summary.result.study
    entered = sum(not candidate.reference for candidate in study.candidates)
    setting = f"The study has {count(entered, 'classifier')} on {study.data}."
    if study.kind == "score":
        setting = (
            f"The study judged the predictions in {count(entered, 'file')}, for {study.data}. If "
            "a classifier was trained on these rows, its results here are optimistic."
        )
    rule = decision_rule(study.judging, study.candidates[0].classes)
    setting = f"{setting} {definition(study.lead)} {rule}".strip()
    conclusion, evidence = [findings.headline(result)], list[Block]()
    if len(result.ranked) == 1:
        classes = summary.tables["classes"].query("rows > 0").sort_values("recall", kind="stable")
        conclusion += [_against_guessing(result), _by_class(result.ranked[0].label, classes)]
        evidence += _class_chart(result, classes)
    elif result.ranked:
        evidence += _ranking_chart(result)
    if result.ranked:
        texts = findings.nested_sentence(result), findings.reference_sentence(result)
        evidence += [_ranking(result), *map(Paragraph, filter(None, texts))]
    return page_one(conclusion, setting, evidence, summary.caveats)


def _guessing(result: Comparison) -> dict[str, float]:
    """Return the leading measure's value by guessing, keyed by its wording, if it is known."""
    lead = result.study.lead
    if lead.is_accuracy:
        return {"always predicting the most common class": majority(findings.leader(result))}
    return {"guessing": 0.5} if (lead.alias_of or lead.name) == "roc_auc" else {}


def _against_guessing(result: Comparison) -> str:
    return " ".join(
        f"{sentence_case(how)} would give {number(x)}." for how, x in _guessing(result).items()
    )


def _by_class(label: str, classes: pd.DataFrame) -> str:
    worst, best = classes.iloc[0], classes.iloc[-1]
    if worst.recall == best.recall:
        return f"{label} finds {best.recall:.0%} of the rows of each class."
    return (
        f"{label} finds {best.recall:.0%} of the rows of the class '{best['class']}', and "
        f"{worst.recall:.0%} of those of '{worst['class']}'."
    )


def _class_chart(result: Comparison, classes: pd.DataFrame) -> Iterator[Picture]:
    shown, lead = classes[:_MOST_CLASSES], result.study.lead
    caption = (
        f"Left, the {lead.spoken} with its 95% interval. Right, how much of each class is found."
    )
    caption += (
        f" These are the {len(shown)} classes that fare worst." if len(shown) < len(classes) else ""
    )
    recalls = {f"{row['class']} ({row.rows:,} rows)": row.recall for _, row in shown.iterrows()}
    value, height = result.ranked[0].bounded(lead.name), 1 + 0.2 * max(len(shown), 3)
    marks = {"guessing": max(guessed.values())} if (guessed := _guessing(result)) else {}
    draw = partial(comparison.single, value, sentence_case(lead.spoken), marks, recalls, height)
    description = f"{findings.headline(result)} {_by_class(result.ranked[0].label, classes)}"
    yield Picture(
        draw, "The result", f"{caption} {rows_shown(result)}".strip(), description, height
    )


def _ranking_chart(result: Comparison) -> Iterator[Picture]:
    lead, best, shown = (
        result.study.lead,
        findings.leader(result),
        result.ranked[:_MOST_CLASSIFIERS],
    )
    pairs = findings.against(result, best, lead.name)

    def row(judged: Judged) -> charts.Row:
        value, pair = judged.bounded(lead.name), pairs.get(judged.label)
        if pair is None:
            note = (
                "best"
                if judged is best
                else "the true rule"
                if judged.candidate.reference
                else "not tested"
            )
            return charts.Row(value, "better" if judged is best else "neutral", note)
        if pair.significant:
            return charts.Row(value, "worse", "clearly worse")
        return charts.Row(value, "unclear", "may be as good")

    caption = (
        "The lines are 95% intervals. A difference can be clear although they overlap, because all "
        "classifiers are tested on the same rows."
    )
    if len(shown) < len(result.ranked):
        caption += f" These are the first {len(shown)} of {len(result.ranked)}."
    # A line far from all the points would squeeze them together.
    lowest = np.fmin.reduce([judged.bounded(lead.name).low for judged in shown])
    marks = {how: x for how, x in _guessing(result).items() if x > lowest - 0.1}
    labels, axis = [judged.label for judged in shown], sentence_case(with_code(lead))
    axis += "" if lead.greater_is_better else ", lower is better"
    draw = partial(charts.values, labels, list(map(row, shown)), axis, marks)
    yield Picture(draw, "The ranking", caption, findings.headline(result), charts.height_of(labels))


def _interval_cell(value_range: Bounded, style: str = "") -> Cell:
    digits = 3 if value_range.high - value_range.low < 0.05 else 2
    return Cell(number(value_range.value), bounds(value_range, digits=digits), style)


def _ranking(result: Comparison) -> Table:
    study, best = result.study, findings.leader(result)
    lead, pairs = study.lead.name, findings.against(result, best, study.lead.name)
    columns, head, meanings = _requested_columns(result) if study.added else _usual_columns(lead)
    rows = []
    for judged in result.ranked[:_MOST_CLASSIFIERS]:
        test = Cell(BLANK)
        if pair := pairs.get(judged.label):
            test = Cell(p_value(pair.p_adjusted), style="strong" if pair.significant else "")
        rows.append(
            [
                Cell(judged.label, "the true rule" if judged.candidate.reference else "", "name"),
                _cell(judged, lead, None, "strong" if judged is best else ""),
                *([test] if pairs else []),
                *(_cell(judged, *column) for column in columns),
            ]
        )
    head = [
        Cell("Classifier"),
        _head(study.lead),
        *([Cell("p", "against the best")] if pairs else []),
        *head,
    ]
    caption = f"Below each value is its 95% interval. {meanings}"
    if pairs:
        test_name = findings.TEST_NAMES[next(iter(pairs.values())).test]
        caption += (
            f" The p value is from {test_name} against {best.label}, adjusted for all pairs. A "
            "bold one is below 0.05."
        )
    if any(cell.text.endswith(STAND_IN) for row in rows for cell in row[1:]):
        caption += f" {STAND_IN_NOTE}"
    return Table(head, rows, caption, style="ranking")


def _cell(judged: Judged, measure: str, scaling: str | None, style: str = "") -> Cell:
    cell = _interval_cell(judged.bounded(measure, scaling), style)
    marked = scaling in (None, RAW) and judged.study.is_stand_in(judged.label, measure)
    return replace(cell, text=cell.text + STAND_IN) if marked else cell


def _head(measure: MeasureInfo) -> Cell:
    return Cell(sentence_case(measure.spoken) if measure.title else measure.name)


def _usual_columns(lead: str) -> tuple[list[Column], list[Cell], str]:
    columns: list[Column] = [("Brier", RAW), ("log_loss", RAW), ("Ac", BETA), ("AS", BETA)]
    head = [Cell("Brier score"), Cell("Log loss"), Cell("Ac", "scaled"), Cell("AS", "scaled")]
    if lead != "CR":
        columns, head = [("CR", None), *columns], [Cell("Accuracy"), *head]
    meanings = (
        "The Brier score and the log loss judge the predicted probabilities, and are best at 0. Ac "
        "says how near those probabilities come to the true class after calibration (“scaling”), "
        "and AS how near to the predicted class. Ac and AS are best at 1."
    )
    return columns, head, meanings


def _requested_columns(result: Comparison) -> tuple[list[Column], list[Cell], str]:
    measures = [result.study.measure(measure.name) for measure in result.study.judging.measures]
    meanings = definitions(others := measures[1:_MOST_MEASURES])
    if len(measures) > _MOST_MEASURES:
        meanings += " measures.csv has the other measures."
    return [(m.name, None) for m in others], list(map(_head, others)), meanings
