"""The sections of a comparison's report, in order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from spdoe.analysis.rates import Bounded
from spdoe.comparison.analysis import Comparison, Judged
from spdoe.comparison.report import drawing as comparison
from spdoe.comparison.report import findings, pictures, tables
from spdoe.comparison.report.caveats import majority, may_guess
from spdoe.comparison.report.methods import intervals_in_words
from spdoe.comparison.report.pictures import rows_shown
from spdoe.comparison.report.summary import Summary
from spdoe.comparison.report.tables import STAND_IN, STAND_IN_NOTE
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.membership.crossfit import BETA, RAW
from spdoe.plots import chart as charts
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Picture, Report, Table
from spdoe.report.measures import decision_rule, definition, definitions, with_code
from spdoe.report.page_one import page_one
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.words import BLANK, bounds, count, listed, number, p_value, sentence_case

_BAND = "The band is a 95% interval, and the steps along the axis are uneven. "
_LOWEST = "The lowest point of a curve is partly luck, so do not quote its error."
_CURVES = {
    "learning": (
        "Learning curves",
        _BAND + "A wide gap between the two lines is overfitting, which more rows would lessen.",
    ),
    "features": (
        "Forward selection",
        "Columns are chosen separately in each training set, by Wilks's lambda, which looks for "
        f"differences in class means. {_BAND}{_LOWEST}",
    ),
    "components": (
        "Principal components",
        f"The components are those of each training set's standardised columns. {_BAND}{_LOWEST}",
    ),
    "regularization": ("Regularisation", _BAND + _LOWEST),
    "rejection": (
        "Rejection",
        "“Ambiguity” rejects the rows whose highest raw probability is lowest.",
    ),
}
_BOOTSTRAP = (
    "The bias-corrected bootstrap adds to the apparent error the mean gap between a bootstrap "
    "fit's error on all rows and on its own. The .632 estimate mixes the apparent error with "
    "that on the rows not drawn (out-of-bag), which by itself runs high. Both are known to be "
    "too low for a classifier that nearly memorises its rows, and on data with little signal. "
    "They are starred where the gap between apparent and out-of-bag error points to that. A "
    "classifier that tunes itself also meets copies of a row on both sides of its inner split."
)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    sections: dict[str, list[Block]] = {}
    if result.ranked:
        sections = {
            "The measures, raw and scaled": [
                *_method(result),
                *pictures.measures(result),
                tables.measures(result),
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
            _candidates(result),
            *(() if chosen is None else tables.parameters(chosen)),
        ],
        "The data": list(table_facts(study.table)),
        "Repeating this study": list(provenance(study, study.command, result.environments, credit)),
    }
    return Report.of(study.title, front(summary), sections)


def _method(result: Comparison) -> Iterator[Block]:
    study = result.study
    rows = "the held-out rows of a repeat" if study.resampling == "kfold" else "the test rows"
    yield Paragraph(
        "Raw memberships say how sure a classifier claims to be. Beta scaling brings their mean, "
        f"among the rows assigned to a class, to the share that is right. It is fitted to {rows} "
        "and measured on them, which is optimistic for small samples. Cross-fitted values scale "
        "each fold "
        "of these rows by a fit to the others. Dirichlet scaling adjusts all classes together. "
        "Ac rewards confident predictions and AS ignores the true classes, so choose between "
        "scalings by Brier score "
        "or log loss.",
        "Scaling.",
    )
    if text := findings.brier_sentence(result):
        yield Paragraph(text)
    yield Paragraph(intervals_in_words(result), "Intervals.")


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
    text = (
        "The apparent error is the error on the training rows. It is too low, so do not quote it."
    )
    if lacking := [
        name
        for name, sign in (("kfold", "kfold"), ("loo", "loo"), ("bootstrap", ".632"))
        if sign not in made
    ]:
        text += f" To get further estimates, add --estimates {','.join(lacking)}."
    if "loo" in made:
        text += (
            " Leave-one-out can be far too high for a weak classifier, as the class left out is "
            "then the rarer."
        )
    yield Paragraph(text, style="opening")
    yield tables.estimates(table)
    if ".632" in made:
        yield Paragraph(_BOOTSTRAP)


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
        yield tables.influence(table, best.label)


def _curves(summary: Summary) -> Iterator[Block]:
    result, table = summary.result, summary.tables["curves"]
    best, rivals = (
        findings.leader(result).label,
        [
            j.label
            for j in result.ranked
            if j.candidate.curves
            or (j.candidate.estimates and not j.candidate.reference)
            or result.study.kind == "score"
        ],
    )
    for kind in result.study.curves:
        (title, caption), rows = _CURVES[kind], table[table.curve.astype(str).str.startswith(kind)]
        texts = [
            findings.curve_sentence(curve, best) for _, curve in rows.groupby("curve", sort=False)
        ]
        if kind == "features":
            texts.append(findings.chosen_sentence(result))
        if gaps := list(rows.classifier[rows.error.isna()].unique()):
            texts.append(f"A point is missing where a fit failed, for {listed(gaps)}.")
        if absent := [label for label in rivals if label not in set(rows.classifier)]:
            texts.append(f"No path is known for {listed(absent)}; the key regularize can name one.")
        if kind == "rejection":
            caption = f"{pictures.rows_shown(result)} {caption}"
            if result.study.distances:
                caption += (
                    " “Distance” rejects the rows farthest from their five nearest training rows."
                )
        if result.study.kind == "compare":
            yield Heading(title)
        yield Paragraph(" ".join(texts), style="opening")
        if len(rows):
            yield from pictures.curves(rows, title, caption)


def _candidates(result: Comparison) -> Table:
    rows = [
        [candidate.label, candidate.description + (f". Failed: {failed}" if failed else "")]
        for candidate in result.study.candidates
        for failed in [result.failures.get(candidate.label)]
    ]
    return Table(["Classifier", "What it is"], rows, text_columns=2, style="dense")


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
