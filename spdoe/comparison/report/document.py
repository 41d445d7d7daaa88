"""The report of a comparison: page one, and the sections in order."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from spdoe.comparison.analysis import Comparison, Judged
from spdoe.comparison.report import drawing, findings, pictures, tables
from spdoe.comparison.report.caveats import majority, may_guess
from spdoe.comparison.report.pictures import rows_shown
from spdoe.comparison.report.summary import Summary
from spdoe.plots.chart import Chart, Row
from spdoe.report.blocks import Block, Heading, Paragraph, Picture, Report
from spdoe.report.measures import decision_rule, definition, with_code
from spdoe.report.page_one import page_one
from spdoe.report.prose import prose
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.words import count, listed, number, sentence_case

_MOST_CLASSES = 10
_CURVES = {
    "learning": "Learning curves",
    "features": "Forward selection",
    "components": "Principal components",
    "regularization": "Regularisation",
    "rejection": "Rejection",
}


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
        evidence += [*tables.ranking(result), *map(Paragraph, filter(None, texts))]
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
    draw = partial(drawing.single, value, sentence_case(lead.spoken), marks, recalls, height)
    description = f"{findings.headline(result)} {_by_class(result.ranked[0].label, classes)}"
    yield Picture(
        draw, "The result", f"{caption} {rows_shown(result)}".strip(), description, height
    )


def _ranking_chart(result: Comparison) -> Iterator[Picture]:
    lead, best, shown = (
        result.study.lead,
        findings.leader(result),
        result.ranked[: tables.MOST_RANKED],
    )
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
    chart = Chart(labels, list(map(row, shown)), axis, marks=marks)
    yield Picture(chart.draw, "The ranking", caption, findings.headline(result), chart.height)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    sections: dict[str, list[Block]] = {}
    if result.ranked:
        sections = {
            "The measures, raw and scaled": [
                *_method(result),
                *pictures.measures(result),
                *tables.measures(summary.tables["measures"]),
            ],
            "Which differences are real": list(_differences(result)),
            "Classes and thresholds": [
                *tables.classes(summary.tables["classes"], pictures.rows_shown(result)),
                *pictures.thresholds(result, summary.tables["thresholds"]),
            ],
            "Segments": list(tables.segments(summary.tables.get("segments", pd.DataFrame()))),
            "Estimates of the error rate": list(_estimates(summary)),
            "The memberships in the simplex": list(pictures.simplexes(result)),
            "Reliability and confusion": [
                *pictures.reliability(result),
                *pictures.confusion(result),
            ],
            "Which predictors the memberships depend on": list(_influence(summary)),
            "Curves" if study.kind == "compare" else "Rejecting doubtful rows": list(
                _curves(summary)
            ),
        }
    credit = f"Ac, AS, beta scaling and the simplex follow {THESIS}, chapter 5."
    chosen = summary.tables.get("parameters")
    sections |= {
        "The classifiers": [
            *tables.candidates(result),
            *(() if chosen is None else tables.parameters(chosen)),
        ],
        "The data": list(table_facts(study.table)),
        "Repeating this study": list(provenance(study, study.command, result.environments, credit)),
    }
    return Report.of(study.title, front(summary), sections)


def _method(result: Comparison) -> Iterator[Block]:
    yield Paragraph(prose("compare.scaling", study=result.study), "Scaling.")
    if text := findings.brier_sentence(result):
        yield Paragraph(text)
    yield Paragraph(prose("compare.intervals", study=result.study), "Intervals.")


def _differences(result: Comparison) -> Iterator[Block]:
    lead = result.study.lead.name
    rates = [pair for pair in result.pairs if pair.measure == lead]
    if not rates:
        return
    by_test: dict[str, dict[str, None]] = {}
    named = [measure.name for measure in result.study.judging.measures]
    for pair in (p for p in result.pairs if p.measure in named or not result.study.added):
        by_test.setdefault(findings.TEST_NAMES[pair.test], {})[pair.measure] = None
    tests = "; ".join(f"{test} is used for {listed(names)}" for test, names in by_test.items())
    tests = f"{tests[0].upper()}{tests[1:]}."
    paired = (
        " The files are taken to hold the same rows in the same order."
        if result.study.kind == "score"
        else ""
    )
    real = sum(pair.significant for pair in rates)
    yield Paragraph(
        f"Pairs that differ significantly in {lead}: {real} of {len(rates)}. {tests}{paired}",
        style="opening",
    )
    yield from tables.pairs(result)


def _estimates(summary: Summary) -> Iterator[Block]:
    table = summary.tables.get("estimates")
    if table is None or "apparent" not in (made := set(table.estimate)):
        return
    signs = {"kfold": "kfold", "loo": "loo", "bootstrap": ".632"}
    lacking = [name for name, sign in signs.items() if sign not in made]
    yield Paragraph(prose("compare.estimates", lacking=lacking), style="opening")
    yield from tables.estimates(table)
    if ".632" in made:
        yield Paragraph(prose("compare.bootstrap"))


def _influence(summary: Summary) -> Iterator[Block]:
    table, best = summary.tables["influence"], findings.leader(summary.result)
    if not table.empty:
        text = findings.influence_sentence(table, best.label)
        text += (
            " That describes the classifier, and says something of the classes only so far as "
            "it is right."
        )
        text += " This one may be no better than guessing." if may_guess(best) else ""
        yield Paragraph(text, style="opening")
        yield from pictures.influence(best)
        yield from tables.influence(table, best.label)


def _curves(summary: Summary) -> Iterator[Block]:
    result, table = summary.result, summary.tables["curves"]
    best = findings.leader(result).label
    rivals = [
        j.label
        for j in result.ranked
        if j.candidate.curves
        or (j.candidate.estimates and not j.candidate.reference)
        or result.study.kind == "score"
    ]
    for kind in result.study.curves:
        title, rows = _CURVES[kind], table[table.curve.astype(str).str.startswith(kind)]
        texts = [
            findings.curve_sentence(curve, best) for _, curve in rows.groupby("curve", sort=False)
        ]
        if kind == "features":
            texts.append(findings.chosen_sentence(result))
        if gaps := list(rows.classifier[rows.error.isna()].unique()):
            texts.append(f"A point is missing where a fit failed, for {listed(gaps)}.")
        if absent := [label for label in rivals if label not in set(rows.classifier)]:
            texts.append(f"No path is known for {listed(absent)}; the key regularize can name one.")
        caption = prose("compare.curve", kind=kind, study=result.study)
        if kind == "rejection":
            caption = f"{rows_shown(result)} {caption}"
        if result.study.kind == "compare":
            yield Heading(title)
        yield Paragraph(" ".join(texts), style="opening")
        if len(rows):
            yield from pictures.curves(rows, title, caption)
